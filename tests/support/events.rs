//! Events in the native shape.

use serde_json::{Value, json};

pub fn created(order_id: &str, sku: &str, quantity: u64) -> Value {
    json!({"type": "order.created", "order_id": order_id, "items": [{"sku": sku, "quantity": quantity}]})
}

pub fn paid(order_id: &str) -> Value {
    json!({"type": "order.paid", "order_id": order_id})
}

pub fn cancelled(order_id: &str) -> Value {
    json!({"type": "order.cancelled", "order_id": order_id})
}

pub fn amended(order_id: &str, revision: u64, sku: &str, quantity: u64) -> Value {
    created(order_id, sku, quantity).with("type", "order.amended").with("revision", revision)
}

pub fn accepted(order_id: &str) -> Value {
    json!({"type": "order.accepted", "order_id": order_id})
}

pub fn shipped(order_id: &str, id: &str, sku: &str, quantity: u64) -> Value {
    created(order_id, sku, quantity).with("type", "order.shipped").with("id", id)
}

pub fn reduced(order_id: &str, id: &str, sku: &str, quantity: u64) -> Value {
    shipped(order_id, id, sku, quantity).with("type", "order.reduced")
}

pub fn stock_counted(id: &str, sku: &str, on_shelf: u64) -> Value {
    json!({"type": "stock.counted", "id": id, "sku": sku, "on_shelf": on_shelf})
}

pub fn stock_set(id: &str, sku: &str, on_hand: u64) -> Value {
    json!({"type": "stock.set", "id": id, "sku": sku, "on_hand": on_hand})
}

pub fn stock_adjusted(id: &str, sku: &str, delta: i64) -> Value {
    json!({"type": "stock.adjusted", "id": id, "sku": sku, "delta": delta})
}

pub trait With {
    /// Adds or replaces a field.
    fn with(self, field: &str, value: impl Into<Value>) -> Self;
}

impl With for Value {
    fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self[field] = value.into();
        self
    }
}
