use std::fs;

use serde_json::{Value, json};

use crate::support::{
    events::{created, paid},
    pool::{Level, Pool},
    process::Output,
    wait_until,
};

pub fn import(pool: &Pool, file: &str, options: &[&str]) -> Output {
    fs::write(pool.dir.path().join("stock.csv"), file).unwrap();
    pool.run(&[&["stock", "import", "stock.csv"], options].concat())
}

pub fn levels(pool: &Pool) -> Value {
    let rows = pool.database.rows("SELECT sku, location, on_hand FROM stock_levels ORDER BY sku, location");
    rows.iter().map(|row| json!([row["sku"], row["location"], row["on_hand"]])).collect()
}

fn outcomes(output: Output) -> Value {
    let report = output.json();
    let items = report["items"].as_array().unwrap();
    items.iter().map(|item| json!([item["outcome"], item["sku"], item["before"], item["on_hand"]])).collect()
}

#[test]
fn existing_items_change_only_with_overwrite_and_a_dry_run_changes_nothing() {
    let pool = Pool::new("import").init();
    pool.stock("TEA", 5);
    pool.stock("CUP", 2);
    let file = "Stock count\r\nQty;SKU\r\n1 200;TEA\r\n2;CUP\r\n7;007\r\n";

    assert_eq!(
        outcomes(import(&pool, file, &["--dry-run", "--overwrite", "--json"]).expect_code(0)),
        json!([["changed", "TEA", 5, 1200], ["created", "007", null, 7]])
    );
    assert_eq!(pool.head(), 2);

    let report = import(&pool, file, &[]).expect_code(0).stdout;
    assert!(report.contains("TEA") && report.contains("1 created, 2 left alone"), "{report}");
    assert_eq!(levels(&pool), json!([["007", "default", 7], ["CUP", "default", 2], ["TEA", "default", 5]]));

    let report = import(&pool, file, &["--overwrite", "--json"]).expect_code(0).json();
    assert_eq!((&report["changed"], &report["unchanged"]), (&json!(1), &json!(2)));
    import(&pool, "sku,on_hand\nTEA,9", &["--location", "north"]).expect_code(0);
    assert_eq!(
        levels(&pool),
        json!([["007", "default", 7], ["CUP", "default", 2], ["TEA", "default", 1200], ["TEA", "north", 9]])
    );
}

#[test]
fn one_bad_row_stops_the_whole_file() {
    let pool = Pool::new("import-bad").init();
    let file = "sku,on_hand\nTEA,5\nCUP,\"1,200\"\n";
    let output = import(&pool, file, &[]).expect_code(1);
    assert!(output.stderr.contains("row 3, column B (on_hand) is \"1,200\", which is ambiguous"), "{output:?}");
    assert_eq!(import(&pool, file, &["--json"]).expect_code(1).json()["problems"][0]["row"], 3);
    assert_eq!(pool.head(), 0);
}

#[test]
fn an_interrupted_import_resumes_without_bringing_back_what_was_sold_since() {
    const ROWS: u64 = 20_000;
    let pool = Pool::new("import-resume").init();
    let mut rows: Vec<String> = (0..ROWS).map(|row| format!("S{row},10\n")).collect();
    fs::write(pool.dir.path().join("first.csv"), format!("sku,on_hand\n{}", rows.concat())).unwrap();

    let first = pool.spawn(pool.command(&["stock", "import", "first.csv", "--overwrite"]));
    wait_until("the first rows", || pool.head() > 0);
    let log = first.logs();
    first.kill();
    let id = log.split_once("--id ").unwrap().1.split_whitespace().next().unwrap();
    pool.send_in_order([created("A", "S0", 4), paid("A")]);
    pool.drain();
    let applied = pool.head() - 2;

    rows.reverse();
    let resume = ["--overwrite", "--id", id, "--json"];
    let report = import(&pool, &format!("sku,on_hand\n{}", rows.concat()), &resume).expect_code(0).json();
    assert_eq!((&report["already_applied"], &report["created"]), (&json!(applied), &json!(ROWS - applied)));
    assert_eq!(pool.head(), ROWS + 2);

    let edited = import(&pool, "sku,on_hand\nS0,11", &resume).expect_code(1);
    assert_eq!(outcomes(edited), json!([["conflicting", "S0", 6, 11]]));
    assert_eq!(pool.level("S0"), Level { on_hand: 6, reserved: 0, sold: 4 });
}

#[test]
fn an_export_imports_unchanged_and_holds_no_formula() {
    let (old, new) = (Pool::new("export").init(), Pool::new("export-copy").init());
    for sku in ["=1+1", "007", "1.23E+12", "'quoted', \"twice\"", "茶"] {
        old.stock(sku, 1200);
    }
    let many: String = (0..6000).map(|row| format!("S{},L{},{row}\n", row / 7, row % 7)).collect();
    import(&old, &format!("sku,location,on_hand\n{many}"), &[]).expect_code(0);

    let export = old.ok(&["stock", "export"]).stdout;
    assert_eq!(export.lines().count(), 6006);
    assert!(export.contains("\n'=1+1,default,1200,0,0,1200,0\n") && export.contains("\n'007,"), "{export:.400}");
    import(&new, &export, &[]).expect_code(0);
    assert_eq!(levels(&new), levels(&old));
    assert_eq!(new.ok(&["stock", "export", "--bom"]).stdout, format!("\u{feff}{export}"));
}
