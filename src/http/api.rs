//! `/v1`: committed data as JSON.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{FromRequestParts, Path, Query, State},
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response},
    routing::get,
};
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::{Monitor, Refusal};
use crate::{domain::Id, mysql::Stock, output};

/// However many ask, MySQL gets only so many at once, and the monitor's own reads find a free connection.
static LOOK_UPS: Semaphore = Semaphore::const_new(4);

type Shared = State<Arc<Monitor>>;

pub fn routes() -> Router<Arc<Monitor>> {
    Router::new()
        .route("/stock", get(stock))
        .route("/stock/{*id}", get(stock))
        .route("/orders", get(order))
        .route("/orders/{*id}", get(order))
        .route("/status", get(async |monitor: Shared| Json(monitor.status().await)))
        .route("/samples", get(async |monitor: Shared| Json(monitor.samples())))
        .route("/scarce", get(async |monitor: Shared| monitor.scarce().await.map(Json).map_err(Refusal::from)))
}

async fn stock(monitor: Shared, Wanted(sku): Wanted) -> Result<Json<Vec<Stock>>, Refusal> {
    let _turn = LOOK_UPS.acquire().await;
    let stock = monitor.observer.reports().await?.stock(&sku).await?;
    if stock.is_empty() { Err(unknown("SKU", &sku)) } else { Ok(Json(stock)) }
}

async fn order(monitor: Shared, Wanted(id): Wanted) -> Result<Response, Refusal> {
    let _turn = LOOK_UPS.acquire().await;
    let history = monitor.observer.reports().await?.history(&id).await?;
    let order = output::order(&monitor.observer.settings.pool, &history).ok_or_else(|| unknown("order", &id))?;
    Ok(Json(order).into_response())
}

fn unknown(kind: &str, id: &Id) -> Refusal {
    Refusal(StatusCode::NOT_FOUND, format!("there is no {kind} \"{id}\""))
}

/// The id in the path, or in `?id=`, since clients resolve an id such as `..` out of a path.
struct Wanted(Id);

impl<S: Send + Sync> FromRequestParts<S> for Wanted {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        struct Parameters {
            id: String,
        }
        let bad = |message: String| Refusal(StatusCode::BAD_REQUEST, message);
        let text = match Option::<Path<String>>::from_request_parts(request, state).await {
            Ok(Some(Path(text))) => text,
            Ok(None) => match Query::<Parameters>::try_from_uri(&request.uri) {
                Ok(query) => query.0.id,
                Err(_) => return Err(bad("give one id, after a slash or as ?id=".into())),
            },
            Err(_) => return Err(bad("the id is not UTF-8".into())),
        };
        text.parse().map(Self).map_err(|error| bad(format!("the id {error}")))
    }
}
