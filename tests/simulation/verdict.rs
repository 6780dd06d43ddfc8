//! Judges a run: its progress once the faults have ended, and its whole history by the checker.

use std::{collections::HashSet, time::Duration};

use anyhow::{Result, bail, ensure};
use tokio::time::{Instant, sleep};

use super::{
    checker::{self, DeadLetter, History, Input, Source, Tables},
    servers,
    shop::Shop,
};
use crate::{
    domain::{Entry, Line, Record, Timestamp},
    output::ResultHeaders,
    ports::Mode,
};

/// From the end of the faults until nothing is left to do. It includes the longest hold and its graces.
const REST_WITHIN: Duration = Duration::from_secs(20);
/// And for each record that waits then. With slow servers, the load's many `limit.set` each cost a whole commit.
const PER_RECORD: Duration = Duration::from_millis(1);

/// Returns how long it took.
pub async fn wait_for_rest(shop: &Shop) -> Result<Duration> {
    let (started, allowed) = (Instant::now(), REST_WITHIN + PER_RECORD * unhandled_until(shop, i64::MAX) as u32);
    while let Some(work) = work_left(shop) {
        ensure!(started.elapsed() < allowed, "no progress: {allowed:?} after the last fault, {work}");
        sleep(Duration::from_millis(250)).await;
    }
    Ok(started.elapsed())
}

fn work_left(shop: &Shop) -> Option<&'static str> {
    let is_handled = is_handled_until(shop, i64::MAX);
    let tables = &shop.world.lock().mysql.tables;
    let levels_seq = tables.level_cursor.as_ref().and_then(|cursor| cursor.seq);
    let checks = [
        (is_handled, "events are undecided"),
        (tables.holds.is_empty(), "holds have not ended"),
        (tables.published == tables.head().seq, "results are not out"),
        (shop.settings.topics.levels().is_none() || levels_seq >= Some(tables.head().seq), "levels are not out"),
        (tables.unsent.is_empty(), "dead letters are not out"),
        (tables.mode == Mode::Redis, "the pool has not returned to Redis"),
    ];
    checks.into_iter().find(|(is_done, _)| !is_done).map(|(_, work)| work)
}

/// Whether the checkpoints are past every record from before that time.
pub fn is_handled_until(shop: &Shop, time: i64) -> bool {
    unhandled_until(shop, time) == 0
}

fn unhandled_until(shop: &Shop, time: i64) -> usize {
    let world = shop.world.lock();
    let next = &world.mysql.tables.checkpoints.next;
    let records = shop.settings.topics.inputs().flat_map(|topic| world.kafka.records(topic));
    records.filter(|record| timestamp(record) <= time && record.source.offset >= next[&record.partition()]).count()
}

pub fn is_all_published(shop: &Shop) -> bool {
    let (world, headers) = (shop.world.lock(), ResultHeaders::new(&shop.settings.pool));
    let results = world.kafka.records(&shop.settings.topics.results);
    let seqs: HashSet<_> = results.filter_map(|record| Some(headers.entry_of(record)?.seq)).collect();
    seqs.len() == world.mysql.tables.entries.len()
}

/// The history and its ledger, if it keeps every promise. If not, the error lists the records of any order named.
pub fn check(shop: &Shop) -> Result<(History, Vec<checker::Entry>)> {
    let (world, staff, holds) = (shop.world.lock(), shop.staff(), &shop.settings.holds);
    let (topics, tables) = (&shop.settings.topics, &world.mysql.tables);
    if let Some(id) = staff.changes_made.iter().find(|id| !tables.changes.contains_key(*id)) {
        bail!("a command reported the change {id}, which the ledger lacks");
    }
    let history = History {
        inputs: topics.inputs().flat_map(|topic| world.kafka.records(topic)).map(input).collect(),
        results: world.kafka.records(&topics.results).map(text).collect(),
        dead_letters: world.kafka.records(&topics.dead_letters).map(dead_letter).collect(),
        tables: views(tables),
        is_tracked: shop.settings.shipping.tracked,
        hold_ms: holds.duration.as_millis() as i64,
        grace_ms: holds.grace.as_millis() as i64,
        dead_letter_grace_ms: holds.dead_letter_grace.as_millis() as i64,
        skew_ms: shop.skew_ms,
        outages: staff.outages.clone(),
        pauses: staff.pauses.clone(),
    };
    let cause = match history.check() {
        Ok(ledger) => return Ok((history, ledger)),
        Err(broken) => format!("{broken:#}"),
    };
    let orders =
        cause.split([' ', ',', ':', '"']).filter(|word| word.starts_with("order-")).map(|id| format!("\"{id}\""));
    let (orders, mut records) =
        (Vec::from_iter(orders), Vec::from_iter(topics.all().flat_map(|it| world.kafka.records(it))));
    records.retain(|record| orders.iter().any(|order| text(record).contains(order)));
    records.sort_by_key(|record| timestamp(record));
    let lines = records.iter().map(|it| format!("\n  {} {} {}", Timestamp(timestamp(it)), it.source, text(it)));
    bail!("{cause}{}", String::from_iter(lines))
}

