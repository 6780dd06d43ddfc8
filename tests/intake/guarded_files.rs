//! Imports whose rows may be refused: `--add`, and the column `expected_on_hand`.

use serde_json::{Value, json};

use crate::{
    files::{import, levels},
    support::{pool::Pool, process::Output},
};

pub const MODES: [&str; 2] = ["redis", "mysql"];

/// Each listed row's outcome and SKU, and `on_hand` before and after it.
pub fn effects(output: &Output) -> Value {
    let report = output.json();
    let items = report["items"].as_array().unwrap();
    items.iter().map(|item| json!([item["outcome"], item["sku"], item["before"], item["after"]])).collect()
}

fn shop(mode: &str) -> Pool {
    let pool = Pool::new("import-guarded").init();
    pool.ok(&["mode", mode]);
    import(&pool, "sku,on_hand\nCUP,2\nTEA,5", &[]).expect_code(0);
    pool
}

#[test]
fn a_deliverys_rows_add_up_once_and_a_refusal_stays_one() {
    for mode in MODES {
        let pool = shop(mode);
        let run = |rows: &str, options: &[&str]| {
            import(&pool, &format!("sku,received\n{rows}"), &[&["--add", "--id", "delivery"], options].concat())
        };
        let rows = "TEA,12\nCUP,-3\nTEA,12\nPOT,4\nTEA,-1";
        let want = json!([["changed", "TEA", 5, 28], ["out_of_range", "CUP", 2, 2], ["created", "POT", null, 4]]);
        for (options, head) in [(&["--json", "--dry-run"][..], 2), (&["--json"], 5)] {
            let output = run(rows, options).expect_code(1);
            assert_eq!((effects(&output), pool.head()), (want.clone(), head));
            assert_eq!((&output.json()["out_of_range"], &output.json()["items"][0]["delta"]), (&json!(1), &json!(23)));
        }

        pool.stock("CUP", 9);
        for options in [&[][..], &["--dry-run"]] {
            let said = run("POT,4\nTEA,-1\nCUP,-3\nTEA,24", options).expect_code(1).stdout;
            assert!(said.contains("on_hand was 2, and may not be lowered"), "{said}");
            assert!(said.contains("2 already applied, 1 out of range"), "{said}");
        }
        assert_eq!(effects(&run("TEA,12", &["--json"]).expect_code(1)), json!([["conflicting", "TEA", 28, 28]]));
        assert_eq!(levels(&pool), json!([["CUP", "default", 9], ["POT", "default", 4], ["TEA", "default", 28]]));
    }
}

#[test]
fn expected_on_hand_is_obeyed_with_each_flag() {
    for mode in MODES {
        let pool = shop(mode);
        let file = "sku,qty,expected_on_hand\nTEA,9,5\nCUP,9,3\nPOT,9,1\nJUG,9,\n";
        let run = |options: &[&str]| effects(&import(&pool, file, &[options, &["--json"]].concat()).expect_code(1));
        let (cup, pot) = (json!(["stale", "CUP", 2, 2]), json!(["stale", "POT", null, null]));
        let jug = json!(["created", "JUG", null, 9]);

        assert_eq!(run(&["--dry-run"]), json!([["left_alone", "TEA", 5, 5], ["left_alone", "CUP", 2, 2], pot, jug]));
        assert_eq!(run(&["--dry-run", "--add"]), json!([["changed", "TEA", 5, 14], cup, pot, jug]));
        assert_eq!(run(&["--dry-run", "--overwrite"]), json!([["changed", "TEA", 5, 9], cup, pot, jug]));
        for _ in ["first", "resumed"] {
            assert_eq!(run(&["--overwrite", "--id", "recount"]), json!([cup, pot]));
        }
        assert_eq!(levels(&pool), json!([["CUP", "default", 2], ["JUG", "default", 9], ["TEA", "default", 9]]));

        let misnamed = import(&pool, "sku,qty,expected\nTEA,1,1", &["--dry-run"]).expect_code(0).stderr;
        assert!(misnamed.contains("ignores column C (expected)"), "{misnamed}");
    }
}

#[test]
fn many_applied_rows_hide_no_refusal() {
    let pool = shop("redis");
    let rows: String = (0..2100).map(|row| format!("S{row},1\n")).collect();
    let said = import(&pool, &format!("sku,delta\n{rows}CUP,-3"), &["--add"]).expect_code(1).stdout;
    for want in ["CUP", "and 2050 more", "2100 created, 1 out of range", "spelt otherwise"] {
        assert!(said.contains(want), "{said}");
    }
}
