//! Who may read the pool's data.

use std::{net::IpAddr, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use subtle::ConstantTimeEq;

use super::{Monitor, Refusal};

pub async fn admit(State(monitor): State<Arc<Monitor>>, request: Request, next: Next) -> Response {
    let settings = &monitor.observer.settings.http;
    match &settings.token {
        Some(token) if !has_token(request.headers(), token.expose()) => {
            let refusal =
                Refusal(StatusCode::UNAUTHORIZED, "send http.token as \"Authorization: Bearer TOKEN\"".into());
            ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
        }
        None if !settings.allow_unauthenticated && !names_loopback(request.headers()) => {
            let advice = "use localhost or 127.0.0.1 as the host, or set http.token or http.allow_unauthenticated";
            Refusal(StatusCode::FORBIDDEN, advice.into()).into_response()
        }
        _ => next.run(request).await,
    }
}

fn has_token(headers: &HeaderMap, token: &str) -> bool {
    let given = headers.get(header::AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked("Bearer ".len()));
    let token = token.as_bytes().trim_ascii();
    given.is_some_and(|(scheme, given)| {
        scheme.eq_ignore_ascii_case(b"Bearer ") && !token.is_empty() && given.trim_ascii().ct_eq(token).into()
    })
}

/// Listening on loopback does not keep a web site out: it can point its own name at 127.0.0.1 and have a visitor's
/// browser read for it. The browser still sends that name.
fn names_loopback(headers: &HeaderMap) -> bool {
    let authority = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    authority.is_some_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}
