//! `/v1` for operators: committed data as JSON.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{FromRequestParts, Path, Query, State},
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response},
    routing::get,
};
use serde::Deserialize;

use super::{Monitor, refusal::Refusal};
use crate::{domain::Id, output};

type Shared = State<Arc<Monitor>>;

pub fn routes() -> Router<Arc<Monitor>> {
    Router::new()
        .route("/orders", get(order))
        .route("/orders/{*id}", get(order))
        .route("/status", get(async |monitor: Shared| Json(monitor.status().await)))
        .route("/samples", get(async |monitor: Shared| Json(monitor.samples())))
        .route("/scarce", get(async |monitor: Shared| monitor.scarce().await.map(Json).map_err(Refusal::from)))
}

async fn order(monitor: Shared, Wanted(id): Wanted) -> Result<Response, Refusal> {
    let reports = monitor.look_up().await?;
    let (history, letters) = (reports.history(&id).await?, reports.letters_of(&id).await?);
    if let Some(order) = output::order(&monitor.observer.settings.pool, &history) {
        return Ok(Json(output::with_letters(order, &letters)).into_response());
    }
    let unknown = Refusal::unknown("order", &id);
    Ok((unknown.status, Json(output::with_letters(unknown.body(), &letters))).into_response())
}

/// The id in the path, or in `?id=`, since clients resolve an id such as `..` out of a path.
pub struct Wanted(pub Id);

impl<S: Send + Sync> FromRequestParts<S> for Wanted {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        struct Parameters {
            id: String,
        }
        let bad = |message: String| Refusal::new(StatusCode::BAD_REQUEST, message);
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
