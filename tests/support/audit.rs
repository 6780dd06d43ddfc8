//! Checks that the results and the public tables tell the same story.

use std::collections::BTreeMap;

use anyhow::ensure;
use serde::Deserialize;
use serde_json::Value;

use super::pool::{Level, Pool};

type Levels = BTreeMap<(String, String), Level>;
/// By limit and customer.
type Uses = BTreeMap<(String, String), i64>;

impl Pool {
    /// Call it once the pool is at rest, with every result published.
    pub fn audit(&self) -> anyhow::Result<()> {
        let results = self.results();
        let ledger = self.select("seq, id, type", "stock_ledger", "ORDER BY seq");
        ensure!(results.len() == ledger.len(), "{} results for {} ledger entries", results.len(), ledger.len());
        for (seq, (result, entry)) in (1..).zip(results.iter().zip(&ledger)) {
            ensure!(entry["seq"] == seq, "the ledger has no entry {seq}");
            ensure!(["seq", "id", "type"].iter().all(|key| result[key] == entry[key]), "{result} is not {entry}");
        }

        let levels = to_levels(&self.select("*", "stock_levels", ""));
        let published = replay(&results)?;
        ensure!(levels == published, "stock_levels has {levels:?}, but the results add up to {published:?}");
        let sums = "sku, location, SUM(on_hand_delta) on_hand, SUM(reserved_delta) reserved, SUM(sold_delta) sold";
        let moved = to_levels(&self.select(sums, "stock_movements", "GROUP BY sku, location"));
        ensure!(levels == moved, "stock_levels has {levels:?}, but the movements add up to {moved:?}");
        let unshipped = |column: &str, view: &str| {
            let each = "GROUP BY sku, location HAVING units <> 0 ORDER BY sku, location";
            self.select(&format!("sku, location, SUM({column}) units"), view, each)
        };
        let (kept, moved) = (unshipped("unshipped", "stock_levels"), unshipped("unshipped_delta", "stock_movements"));
        ensure!(kept == moved, "stock_levels has {kept:?} unshipped, but the movements add up to {moved:?}");

        let (kept, published) = (self.select("*", "stock_limit_uses", ""), uses(&results));
        let kept = Uses::from_iter(kept.iter().map(|row| (user(row, row), number(&row["used"]))));
        ensure!(kept == published, "stock_limit_uses has {kept:?}, but the results add up to {published:?}");
        Ok(())
    }
}

/// Adds the results up in order, and fails at the first that hands out a unit which is not there.
fn replay(results: &[Value]) -> anyhow::Result<Levels> {
    let mut levels = Levels::new();
    for result in results {
        if result["type"] == "stock.changed" {
            levels.entry(item(result)).or_default().on_hand += number(&result["on_hand_delta"]);
        }
        for line in result["items"].as_array().into_iter().flatten() {
            let (reserved, sold) = (number(&line["reserved_delta"]), number(&line["sold_delta"]));
            let level = levels.entry(item(line)).or_default();
            *level =
                Level { on_hand: level.on_hand - sold, reserved: level.reserved + reserved, sold: level.sold + sold };
            // What has left the warehouse is taken whether stock covers it or not.
            let takes_units = line["gone"].as_i64().unwrap_or(0) == 0 && (reserved > 0 || sold > 0);
            let covered = !takes_units || level.on_hand >= if reserved + sold > 0 { level.reserved } else { 0 };
            ensure!(covered && level.reserved >= 0, "{result} oversells, leaving {level:?}");
        }
    }
    Ok(without_zeros(levels))
}

fn uses(results: &[Value]) -> Uses {
    let mut uses = Uses::new();
    let erased = Vec::from_iter(results.iter().filter_map(|result| result["orders"].as_array()).flatten());
    for result in results.iter().filter(|result| !erased.contains(&&result["order_id"])) {
        for limit in result["limit_deltas"].as_array().into_iter().flatten() {
            *uses.entry(user(limit, result)).or_default() += number(&limit["delta"]);
        }
    }
    uses.retain(|_, used| *used != 0);
    uses
}

fn user(limit: &Value, order: &Value) -> (String, String) {
    (limit["name"].as_str().unwrap().to_owned(), order["customer_id"].as_str().unwrap().to_owned())
}

fn to_levels(rows: &[Value]) -> Levels {
    without_zeros(rows.iter().map(|row| (item(row), Level::deserialize(row).unwrap())).collect())
}

/// An unknown item counts as zero, and rejected orders name such items.
fn without_zeros(mut levels: Levels) -> Levels {
    levels.retain(|_, level| *level != Level::default());
    levels
}

fn item(line: &Value) -> (String, String) {
    (line["sku"].as_str().unwrap().to_owned(), line["location"].as_str().unwrap().to_owned())
}

fn number(value: &Value) -> i64 {
    value.as_i64().expect("a whole number")
}
