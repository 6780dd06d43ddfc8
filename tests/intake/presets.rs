use serde_json::{Value, json};

use crate::support::{
    kafka::Record,
    pool::{Level, Pool},
};

#[test]
fn shopify_webhooks_sell_stock_and_an_order_with_nothing_tracked_still_lives_its_life() {
    let pool = Pool::new("shopify")
        .with("input.preset", "shopify")
        .with("input.ignore_types", "orders/updated")
        .with("input.untracked_skus", "GIFT-CARD")
        .init();
    pool.stock("TEA", 5);
    let tea = json!({"id": 9_007_199_254_740_993_u64, "customer": {"id": 115},
        "line_items": [{"sku": "TEA", "quantity": 2}, {"sku": null, "title": "Tip", "quantity": 1}]});
    let gift = json!({"id": 2, "line_items": [{"sku": "GIFT-CARD", "quantity": 1}]});
    let webhooks = [
        ("orders/create", &tea),
        ("orders/updated", &tea),
        ("orders/paid", &tea),
        ("orders/create", &gift),
        ("orders/paid", &gift),
        ("orders/cancelled", &gift),
        ("orders/fulfilled", &tea),
    ];
    pool.kafka.send(webhooks.map(|(topic, order)| {
        Record::new(&pool.topics.mixed, order.to_string()).with_header("X-Shopify-Topic", topic).on_partition(0)
    }));
    pool.drain();

    let brief = |result: &Value| json!([result["order_id"], result["type"], result["items"].as_array().unwrap().len()]);
    assert_eq!(
        Value::from_iter(pool.results()[1..].iter().map(brief)),
        json!([
            ["9007199254740993", "stock.reserved", 1],
            ["9007199254740993", "stock.confirmed", 1],
            ["2", "stock.reserved", 0],
            ["2", "stock.confirmed", 0],
            ["2", "stock.refund_due", 0],
        ])
    );
    assert_eq!(pool.level("TEA"), Level { on_hand: 3, reserved: 0, sold: 2 });
    let [letter] = &pool.dead_letters()[..] else { panic!("only orders/fulfilled is a dead letter") };
    assert_eq!(letter.header("stockd.error.code"), Some("unknown_type"));
    assert_eq!(letter.header("stockd.error.order_id"), Some("9007199254740993"));
}
