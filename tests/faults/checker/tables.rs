//! Compares the public tables with what the results say.

use anyhow::{Result, ensure};

use super::entry::{Decision, Entry, Status};
use super::event::Item;
use super::model::Model;

/// Each table as rows of text: the columns that `collect` selects, joined by `|`, without those that are null.
#[derive(Clone, Default)]
pub struct Tables {
    pub ledger: Vec<String>,
    pub movements: Vec<String>,
    pub orders: Vec<String>,
    pub levels: Vec<String>,
}

impl Tables {
    pub fn agree_with(&self, ledger: &[Entry], model: &Model) -> Result<()> {
        let orders = model.orders.iter().filter_map(|(id, order)| Some((id, order.status?.name(), order.version)));
        let levels = model.stock.levels.iter().map(|(Item { sku, location }, level)| {
            let (on_hand, reserved, sold, unshipped) = (level.on_hand, level.reserved, level.sold, level.unshipped);
            format!("{sku}|{location}|{on_hand}|{reserved}|{sold}|{}|{unshipped}", level.available())
        });
        same("stock_ledger", &self.ledger, ledger.iter().map(ledger_row))?;
        same("stock_movements", &self.movements, ledger.iter().flat_map(movement_rows))?;
        same("stock_orders", &self.orders, orders.map(|(id, status, version)| format!("{id}|{status}|{version}")))?;
        same("stock_levels", &self.levels, levels)
    }
}

fn ledger_row(Entry { seq, id, source, decision, .. }: &Entry) -> String {
    let Decision { kind, order_id, change_id, status, reason, .. } = decision;
    let head = format!("{seq}|{id}|{kind}");
    let source = source.as_ref().map(|source| format!("{}|{}|{}", source.topic, source.partition, source.offset));
    let status = status.map(Status::name);
    let columns =
        [Some(&*head), order_id.as_deref(), change_id.as_deref(), status, reason.as_deref(), source.as_deref()];
    columns.into_iter().flatten().collect::<Vec<_>>().join("|")
}

fn movement_rows(Entry { seq, decision, .. }: &Entry) -> impl Iterator<Item = String> {
    let lines = decision.items.iter();
    let lines = lines.map(|line| {
        (line.item.clone(), [-line.sold_delta, line.reserved_delta, line.sold_delta, line.unshipped_delta])
    });
    let change = decision.item().zip(decision.on_hand_delta.map(|delta| [delta, 0, 0, 0]));
    lines.chain(change).filter(|(_, deltas)| *deltas != [0; 4]).map(
        move |(item, [on_hand, reserved, sold, unshipped])| {
            format!("{seq}|{}|{}|{on_hand}|{reserved}|{sold}|{unshipped}", item.sku, item.location)
        },
    )
}

fn same(table: &str, rows: &[String], due: impl Iterator<Item = String>) -> Result<()> {
    let mut rows: Vec<_> = rows.iter().collect();
    let mut due: Vec<_> = due.collect();
    rows.sort_unstable();
    due.sort_unstable();
    for index in 0..rows.len().max(due.len()) {
        let (row, due) = (rows.get(index).copied(), due.get(index));
        ensure!(row == due, "{table} disagrees with the results: it has {row:?} where they give {due:?}");
    }
    Ok(())
}
