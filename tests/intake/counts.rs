//! `stock count` and `stock import --shelf`.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::{
    files::import,
    guarded_files::{MODES, effects},
    support::{
        events::{created, paid},
        pool::Pool,
    },
};

/// 100 TEA were delivered before any count, and 30 of them are sold and not shipped.
fn shop(mode: &str) -> Pool {
    let pool = Pool::new("shelf").with("shipping.tracked", "true").init();
    pool.ok(&["mode", mode]);
    let delivery = json!({"type": "stock.counted", "id": "first", "sku": "TEA", "on_shelf": 100, "as_of": ago(600)});
    pool.send([delivery]);
    pool.drain();
    pool.send_in_order([created("A", "TEA", 30), paid("A")]);
    pool.drain();
    pool
}

fn ship(pool: &Pool, quantity: u64) {
    let items = json!([{"sku": "TEA", "quantity": quantity}]);
    pool.send_in_order([json!({"type": "order.shipped", "order_id": "A", "id": "parcel", "items": items})]);
    pool.drain();
}

fn ago(minutes: i64) -> String {
    format!("{:.3}", Timestamp::now() - SignedDuration::from_mins(minutes))
}

fn count<'a>(on_shelf: &'a str, options: &[&'a str]) -> Vec<&'a str> {
    [&["stock", "count", "TEA", on_shelf], options].concat()
}

fn word_after<'a>(text: &'a str, mark: &str) -> &'a str {
    text.split_once(mark).expect(text).1.split([' ', '\n', ';']).next().unwrap()
}

#[test]
fn a_count_leaves_out_what_is_sold_and_may_go_below_zero() {
    for mode in MODES {
        let pool = shop(mode);
        let said = pool.ok(&count("98", &["--expected", "70"])).stdout;
        assert_eq!(said, "TEA at default: 68 on hand (-2), from 98 on the shelf\n");
        assert!(pool.ok(&count("25", &[])).stdout.contains("-5 on hand (-73), from 25 on the shelf; more is sold"));
        let north = pool.ok(&count("4", &["--location", "north", "--json"])).json();
        assert_eq!(north["request"], json!({"on_shelf": 4, "as_of": null, "expected_on_hand": null}));

        assert_eq!(
            pool.ok(&["stock", "get", "TEA", "--json"]).json()[0],
            json!({"sku": "TEA", "location": "default", "on_hand": -5, "reserved": 0, "sold": 30, "available": 0,
                   "unshipped": 30})
        );
        let table = pool.ok(&["stock", "get", "TEA"]).stdout;
        assert!(Vec::from_iter(table.split_whitespace()).join(" ").contains("UNSHIPPED TEA default -5 0 0 30 30"));
        pool.drain();
        assert_eq!(pool.results().last(), Some(&north));
    }
}

#[test]
fn a_stale_count_says_why() {
    for mode in MODES {
        let pool = shop(mode);
        for (options, why) in [
            (["--expected", "71"], "on_hand was 70, not the 71 that was expected"),
            (["--as-of", "2881m"], "was over 48 hours ago"),
            (["--as-of", &ago(-5)], "was over a minute ahead"),
            (["--as-of", "2879m"], "has been set or counted since"),
        ] {
            let output = pool.run(&count("1", &options)).expect_code(1);
            assert!(output.stderr.contains("refused as stale") && output.stderr.contains(why), "{output:?}");
        }
        assert_eq!(pool.run(&count("1", &["--as-of", "3d", "--json"])).expect_code(1).json()["reason"], "stale");
        assert_eq!(pool.level("TEA").on_hand, 70);
    }
}

#[test]
fn a_count_dated_by_an_age_names_the_time_that_repeats_it() {
    for mode in MODES {
        let pool = shop(mode);
        ship(&pool, 10);
        let said = pool.ok(&count("99", &["--id", "c", "--as-of", "2h"])).stdout;
        assert!(said.contains("69 on hand (-1)"), "{said}");
        let (time, head) = (word_after(&said, "as of "), pool.head());

        let again = pool.run(&count("99", &["--id", "c", "--as-of", "2h"])).expect_code(1).stderr;
        assert!(again.contains(&format!("use --id c --as-of {time}")), "{again}");
        assert!(pool.ok(&count("99", &["--id", "c", "--as-of", time])).stdout.contains("already made"));
        assert!(!pool.run(&count("98", &["--id", "c", "--as-of", time])).expect_code(1).stderr.contains("--as-of"));
        assert_eq!(pool.head(), head);
    }
}

