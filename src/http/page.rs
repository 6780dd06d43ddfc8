//! The status page's files. They hold no data, so they need no token.

use axum::{Router, http::header::CONTENT_TYPE, routing::get};

const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! asset {
    ($name:literal, $kind:expr) => {
        (concat!("/page/", $name), $kind, include_str!(concat!("page/", $name)))
    };
}

const FILES: [(&str, &str, &str); 17] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    asset!("style.css", "text/css; charset=utf-8"),
    asset!("icon.svg", "image/svg+xml"),
    asset!("address.js", SCRIPT),
    asset!("advice.js", SCRIPT),
    asset!("api.js", SCRIPT),
    asset!("chart.js", SCRIPT),
    asset!("customer.js", SCRIPT),
    asset!("dom.js", SCRIPT),
    asset!("health.js", SCRIPT),
    asset!("letters.js", SCRIPT),
    asset!("lists.js", SCRIPT),
    asset!("main.js", SCRIPT),
    asset!("order.js", SCRIPT),
    asset!("overview.js", SCRIPT),
    asset!("search.js", SCRIPT),
    asset!("sku.js", SCRIPT),
];

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.into_iter().fold(Router::new(), |routes, (path, kind, text)| {
        routes.route(path, get(async move || ([(CONTENT_TYPE, kind)], text)))
    })
}
