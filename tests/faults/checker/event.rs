//! Input events, as far as the tests' loads use them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Item {
    pub sku: String,
    #[serde(default = "default_location")]
    pub location: String,
}

fn default_location() -> String {
    "default".to_owned()
}

#[derive(Debug, Deserialize)]
pub struct Line {
    #[serde(flatten)]
    item: Item,
    quantity: std::num::NonZeroU32,
}

/// An order's quantities, summed by item.
pub type Basket = BTreeMap<Item, i64>;

#[derive(Debug, Deserialize)]
pub struct Created {
    pub order_id: String,
    items: Vec<Line>,
    pub customer_id: Option<String>,
    pub hold_seconds: Option<i64>,
    pub metadata: Option<Value>,
}

impl Created {
    pub fn basket(&self) -> Basket {
        let mut basket = Basket::new();
        for line in &self.items {
            *basket.entry(line.item.clone()).or_default() += i64::from(line.quantity.get());
        }
        basket
    }
}

#[derive(Debug, Deserialize)]
pub struct Paid {
    pub order_id: String,
    pub payment_id: Option<String>,
    pub payment: Option<Value>,
}

#[derive(Debug, Deserialize)]
pub struct Cancelled {
    pub order_id: String,
    pub reason: Option<String>,
    pub restock: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Request {
    pub on_hand: Option<i64>,
    pub delta: Option<i64>,
    pub expected_on_hand: Option<i64>,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
pub struct Change {
    pub id: String,
    #[serde(flatten)]
    pub item: Item,
    #[serde(flatten)]
    pub request: Request,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "type")]
pub enum Event {
    #[serde(rename = "order.created")]
    Created(Created),
    #[serde(rename = "order.paid")]
    Paid(Paid),
    #[serde(rename = "order.cancelled")]
    Cancelled(Cancelled),
    #[serde(rename = "stock.set", alias = "stock.adjusted")]
    Change(Change),
}

impl Event {
    /// Reads a record that names its type, or gives the code of the dead letter that it deserves.
    pub fn parse(value: &str) -> Result<Self, &'static str> {
        serde_json::from_str(value).map_err(|_| match serde_json::from_str(value) {
            Ok(Value::Object(_)) => "invalid_field",
            _ => "malformed",
        })
    }
}
