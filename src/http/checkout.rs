//! `POST /v1/orders`: has the worker decide an event, and answers with its order once that is durable.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, Bytes, HttpBody},
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use futures_util::TryStreamExt;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::Instant,
};

use super::{Monitor, refusal::Refusal};
use crate::{
    domain::{Action, Code, Entry, Id, Invalid, Outcome},
    error::Server,
    input::RequestDecoder,
    output,
    worker::{PATIENCE, Room, Unavailable, Worker},
};

const BODY_TIMEOUT: Duration = Duration::from_secs(5);
const HISTORIES_AT_ONCE: usize = 500;

/// `None` if it is too long to be read along with others.
pub type History = Option<Arc<[Entry]>>;

/// A few bytes of a repeat can ask for megabytes of history, so only this many such answers are in memory at once.
static LONG_ANSWERS: Semaphore = Semaphore::const_new(4);

/// It keeps its turn until the client has taken it.
struct LongAnswer {
    json: Vec<u8>,
    _turn: SemaphorePermit<'static>,
}

impl AsRef<[u8]> for LongAnswer {
    fn as_ref(&self) -> &[u8] {
        &self.json
    }
}

pub async fn post(State(monitor): State<Arc<Monitor>>, body: Body) -> Response {
    let Some(worker) = monitor.worker.get() else { return Refusal::from(Unavailable::Starting).into_response() };
    let (started, metrics) = (Instant::now(), &worker.engine.metrics);
    let (outcome, response) = match check_out(&monitor, worker, body).await {
        Ok((Outcome::Repeat, order)) => ("repeat", order),
        Ok((_, order)) => ("entry", order),
        Err(refusal) if refusal.status.is_client_error() => ("invalid", refusal.into_response()),
        Err(refusal) => ("unavailable", refusal.into_response()),
    };
    metrics.checkouts.add(outcome, 1);
    if response.status().is_success() {
        metrics.checkout_time.observe(started.elapsed().as_secs_f64());
    }
    response
}

async fn check_out(monitor: &Monitor, worker: &Worker, body: Body) -> Result<(Outcome, Response), Refusal> {
    RequestDecoder::check_length(body.size_hint().lower())?;
    let mut room = worker.admit().await?;
    let late = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, format!("the body did not come in {BODY_TIMEOUT:?}"));
    let body = tokio::time::timeout(BODY_TIMEOUT, read(body, &mut room)).await.map_err(late)??;
    let action = monitor.decoder.decode(&body)?;
    let Action::Order(id, _) = &action else { unreachable!("only order events are decoded") };

    let (id, room) = (id.clone(), Arc::new(room));
    let (outcome, at_hand) = worker.check_out(action, body.len(), room.clone()).await?;
    if let Outcome::Conflict(conflict) = outcome {
        return Err(Invalid::conflict(conflict, Some(id)).into());
    }
    let history = match at_hand {
        Some(history) => Some(history.into()),
        None => monitor.histories.ask(id.clone(), 1).await?,
    };
    let json = match history {
        Some(history) => json(monitor, &history)?.into(),
        None => tokio::time::timeout(PATIENCE, long_answer(monitor, &id)).await.map_err(|_| Unavailable::Late)??,
    };
    Ok((outcome, ([(CONTENT_TYPE, "application/json")], json).into_response()))
}

async fn long_answer(monitor: &Monitor, order: &Id) -> Result<Bytes, Unavailable> {
    let turn = LONG_ANSWERS.acquire().await.expect("it is never closed");
    let history = async { monitor.look_up().await?.history(order).await }.await;
    let history = history.map_err(|error| Unavailable::from(&error))?;
    Ok(Bytes::from_owner(LongAnswer { json: json(monitor, &history)?, _turn: turn }))
}

fn json(monitor: &Monitor, history: &[Entry]) -> Result<Vec<u8>, Unavailable> {
    // Only a MySQL that has just lost commits could lack it.
    let order = output::order(&monitor.observer.settings.pool, history).ok_or(Unavailable::Waiting(Server::Mysql))?;
    Ok(serde_json::to_vec(&order).expect("text and numbers always serialise"))
}

/// Takes room only as the bytes come, so that a length that is merely announced shuts nobody out.
async fn read(body: Body, room: &mut Room) -> Result<Vec<u8>, Refusal> {
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    let broken = |error| Invalid::new(Code::Malformed, format_args!("the body could not be read: {error}"));
    while let Some(chunk) = chunks.try_next().await.map_err(broken)? {
        let length = bytes.len() + chunk.len();
        RequestDecoder::check_length(length as u64)?;
        room.grow_to(length)?;
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

/// Reads the orders of one batch with one query, while the worker decides the next.
pub async fn read_histories(monitor: Arc<Monitor>) {
    let mut batches = monitor.histories.serve();
    loop {
        let (orders, callers): (Vec<Id>, _) = batches.next(HISTORIES_AT_ONCE).await;
        let found = async { monitor.observer.reports().await?.short_histories(&orders).await }.await;
        let answers = found.map(|found| orders.iter().map(|order| found.get(order).cloned()).collect());
        callers.answer(answers.map_err(|error| (&error).into()));
    }
}
