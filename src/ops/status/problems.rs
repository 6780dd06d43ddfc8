//! Which figures mean trouble, and what to do about each. `config/alerts.yml` draws the same lines.

use serde::Serialize;

use super::{Lock, Pulse, TopicLag};
use crate::{
    domain::Id,
    error::{Error, Result},
    mysql::{Backlog, Clash, Flagged, Queue, Short, Stock},
    ports::{Mode, Trouble, TroubleKind},
    settings::Topics,
};

const LAG_EVENTS: u64 = 10_000;
const LAG_SECONDS: u64 = 60;
const UNPUBLISHED_SECONDS: u64 = 30;
const OVERDUE_SECONDS: u64 = 120;
/// How long an event may be ahead of its order's `created` or amendment, which come on other topics.
const OVERTAKEN_SECONDS: u64 = 600;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Health {
    Ok,
    Attention,
    /// No worker could decide.
    Down,
}

#[derive(Debug, Serialize)]
pub struct Problem {
    pub severity: Health,
    /// The field of the status that it is about.
    pub subject: &'static str,
    pub message: String,
}

pub(super) fn of_pulse(pulse: &Pulse) -> Vec<Problem> {
    let mut found = Vec::new();
    for (server, failure) in &pulse.failures {
        let severity = if pulse.needs(*server) { Health::Down } else { Health::Attention };
        found.push(Problem { severity, subject: "servers", message: failure.clone() });
    }
    found.extend(pulse.lock.as_ref().map(of_lock));
    found.extend(pulse.troubles.iter().filter_map(|trouble| of_trouble(trouble, pulse)));
    let Some(overview) = &pulse.overview else { return found };
    if let Some(reason) = &overview.stop {
        let message = Error::Stopped(reason.clone()).to_string();
        found.push(Problem { severity: Health::Down, subject: "stop", message });
    } else if !overview.worker_running && pulse.lock.is_none() {
        found.push(attention("worker_running", "No worker is running. Start one with `stockd run`.".into()));
    }
    if overview.mode == Mode::Mysql && !overview.pinned {
        let message = "Deciding in MySQL, which is slower, until Redis has been back for a while.";
        found.push(attention("mode", message.into()));
    }
    if let Some(until) = overview.expiry.paused_until {
        let message =
            format!("The timer is paused until {until}, so no hold expires. `stockd expiry resume` starts it.");
        found.push(attention("expiry", message));
    }
    found.extend(waiting(
        overview.unpublished,
        UNPUBLISHED_SECONDS,
        "unpublished",
        "Results are unpublished",
        "`stockd doctor` checks the result topic.",
    ));
    found
}

fn of_lock(Lock { table, holders }: &Lock) -> Problem {
    let what = table.map_or("A lock on rows in MySQL".into(), |table| format!("A lock on the table {table} in MySQL"));
    let who = match &holders[..] {
        [] => "Look for a long transaction, LOCK TABLES or DDL with `SHOW PROCESSLIST`, as an administrator".into(),
        _ => format!("It is held by {}", holders.join(", or ")),
    };
    let message = format!("{what} blocks the pool. {who}. End that client, or `KILL` its connection.");
    Problem { severity: Health::Down, subject: "lock", message }
}

/// `None` if it is reported already, as a lock or as a server that is away.
fn of_trouble(Trouble { kind, subject, cause }: &Trouble, pulse: &Pulse) -> Option<Problem> {
    match kind {
        TroubleKind::Lock => None,
        TroubleKind::Outage if pulse.failures.iter().any(|(server, _)| server.to_string() == *subject) => None,
        TroubleKind::Outage => Some(attention("servers", format!("For the worker that leads, {cause}"))),
        TroubleKind::Levels => Some(attention(
            "levels",
            format!("Levels are not reaching their topic: {cause}. `stockd doctor` checks it."),
        )),
        TroubleKind::Fault => {
            let message = format!(
                "A worker keeps failing at {subject}, and not because of an outage: {cause}. \
                 If nobody has changed the tables or topics, this is a bug in stockd."
            );
            Some(Problem { severity: Health::Down, subject: "fault", message })
        }
    }
}

pub(super) fn of_lag(lag: &[TopicLag], is_catching_up: bool) -> Option<Problem> {
    let events: u64 = lag.iter().map(|lag| lag.events).sum();
    let oldest = lag.iter().filter_map(|lag| lag.oldest_seconds).max();
    let start = if is_catching_up { "Catching up: " } else { "" };
    let how_long = oldest.map_or(String::new(), |oldest| format!(", the oldest for {}", age(oldest)));
    let message = format!(
        "{start}{events} events wait in Kafka{how_long}. If that keeps growing, check MySQL, and for a producer's open transaction."
    );
    (is_catching_up || events > LAG_EVENTS || oldest >= Some(LAG_SECONDS)).then(|| attention("lag", message))
}