fn text(record: &Record) -> String {
    String::from_utf8(record.value.clone().unwrap()).unwrap()
}

fn timestamp(record: &Record) -> i64 {
    record.source.timestamp.unwrap().0
}

fn input(record: &Record) -> Input {
    let (at, timestamp) = (&record.source, timestamp(record));
    let source = Source { topic: at.topic.to_string(), partition: at.partition, offset: at.offset };
    Input { source, value: text(record), timestamp, acknowledged_at: Some(timestamp) }
}

fn dead_letter(record: &Record) -> DeadLetter {
    let header = |name| str::from_utf8(record.header(&format!("stockd.error.{name}")).unwrap()).unwrap();
    let (partition, offset) = (header("partition").parse().unwrap(), header("offset").parse().unwrap());
    let source = Source { topic: header("topic").into(), partition, offset };
    DeadLetter { source, code: header("code").into(), value: text(record) }
}

/// What the public views would show.
fn views(tables: &servers::Tables) -> Tables {
    let latest = tables.orders.values().filter_map(|seqs| tables.entry(*seqs.last()?).decision.order());
    let levels = tables.levels.iter().map(|(item, stock)| {
        let level = stock.level;
        format!(
            "{}|{}|{}|{}|{}|{}|{}",
            item.sku,
            item.location,
            level.on_hand,
            level.reserved,
            stock.sold,
            level.available(),
            level.unshipped
        )
    });
    let (limits, uses) = (tables.limits.iter().flatten(), tables.uses.iter().filter(|(_, used)| **used != 0));
    Tables {
        ledger: tables.entries.iter().map(|entry| ledger_row(entry)).collect(),
        movements: tables.entries.iter().flat_map(|entry| movement_rows(entry)).collect(),
        orders: latest.map(|it| format!("{}|{}|{}", it.id, it.status, it.version)).collect(),
        levels: levels.collect(),
        limits: limits.map(|(sku, limit)| format!("{}|{sku}|{}", limit.name, limit.per_customer)).collect(),
        uses: uses.map(|(of, used)| format!("{}|{}|{used}", of.name, of.customer)).collect(),
    }
}

fn ledger_row(entry: &Entry) -> String {
    let (order, change) = (entry.decision.order(), entry.decision.change());
    let reason = order.and_then(|order| order.reason).or(change.and_then(|change| change.reason));
    let columns = [
        Some(format!("{}|{}|{}", entry.seq, entry.head(), entry.decision.kind())),
        order.map(|order| format!("{}|{}", order.id, order.status)),
        entry.decision.change_id().map(ToString::to_string),
        reason.map(|reason| <&str>::from(reason).into()),
        entry.source.as_ref().map(|at| format!("{}|{}|{}", at.topic, at.partition, at.offset)),
        order.and_then(|order| order.limit.as_ref()).map(|it| format!("{}|{}|{}", it.name, it.per_customer, it.used)),
        entry.decision.limit_set().map(|set| {
            format!("{}|{}|{:?}", set.name, set.per_customer, Vec::from_iter(set.skus.iter().map(ToString::to_string)))
        }),
    ];
    Vec::from_iter(columns.into_iter().flatten()).join("|")
}

fn movement_rows(entry: &Entry) -> impl Iterator<Item = String> {
    let movements = entry
        .decision
        .movements()
        .map(|it| (it.item, [it.on_hand_delta, it.reserved_delta, it.sold_delta, it.unshipped_delta]));
    movements.filter(|(_, deltas)| *deltas != [0; 4]).map(|(item, [on_hand, reserved, sold, unshipped])| {
        let limit = Line::find(entry.decision.lines(), item).and_then(|line| line.limit.as_ref());
        let limit = limit.map(|name| format!("|{name}")).unwrap_or_default();
        format!("{}|{}|{}|{on_hand}|{reserved}|{sold}|{unshipped}{limit}", entry.seq, item.sku, item.location)
    })
}
