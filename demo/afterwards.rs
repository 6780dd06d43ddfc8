//! One order after its payment, and a count of the shelf while part of it has yet to ship.

use anyhow::{Context, ensure};

use crate::support::events::{With, amended, created, paid, reduced, shipped, stock_counted};
use crate::support::pool::Pool;

const SKU: &str = "CONTROLLER";
const ORDER: &str = "clubhouse";

pub fn tell(pool: &Pool) -> anyhow::Result<()> {
    pool.stock(SKU, 100);
    let worker = pool.worker();
    let steps = [
        ("a club orders 20", created(ORDER, SKU, 20)),
        ("it makes that 30", amended(ORDER, 1, SKU, 30)),
        ("and pays", paid(ORDER)),
        ("a parcel of 10 leaves", shipped(ORDER, "parcel-1", SKU, 10)),
        ("1 comes back", reduced(ORDER, "return-1", SKU, 1).with("returned", true)),
        ("the shelf is counted: 89", stock_counted("count-1", SKU, 89)),
    ];
    println!(
        "\n{:<26}{:<18}{:>8}{:>10}{:>6}{:>11}",
        format!("100 {SKU}"),
        "result",
        "on hand",
        "reserved",
        "sold",
        "unshipped"
    );
    let mut shown = [0; 4];
    for (story, event) in steps {
        let seq = pool.head() + 1;
        pool.send([event]);
        pool.wait_for_entries(seq);
        let entry = pool.select("type", "stock_ledger", &format!("AND seq = {seq}")).pop().context("no entry")?;
        let level = pool.select("*", "stock_levels", &format!("AND sku = '{SKU}'")).pop().context("no level")?;
        shown = ["on_hand", "reserved", "sold", "unshipped"].map(|column| level[column].as_i64().unwrap_or_default());
        let ([on_hand, reserved, sold, unshipped], result) = (shown, entry["type"].as_str().unwrap_or_default());
        println!("{story:<26}{result:<18}{on_hand:>8}{reserved:>10}{sold:>6}{unshipped:>11}");
    }
    worker.stop();
    ensure!(shown == [69, 0, 29, 20], "the books do not match the shelf");
    println!("The count found 2 missing, and the 20 that wait to be shipped are not sold again.");
    Ok(())
}