pub(super) fn of_backlog(backlog: &Result<Backlog>, topics: &Topics) -> Vec<Problem> {
    let backlog = match backlog {
        Ok(backlog) => backlog,
        Err(error) => {
            return vec![attention(
                "overdue_holds",
                format!("Holds, items, early payments, shipments and dead letters were not counted: {error}"),
            )];
        }
    };
    let queues = [
        waiting(
            backlog.overdue_holds,
            OVERDUE_SECONDS,
            "overdue_holds",
            "Holds are overdue",
            "A pause, a dead letter that may be the payment, or a producer's open transaction can keep them.",
        ),
        waiting(
            backlog.awaiting_order,
            OVERTAKEN_SECONDS,
            "awaiting_order",
            "Orders were paid but never created",
            "See `stockd order list --status awaiting_order`.",
        ),
        waiting(backlog.open_dead_letters, 0, "open_dead_letters", "Dead letters are open", "See `stockd dlq list`."),
        waiting(
            backlog.unsent_dead_letters,
            if backlog.letter_refusal.is_some() { 0 } else { UNPUBLISHED_SECONDS },
            "unsent_dead_letters",
            &format!("Dead letters are not yet on the topic {}", topics.dead_letters),
            &format!(
                "MySQL keeps them until it takes them, and `stockd doctor` checks it. {}",
                backlog.letter_refusal.as_deref().unwrap_or("No worker has tried yet.")
            ),
        ),
        flagged(
            &backlog.long_unshipped,
            0,
            "long_unshipped",
            "Sold orders have long been unshipped",
            "If they have left, send their order.shipped, or a count will take their units off twice. \
             See `stockd order list --unshipped`.",
        ),
        flagged(
            &backlog.excess_shipments,
            OVERTAKEN_SECONDS,
            "excess_shipments",
            "Orders have shipped units that they did not order",
            "Those still count as on hand, until an amendment names what was sent, and from where. \
             See `stockd order list --excess`.",
        ),
        short(
            &backlog.overheld_items,
            "overheld_items",
            "Items have more held than on hand",
            |at| format!("{} has {} held and {} on hand", at.item(), at.reserved, at.on_hand),
            "The last to pay will be refunded, unless stock is added.",
        ),
        short(
            &backlog.negative_items,
            "negative_items",
            "Items are below 0",
            |at| format!("{} has {} on hand", at.item(), at.on_hand),
            "More is sold than the shelf has: add stock, cancel orders, or count again.",
        ),
    ];
    let clash = |clash| attention("pool", format!("Pools clash: {clash}; {}.", Clash::FIX));
    queues.into_iter().flatten().chain(backlog.clashes.iter().map(clash)).collect()
}

fn short(
    items: &Short,
    subject: &'static str,
    what: &str,
    show: fn(&Stock) -> String,
    advice: &str,
) -> Option<Problem> {
    let worst = Vec::from_iter(items.worst.iter().map(show)).join("; ");
    (items.count > 0).then(|| attention(subject, format!("{what}: {}. {worst}. {advice}", items.count)))
}

/// As [`waiting`], with the orders that have waited longest.
fn flagged(orders: &Flagged, limit: u64, subject: &'static str, what: &str, advice: &str) -> Option<Problem> {
    let names = Vec::from_iter(orders.oldest.iter().map(Id::as_str)).join(", ");
    let which = if orders.queue.count > orders.oldest.len() as u64 { "The oldest" } else { "Orders" };
    waiting(orders.queue, limit, subject, what, &format!("{which}: {names}. {advice}"))
}

/// A problem, if the oldest of the queue has waited for `limit` seconds.
fn waiting(queue: Queue, limit: u64, subject: &'static str, what: &str, advice: &str) -> Option<Problem> {
    let oldest = queue.oldest_seconds.filter(|oldest| *oldest >= limit)?;
    Some(attention(subject, format!("{what}: {}, the oldest for {}. {advice}", queue.size(), age(oldest))))
}

fn attention(subject: &'static str, message: String) -> Problem {
    Problem { severity: Health::Attention, subject, message }
}

/// A length of time, in one unit and rounded down.
pub fn age(seconds: u64) -> String {
    match seconds {
        0..120 => format!("{seconds} s"),
        120..7200 => format!("{} min", seconds / 60),
        7200..172_800 => format!("{} h", seconds / 3600),
        _ => format!("{} days", seconds / 86_400),
    }
}
