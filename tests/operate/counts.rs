//! Shelf counts and an order's later events, decided again.

use std::fs;

use serde_json::json;

use crate::{
    counts, moment, open_letters, report,
    support::{
        events::{With, accepted, amended, created, reduced, shipped, stock_counted, stock_set},
        pool::Pool,
    },
};

#[test]
fn an_undated_count_is_withheld_even_if_it_is_guarded() {
    for mode in ["redis", "mysql"] {
        let mut pool = Pool::new("redrive-counts").init();
        pool.ok(&["mode", mode]);
        pool.stock("TEA", 5);
        let guarded = stock_counted("guarded", "TEA", 8).with("expected_on_hand", 5);
        pool.send([
            guarded,
            stock_counted("dated", "TEA", 7).with("as_of", moment()),
            stock_counted("blind", "TEA", 9),
        ]);
        pool.drain();
        assert_eq!(counts(&report(&pool, "dlq redrive --execute")), "3 invalid");

        pool.set("shipping.tracked", "true");
        let preview = pool.ok(&["dlq", "redrive"]).stdout;
        for want in
            ["stock.counted dated: TEA at default has 7 on the shelf as of", "it has no as_of", "--allow-stock-set"]
        {
            assert!(preview.contains(want), "{preview}");
        }
        assert_eq!(counts(&report(&pool, "dlq redrive --execute")), "1 new, 2 withheld");
        assert_eq!(counts(&report(&pool, "replay events --from earliest --execute")), "1 repeat, 2 withheld");
        assert_eq!((pool.level("TEA").on_hand, open_letters(&pool)), (7, 2));

        assert_eq!(counts(&report(&pool, "dlq redrive --execute --allow-stock-set")), "2 new");
        assert_eq!(counts(&report(&pool, "replay events --from earliest --execute")), "3 repeat");
        assert_eq!((pool.level("TEA").on_hand, open_letters(&pool)), (9, 0));
    }
}

#[test]
fn a_preview_of_an_orders_life_is_what_then_happens() {
    for mode in ["redis", "mysql"] {
        let pool = Pool::new("replay-life").with("shipping.tracked", "true").init();
        pool.ok(&["mode", mode]);
        pool.stock("TEA", 10);
        let events = [
            created("A", "TEA", 2),
            amended("A", 1, "TEA", 4),
            amended("A", 2, "TEA", 40),
            accepted("A"),
            shipped("A", "parcel", "TEA", 3),
            shipped("A", "parcel", "TEA", 3),
            reduced("A", "refund", "TEA", 1),
            stock_counted("count", "TEA", 9).with("as_of", moment()),
            // The count was before the parcel left, so this is the level that it gives.
            json!({"type": "stock.set", "id": "set", "sku": "TEA", "on_hand": 20, "expected_on_hand": 6}),
        ];
        fs::write(pool.dir.path().join("life.jsonl"), events.map(|event| format!("{event}\n")).concat()).unwrap();

        let preview = report(&pool, "replay events --file life.jsonl");
        let want = json!({"stock.reserved": 1, "stock.amended": 1, "stock.amendment_refused": 1, "stock.accepted": 1,
                          "stock.shipped": 1, "stock.reduced": 1, "stock.changed": 2});
        assert_eq!(preview["results"], want);
        let named = Vec::from_iter(preview["examples"].as_array().unwrap().iter().map(|example| &example["event"]));
        assert_eq!([named[1], named[4]], ["order.amended A: revision 1", "order.shipped A: parcel"]);

        assert_eq!(counts(&report(&pool, "replay events --file life.jsonl --execute")), "8 new, 1 repeat");
        assert_eq!(counts(&report(&pool, "replay events --file life.jsonl --execute")), "9 repeat");
        assert_eq!(pool.level("TEA").on_hand, 20);
    }
}

#[test]
fn a_preview_remembers_what_moved_the_shelf_in_earlier_batches() {
    let pool = Pool::new("preview-shelf").with("shipping.tracked", "true").init();
    let count = stock_counted("count", "TEA", 9).with("as_of", moment());
    let events = std::iter::repeat_n(stock_set("set", "TEA", 5).with("expected_on_hand", 0), 2_000).chain([count]);
    fs::write(pool.dir.path().join("events.jsonl"), String::from_iter(events.map(|event| format!("{event}\n"))))
        .unwrap();
    let preview = report(&pool, "replay events --file events.jsonl");
    assert_eq!(preview["results"], json!({"stock.changed": 1, "stock.change_refused": 1}));
}
