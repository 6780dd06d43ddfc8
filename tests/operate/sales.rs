//! `report sales`.

use serde_json::{Value, json};

use crate::{
    assert_refused, report,
    support::{
        events::{With, accepted, amended, cancelled, created, paid, reduced},
        pool::Pool,
    },
};

/// Makes it seem that those entries of the order that are not yet in the past were decided at that time.
pub fn move_to(pool: &Pool, order: &str, time: &str) {
    let time = time.parse::<jiff::Timestamp>().unwrap().as_millisecond();
    pool.database.rows(&format!(
        "UPDATE stockd_entries SET decided_ms = {time} \
         WHERE order_id = '{order}' AND decided_ms > (UNIX_TIMESTAMP() - 3600) * 1000"
    ));
}

fn rows(pool: &Pool, options: &str) -> Vec<String> {
    let row = |row: &Value| json!([row["day"], row["sku"], row["sold"], row["put_back"], row["net"]]).to_string();
    report(pool, &format!("report sales {options}")).as_array().unwrap().iter().map(row).collect()
}

#[test]
fn days_are_those_of_the_zone_across_both_changes_of_its_clocks() {
    let pool = Pool::new("sales-days").init();
    pool.stock("TEA", 1000);
    let times = [
        "2026-03-28T22:59:59.999Z",
        "2026-03-28T23:00:00Z",
        "2026-03-29T21:59:59.999Z",
        "2026-03-29T22:00:00Z",
        "2026-10-24T22:00:00Z",
        "2026-10-25T22:59:59.999Z",
        "2026-10-25T23:00:00Z",
    ];
    let orders = Vec::from_iter((0..times.len()).map(|number| (number.to_string(), 1 << number)));
    pool.send_in_order(orders.iter().flat_map(|(order, units)| [created(order, "TEA", *units), paid(order)]));
    pool.drain();
    orders.iter().zip(times).for_each(|((order, _), time)| move_to(&pool, order, time));

    for (options, want) in [
        ("--from earliest --zone Europe/Berlin", "03-28 1, 03-29 6, 03-30 8, 10-25 48, 10-26 64"),
        ("--from earliest", "03-28 3, 03-29 12, 10-24 16, 10-25 96"),
        ("--from 2026-03-29 --to 2026-03-29 --zone Europe/Berlin", "03-29 6"),
        ("--from 2026-03-28T23:00Z --to 2026-03-29T22:00Z --zone -10:00", "03-28 2, 03-29 4"),
        ("--from 0001-01-01 --to 2026-03-27", ""),
        ("--from 2026-10-26 --to 9999-12-31 --zone +05:30", "10-26 96"),
    ] {
        let days = report(&pool, &format!("report sales {options}"));
        let days = days
            .as_array()
            .unwrap()
            .iter()
            .map(|row| format!("{} {}", &row["day"].as_str().unwrap()[5..], row["sold"]));
        assert_eq!(Vec::from_iter(days).join(", "), want, "{options}");
    }
    assert_refused(&pool, "report sales --from 2026-03-30 --to 2026-03-29", 2, "--from is later than --to");
    assert_refused(&pool, "report sales --from 2026-02-30", 2, "a date like");
    assert_refused(&pool, "report sales --from 1d --zone Mars/Olympus", 2, "no such time zone");
    assert_refused(&pool, "report sales --from 1d --zone UTC+8", 2, "no such time zone");
    assert_refused(&pool, "report sales", 2, "--from");
}

#[test]
fn every_way_of_selling_and_putting_back_agrees_with_the_movements() {
    for mode in ["redis", "mysql"] {
        let pool = Pool::new("sales-kinds").init();
        pool.ok(&["mode", mode]);
        ["TEA", "=1+1"].iter().for_each(|sku| pool.stock(sku, 100));
        pool.send_in_order([
            created("held", "TEA", 1),
            created("refused", "TEA", 500),
            created("A", "TEA", 10),
            paid("A"),
            amended("A", 1, "TEA", 7),
            reduced("A", "back", "TEA", 2).with("returned", true),
            created("B", "=1+1", 4),
            accepted("B"),
            cancelled("B"),
            created("C", "TEA", 20),
            paid("C"),
            cancelled("C").with("restock", false),
        ]);
        pool.drain();
        ["A", "B", "C"].iter().for_each(|order| move_to(&pool, order, "2026-06-01T12:00Z"));

        assert_eq!(
            rows(&pool, "--from earliest"),
            [r#"["2026-06-01","=1+1",4,4,0]"#, r#"["2026-06-01","TEA",30,5,25]"#]
        );
        assert_eq!(pool.select("SUM(sold_delta) AS net", "stock_movements", "")[0]["net"], 25);
        let csv = pool.ok(&["report", "sales", "--from", "earliest", "--csv"]).stdout;
        assert_eq!(csv.lines().nth(1), Some("2026-06-01,'=1+1,default,4,4,0"));
        assert!(pool.ok(&["report", "sales", "--from", "earliest"]).stderr.contains("34 sold, 9 put back, 25 net"));
    }
}
