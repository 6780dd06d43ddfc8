//! `stockd order show`: an order's status, its history, where its units are, and its dead letters.

use std::fmt::Display;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::terminal::{self, Table, first_of, or_dash, say};
use crate::{
    domain::{
        Entry, EntryType, Excess, Id, LimitRefusal, Line, Operation, OperationLine, Order, Reason, Shortage, Unknown,
    },
    mysql::LetterSummary,
    ops::Pool,
    output,
    settings::Settings,
};

pub async fn run(id: &Id, json: bool, settings: &Settings) -> Result<()> {
    let pool = Pool::open(settings).await?;
    let (history, letters) = (pool.reports().history(id).await?, pool.reports().letters_of(id).await?);
    if let Some(order) = output::order(&settings.pool, &history) {
        let both = output::with_letters(order, &letters);
        return terminal::show(json, &both, || print(&history, &letters));
    }
    ensure!(!letters.is_empty(), "there is no order {id}, and no dead letter names it");
    let error = format!("there is no order {id}, as its events were set aside as dead letters");
    terminal::show(json, &output::with_letters(json!({"error": error}), &letters), || print_letters(&letters))?;
    bail!(error)
}

fn print_letters(letters: &[LetterSummary]) -> Result<()> {
    let mut table = Table::new(&[">dead letter", "set aside at", "state", "source", "code", "message"]);
    for LetterSummary { id, state, code, message, source, recorded_at } in letters {
        table.row(&[id, recorded_at, state, source, code, message]);
    }
    table.print()
}

fn print(history: &[Entry], letters: &[LetterSummary]) -> Result<()> {
    let steps = Vec::from_iter(history.iter().filter_map(|entry| Some((entry, entry.decision.order()?))));
    let Some((_, latest)) = steps.last() else { return Ok(()) };
    let until = latest.expires_at.map_or(String::new(), |deadline| format!(" until {deadline}"));
    let revision = if latest.revision > 0 { format!(", at revision {}", latest.revision) } else { String::new() };
    say!("{} is {}{until}{revision}\n", latest.id, latest.status)?;
    print_steps(&steps)?;
    print_lines(latest)?;

    let mut excess = Table::new(&["excess", "sku", "location", ">quantity"]);
    for Excess { kind, sku, location, quantity } in &latest.excess {
        excess.row(&[kind, sku, &or_dash(location.as_ref()), quantity]);
    }
    if !latest.excess.is_empty() {
        say!()?;
    }
    excess.print()?;
    if !letters.is_empty() {
        say!()?;
    }
    print_letters(letters)
}

fn print_steps(steps: &[(&Entry, &Order)]) -> Result<()> {
    let earlier = std::iter::once(None).chain(steps.iter().map(|(_, step)| Some(*step)));
    let details = Vec::from_iter(steps.iter().zip(earlier).map(|((_, step), before)| details(step, before)));
    let last = if details.iter().all(String::is_empty) { "" } else { "details" };
    let mut table = Table::new(&[">version", ">seq", "decided at", "type", "reason", "source", last]);
    for ((entry, step), details) in steps.iter().zip(&details) {
        let (reason, source) = (or_dash(step.reason), or_dash(entry.source.as_ref()));
        table.row(&[&step.version, &entry.seq, &entry.decided_at, &step.kind, &reason, &source, details]);
    }
    table.print()
}

fn print_lines(order: &Order) -> Result<()> {
    // A refused amendment's shortages are about the cart that it asked for.
    let shortages = if order.kind == EntryType::AmendmentRefused { &[] } else { order.shortages.as_slice() };
    let headings = ["sku", "location", ">quantity", ">if short, available", ">open", ">gone"];
    let columns = if order.cart().all(|line| line.open == line.quantity) { 4 } else { headings.len() };
    let mut table = Table::new(&headings[..columns]);
    for Line { item, quantity, open, gone, .. } in order.cart() {
        let short = or_dash(shortages.iter().find(|short| short.item == *item).map(|short| short.available));
        let cells: [&dyn Display; _] = [&item.sku, &item.location, quantity, &short, open, gone];
        table.row(&cells[..columns]);
    }
    if order.cart().next().is_some() {
        say!()?;
    }
    table.print()
}

/// What an entry says beyond its type and reason.
fn details(step: &Order, before: Option<&Order>) -> String {
    let mut parts = Vec::from_iter(step.operation.as_deref().map(operation));
    if step.revision != before.map_or(0, |before| before.revision) {
        parts.push(format!("revision {}", step.revision));
        parts.extend(first_of(step.lines.iter().filter_map(|line| change(line, before))));
    }
    let is_news = |short: &&Shortage| step.kind == EntryType::AmendmentRefused || short.unknown.is_some();
    parts.extend(first_of(step.shortages.iter().filter(is_news).map(shortage)));
    parts.extend(step.limit.as_deref().map(|LimitRefusal { name, per_customer, used }| match step.reason {
        Some(Reason::CustomerRequired) => format!("limit {name} needs a customer_id"),
        _ => format!("had used {used} of the {per_customer} of limit {name}"),
    }));
    parts.extend(step.upstream_reason.iter().map(|reason| format!("upstream says {reason:?}")));
    parts.join("; ")
}

fn operation(Operation { id, items }: &Operation) -> String {
    let line = |OperationLine { sku, location, quantity, reduction }: &OperationLine| {
        let at = location.as_ref().map_or(String::new(), |location| format!(" at {location}"));
        let returned = if reduction.is_some_and(|how| how.returned) { " returned" } else { "" };
        let restock = if reduction.is_some_and(|how| !how.restock) { " (not restocked)" } else { "" };
        format!("{quantity} {sku}{at}{returned}{restock}")
    };
    let lines = match items {
        Some(items) => first_of(items.iter().map(line)).unwrap_or("no tracked items".into()),
        None => "all that was open".into(),
    };
    id.iter().map(|id| format!("{id}: ")).chain([lines]).collect()
}

fn change(line: &Line, before: Option<&Order>) -> Option<String> {
    let was = before.and_then(|before| Line::find(&before.lines, &line.item)).map_or(0, |line| line.quantity);
    (was != line.quantity).then(|| format!("{} {was} -> {}", line.item, line.quantity))
}

fn shortage(Shortage { item, requested, available, unknown }: &Shortage) -> String {
    match unknown {
        None => format!("wanted {requested} {item} (had {available})"),
        Some(Unknown::Sku) => format!("wanted {requested} {item} (unknown SKU)"),
        Some(Unknown::Location) => format!("wanted {requested} {item} (unknown location)"),
    }
}
