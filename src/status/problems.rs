//! Which figures mean trouble, and what to do about each. `config/alerts.yml` draws the same lines.

use serde::Serialize;

use super::{Pulse, TopicLag};
use crate::{
    error::{Error, Result},
    ledger::{Backlog, Mode, Pile},
};

const LAG_EVENTS: u64 = 10_000;
const LAG_SECONDS: u64 = 60;
const UNPUBLISHED_SECONDS: u64 = 30;
const OVERDUE_SECONDS: u64 = 120;
const AWAITING_ORDER_SECONDS: u64 = 600;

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
    let Some(overview) = &pulse.overview else { return found };
    if let Some(reason) = &overview.stop {
        let message = Error::Stopped(reason.clone()).to_string();
        found.push(Problem { severity: Health::Down, subject: "stop", message });
    } else if !overview.worker_running {
        found.push(attention("worker_running", "No worker is running. Start one with `stockd run`.".into()));
    }
    if overview.mode == Mode::Mysql {
        let until =
            if overview.pinned { "while `stockd mode` pins it" } else { "until Redis has been back for a while" };
        found.push(attention("mode", format!("Deciding in MySQL, which is slower, {until}.")));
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

pub(super) fn of_backlog(backlog: &Result<Backlog>) -> Vec<Problem> {
    let backlog = match backlog {
        Ok(backlog) => backlog,
        Err(error) => {
            return vec![attention(
                "overdue_holds",
                format!("Overdue holds, early payments and dead letters were not counted: {error}"),
            )];
        }
    };
    let piles = [
        waiting(
            backlog.overdue_holds,
            OVERDUE_SECONDS,
            "overdue_holds",
            "Holds are overdue",
            "A pause, a dead letter that may be the payment, or a producer's open transaction can keep them.",
        ),
        waiting(
            backlog.awaiting_order,
            AWAITING_ORDER_SECONDS,
            "awaiting_order",
            "Orders were paid but never created",
            "See `stockd order list --status awaiting_order`.",
        ),
        waiting(backlog.open_dead_letters, 0, "open_dead_letters", "Dead letters are open", "See `stockd dlq list`."),
    ];
    piles.into_iter().flatten().collect()
}

/// A problem, if the oldest of the pile has waited for `limit` seconds.
fn waiting(pile: Pile, limit: u64, subject: &'static str, what: &str, advice: &str) -> Option<Problem> {
    let oldest = pile.oldest_seconds.filter(|oldest| *oldest >= limit)?;
    Some(attention(subject, format!("{what}: {}, the oldest for {}. {advice}", pile.size(), age(oldest))))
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
