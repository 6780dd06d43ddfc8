//! The sale as settlement sees it, from the results and from MySQL.

use std::collections::HashMap;

use anyhow::ensure;

use crate::support::pool::{Level, Pool};
use crate::{BUYERS, LATECOMERS, SKU, UNITS};

const ENDINGS: [(&str, &str); 5] = [
    ("confirmed", "paid, and got a unit"),
    ("rejected", "found it sold out"),
    ("released", "cancelled"),
    ("expired", "never paid"),
    ("refund_due", "paid too late"),
];

pub fn print_and_check(pool: &Pool) -> anyhow::Result<()> {
    let results = pool.results();
    let last_status: HashMap<_, _> =
        results.iter().filter_map(|result| Some((result["order_id"].as_str()?, result["status"].as_str()?))).collect();
    let in_results = |status| last_status.values().filter(|&&last| last == status).count() as u64;
    let in_mysql = |status| pool.select("order_id", "stock_orders", &format!("AND status = '{status}'")).len() as u64;

    println!("\n{:<22}{:<12}{:>14}{:>10}", "buyers who", "status", "Kafka results", "MySQL");
    let mut orders = 0;
    for (status, meaning) in ENDINGS {
        let (published, stored) = (in_results(status), in_mysql(status));
        println!("{meaning:<22}{status:<12}{published:>14}{stored:>10}");
        ensure!(published == stored, "the results and MySQL disagree");
        orders += stored;
    }
    let Level { on_hand, reserved, sold } = pool.level(SKU);
    println!("\n{SKU}: {UNITS} units at the start, {sold} sold, {reserved} held, {on_hand} left");

    ensure!(orders == BUYERS + LATECOMERS, "{orders} orders ended, of {}", BUYERS + LATECOMERS);
    ensure!(sold as u64 == in_results("confirmed") && (sold + on_hand) as u64 == UNITS, "units are unaccounted for");
    ensure!(pool.dead_letters().is_empty(), "some events became dead letters");
    pool.audit()?;
    println!("The books balance: nothing was oversold, and no event was lost.");
    Ok(())
}