#[test]
fn only_a_pool_that_tracks_shipping_counts_the_shelf_and_warns_of_sets() {
    let mut pool = Pool::new("shelf-off").init();
    let file = "sku,qty\nTEA,5";
    for output in [pool.run(&count("5", &[])), import(&pool, file, &["--shelf", "--dry-run"])] {
        assert!(output.expect_code(2).stderr.contains("shipping.tracked"));
    }
    assert_eq!(pool.ok(&["stock", "set", "TEA", "5"]).stderr, "");
    assert!(!import(&pool, file, &["--overwrite"]).expect_code(0).stderr.contains("shelf"));

    pool.set("shipping.tracked", "true");
    let set = pool.ok(&["stock", "set", "TEA", "6", "--json"]);
    assert!(set.stderr.contains("use `stockd stock count`") && set.json()["on_hand"] == 6, "{set:?}");
    assert!(import(&pool, file, &["--overwrite"]).expect_code(0).stderr.contains("use --shelf"));
    assert!(import(&pool, file, &[]).expect_code(0).stdout.contains("--shelf"));

    let head = pool.head();
    for wrong in [count("-1", &[]), count("1", &["--as-of", "earliest"]), count("1", &["--as-of", "08:00"])] {
        pool.run(&wrong).expect_code(2);
    }
    for wrong in [
        &["--shelf", "--add"][..],
        &["--shelf", "--overwrite"],
        &["--add", "--overwrite"],
        &["--as-of", "1h"],
        &["--add", "--as-of", "1h"],
        &["--overwrite", "--as-of", "1h"],
    ] {
        import(&pool, file, wrong).expect_code(2);
    }
    assert_eq!(pool.head(), head);
}

#[test]
fn a_dated_file_is_corrected_by_what_has_shipped_and_resumes_only_at_its_time() {
    for mode in MODES {
        let pool = shop(mode);
        ship(&pool, 10);
        pool.stock("CUP", 8);
        let file = "SKU;On hand;Counted\nTEA;100;98\nCUP;8;7\nPOT;0;3\n";
        let want = json!([["changed", "TEA", 70, 68], ["stale", "CUP", 8, 8], ["created", "POT", null, 3]]);
        let run = |options: &[&str]| import(&pool, file, &[&["--shelf", "--id", "take"], options].concat());

        assert_eq!(effects(&run(&["--as-of", "2h", "--dry-run", "--json"]).expect_code(1)), want);
        let first = run(&["--as-of", "2h", "--json"]).expect_code(1);
        assert_eq!((effects(&first), &first.json()["items"][0]["on_shelf"]), (want, &json!(98)));
        let (time, head) = (word_after(&first.stderr, "--as-of "), pool.head());

        for other in [&["--shelf", "--as-of", "2h"][..], &["--shelf"], &["--overwrite"], &["--add"]] {
            let output = import(&pool, "sku,qty\nJUG,1", &[other, &["--id", "take"]].concat()).expect_code(1);
            assert!(output.stderr.contains(&format!("began with --shelf --as-of {time};")), "{output:?}");
        }
        let resumed = run(&["--as-of", time]).expect_code(1).stdout;
        assert!(
            resumed.contains("stale: it has been set") && resumed.contains("2 already applied, 1 stale"),
            "{resumed}"
        );
        assert_eq!(pool.head(), head);

        let undated = import(&pool, file, &["--shelf", "--json"]).expect_code(0);
        assert_eq!(effects(&undated), json!([["changed", "TEA", 68, 78], ["changed", "CUP", 8, 7]]));
    }
}

#[test]
fn a_negative_row_is_passed_over_only_if_it_is_the_level() {
    let pool = shop("redis");
    pool.ok(&count("25", &[]));
    pool.stock("CUP", 2);
    let export = pool.ok(&["stock", "export"]).stdout;
    let heading = "sku,location,on_hand,reserved,sold,available,unshipped";
    assert_eq!(export, format!("{heading}\nCUP,default,2,0,0,2,0\nTEA,default,-5,0,30,0,30\n"));

    let edited = export.replace("CUP,default,2,0,0,2", "CUP,default,3,0,0,3");
    let output = import(&pool, &edited, &["--overwrite", "--json"]);
    assert_eq!(effects(&output.expect_code(0)), json!([["passed_over", "TEA", -5, -5]]));

    let head = pool.head();
    for (rows, want) in [("CUP,9\nTEA,-4", json!([3])), ("CUP,-3\nTEA,-5\nJUG,x\nPOT,-1", json!([2, 4, 5]))] {
        for flag in ["--overwrite", "--shelf", "--dry-run"] {
            let report = import(&pool, &format!("sku,qty\n{rows}"), &[flag, "--json"]).expect_code(1).json();
            let problems = report["problems"].as_array().unwrap();
            assert_eq!(Value::from_iter(problems.iter().map(|problem| problem["row"].clone())), want);
            assert!(problems[0]["cause"].as_str().unwrap().contains("which is negative"));
        }
    }
    assert_eq!((pool.head(), pool.ok(&["stock", "export"]).stdout), (head, edited));
}
