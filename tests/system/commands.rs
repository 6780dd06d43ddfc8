//! `stock`, `order show` and `rebuild`.

use serde_json::json;

use crate::support::events::{created, paid};
use crate::support::pool::{Level, Pool};

#[test]
fn stock_changes_need_no_worker_and_print_what_is_published() {
    let pool = Pool::new("stock").init();
    let set = pool.ok(&["stock", "set", "TEA", "10", "--json"]).json();
    let adjusted = pool.ok(&["stock", "adjust", "TEA", "-3", "--json"]).json();
    let north = pool.ok(&["stock", "adjust", "TEA", "4", "--location", "north", "--json"]).json();
    pool.send_in_order([created("A1", "TEA", 2), created("A2", "TEA", 1), paid("A2")]);
    pool.drain();

    assert_eq!(pool.results()[..3], [set, adjusted, north]);
    assert_eq!(
        pool.ok(&["stock", "get", "TEA", "--json"]).json(),
        json!([
            {"sku": "TEA", "location": "default", "on_hand": 6, "reserved": 2, "sold": 1, "available": 4,
             "unshipped": 0},
            {"sku": "TEA", "location": "north", "on_hand": 4, "reserved": 0, "sold": 0, "available": 4,
             "unshipped": 0},
        ])
    );
    assert!(pool.ok(&["stock", "get", "TEA"]).stdout.contains("north"));
    assert_eq!(pool.ok(&["stock", "get", "TEA", "--location", "north", "--json"]).json()[0]["on_hand"], 4);
    assert!(pool.run(&["stock", "get", "COFFEE"]).expect_code(1).stderr.contains("COFFEE"));
}

#[test]
fn a_stock_change_takes_effect_once_and_a_refusal_fails() {
    let pool = Pool::new("stock-once").init();
    let _worker = pool.worker();
    let delivery = ["stock", "adjust", "TEA", "5", "--id", "delivery", "--json"];
    assert_eq!(pool.ok(&delivery).json(), pool.ok(&delivery).json());
    pool.run(&["stock", "adjust", "TEA", "6", "--id", "delivery"]).expect_code(1);

    let stale = ["stock", "set", "TEA", "9", "--expected", "4", "--id", "count", "--json"];
    assert_eq!(pool.run(&stale).expect_code(1).json()["reason"], "stale");
    pool.ok(&["stock", "set", "TEA", "4", "--expected", "5"]);
    assert_eq!(pool.run(&stale).expect_code(1).json()["reason"], "stale");
    assert_eq!(pool.run(&["stock", "adjust", "TEA", "-5", "--json"]).expect_code(1).json()["reason"], "out_of_range");

    for count in ["1.5", "many", "1000000000000001"] {
        pool.run(&["stock", "set", "TEA", count]).expect_code(2);
    }
    assert_eq!((pool.level("TEA").on_hand, pool.head()), (4, 4));
}

#[test]
fn order_show_gives_the_status_and_history() {
    let pool = Pool::new("order-show").init();
    pool.stock("TEA", 5);
    pool.send_in_order([created("A1", "TEA", 2), paid("A1")]);
    pool.drain();

    assert_eq!(
        pool.ok(&["order", "show", "A1", "--json"]).json(),
        json!({"order_id": "A1", "status": "confirmed", "version": 2, "history": pool.results()[1..]})
    );
    let table = pool.ok(&["order", "show", "A1"]).stdout;
    assert!(table.contains("reserved") && table.contains("confirmed"), "{table}");
    assert!(pool.run(&["order", "show", "a1"]).expect_code(1).stderr.contains("a1"));
}

#[test]
fn rebuild_warms_redis_and_disturbs_no_running_worker() {
    let pool = Pool::new("rebuild").init();
    // A whole page of items comes before the one that is looked for.
    let page: String = (0..1_000).map(|number| format!("S{number},1\n")).collect();
    std::fs::write(pool.dir.path().join("stock.csv"), format!("sku,on_hand\n{page}TEA,2")).unwrap();
    pool.ok(&["stock", "import", "stock.csv"]);
    pool.empty_redis().unwrap();
    assert_eq!(pool.ok(&["rebuild", "--json"]).json()["items"], 1_001);
    assert!(crate::redis_state::has_level(&pool, "TEA"));

    let _worker = pool.worker();
    pool.send([created("A1", "TEA", 2)]);
    pool.wait_for_status("A1", "reserved");
    pool.ok(&["rebuild"]);
    pool.send_in_order([created("A2", "TEA", 1), paid("A1")]);
    pool.wait_for_status("A1", "confirmed");
    assert_eq!(pool.status("A2").unwrap(), "rejected");
    assert_eq!(pool.level("TEA"), Level { on_hand: 0, reserved: 0, sold: 2 });
}
