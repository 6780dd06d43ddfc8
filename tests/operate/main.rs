//! What operators, support and finance do: replays, dead letters, look-ups, reports and erasure.

#[path = "../support/mod.rs"]
mod support;

mod counts;
mod dead_letters;
mod erase;
mod events;
mod files;
mod look_ups;
mod orders;
mod results;
mod runbook;
mod sales;

use serde_json::Value;
use support::pool::Pool;

/// Runs a command, given as one line, that must succeed, and gives its report.
#[track_caller]
fn report(pool: &Pool, command: &str) -> Value {
    pool.ok(&Vec::from_iter(command.split(' ').chain(["--json"]))).json()
}

/// A replay's counts that are not 0, such as `2 new, 1 repeat`.
fn counts(report: &Value) -> String {
    let outcomes = ["new", "repeat", "invalid", "withheld", "skipped"].into_iter().filter(|name| report[name] != 0);
    outcomes.map(|name| format!("{} {name}", report[name])).collect::<Vec<_>>().join(", ")
}

#[track_caller]
fn open_letters(pool: &Pool) -> u64 {
    report(pool, "dlq list")["total"].as_u64().unwrap()
}

/// Runs a command that must fail with this code, print no data, and say why.
#[track_caller]
fn assert_refused(pool: &Pool, command: &str, code: i32, why: &str) {
    let output = pool.run(&Vec::from_iter(command.split(' '))).expect_code(code);
    assert!(output.stdout.is_empty() && output.stderr.contains(why), "{command}: {output:?}");
}

/// A moment after everything so far, and before everything to come.
fn moment() -> String {
    let now = || jiff::Timestamp::now().as_millisecond();
    let moment = now() + 1;
    support::wait_until("the clock to move", || now() > moment);
    jiff::Timestamp::from_millisecond(moment).unwrap().to_string()
}
