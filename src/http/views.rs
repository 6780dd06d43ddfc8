//! `/v1` for support: all about a SKU or a customer, and the pool's lists. Each route is one view of the page.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Query, State, rejection::QueryRejection},
    response::{IntoResponse, Response},
    routing::get,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Monitor, api::Wanted, refusal::Refusal};
use crate::{
    domain::Id,
    mysql::{Extent, OrderFilter},
    output,
};

const PAGE_ROWS: usize = 25;
/// The extra row tells whether another page follows.
const ROWS_READ: usize = PAGE_ROWS + 1;
const LATEST: u64 = u64::MAX;

type Shared = State<Arc<Monitor>>;
type Parameters<T> = Result<Query<T>, QueryRejection>;
type Answer = Result<Response, Refusal>;

#[derive(Serialize)]
struct Page<Row, Cursor> {
    rows: Vec<Row>,
    next: Option<Cursor>,
}

impl<Row, Cursor> Page<Row, Cursor> {
    fn of(mut rows: Vec<Row>, cursor: impl Fn(&Row) -> Cursor) -> Self {
        let next = (rows.len() > PAGE_ROWS).then(|| cursor(&rows[PAGE_ROWS - 1]));
        rows.truncate(PAGE_ROWS);
        Self { rows, next }
    }
}

pub fn routes() -> Router<Arc<Monitor>> {
    Router::new()
        .route("/skus", get(sku))
        .route("/skus/{*id}", get(sku))
        .route("/customers", get(customer))
        .route("/customers/{*id}", get(customer))
        .route("/sold-out", get(sold_out))
        .route("/limits", get(limits))
        .route("/dead-letters", get(dead_letters))
}

#[derive(Deserialize)]
struct SkuPages {
    holders_before: Option<u64>,
    changes_before: Option<u64>,
}

async fn sku(monitor: Shared, Wanted(sku): Wanted, parameters: Parameters<SkuPages>) -> Answer {
    let Query(SkuPages { holders_before, changes_before }) = parameters?;
    let reports = monitor.look_up().await?;
    let (levels, limit) = (reports.stock(&sku).await?, reports.limit_of(&sku).await?);
    let changes = reports.changes_of(&sku, None, changes_before.unwrap_or(LATEST), ROWS_READ).await?;
    if levels.is_empty() && limit.is_none() && changes.is_empty() && changes_before.is_none() {
        return Err(Refusal::unknown("SKU", &sku));
    }
    let holders = reports.holders(&sku, None, holders_before.unwrap_or(LATEST), ROWS_READ).await?;
    let Page { rows, next } = Page::of(changes, |entry| entry.seq);
    let rows = rows.iter().map(|entry| output::result(&monitor.observer.settings.pool, entry)).collect();
    let (holders, changes) = (Page::of(holders, |holder| holder.seq), Page { rows, next });
    let view = json!({"sku": sku, "levels": levels, "limit": limit, "holders": holders, "changes": changes});
    Ok(Json(view).into_response())
}

#[derive(Deserialize)]
struct CustomerPage {
    before: Option<u64>,
}

async fn customer(monitor: Shared, Wanted(customer): Wanted, parameters: Parameters<CustomerPage>) -> Answer {
    let Query(CustomerPage { before }) = parameters?;
    let reports = monitor.look_up().await?;
    let filter = OrderFilter { customer: Some(customer.clone()), ..OrderFilter::default() };
    let orders = reports.orders_before(before.unwrap_or(LATEST), &filter, ROWS_READ).await?;
    if orders.is_empty() && before.is_none() {
        return Err(Refusal::unknown("customer", &customer));
    }
    let (limits, orders) = (reports.limit_uses(&customer).await?, Page::of(orders, |order| order.seq));
    Ok(Json(json!({"customer_id": customer, "limits": limits, "orders": orders})).into_response())
}

#[derive(Deserialize)]
struct SoldOutPage {
    #[serde(default)]
    extent: Extent,
    after: Option<Id>,
}

async fn sold_out(monitor: Shared, parameters: Parameters<SoldOutPage>) -> Answer {
    let Query(SoldOutPage { extent, after }) = parameters?;
    let counts = monitor.scarce().await?.sold_out_skus;
    let skus = monitor.look_up().await?.sold_out(extent, after.as_ref(), ROWS_READ).await?;
    Ok(Json(json!({"counts": counts, "skus": Page::of(skus, |row| row.sku.clone())})).into_response())
}

#[derive(Deserialize)]
struct LimitsPage {
    after: Option<Id>,
}

async fn limits(monitor: Shared, parameters: Parameters<LimitsPage>) -> Answer {
    let Query(LimitsPage { after }) = parameters?;
    let limits = monitor.look_up().await?.limit_summaries(after.as_ref(), ROWS_READ).await?;
    Ok(Json(Page::of(limits, |limit| limit.name.clone())).into_response())
}

async fn dead_letters(monitor: Shared) -> Answer {
    Ok(Json(&*monitor.open_letters().await?).into_response())
}
