use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::{EntryType, Id, Line, Opaque, Reason, Shortage, Timestamp};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantArray, Serialize, Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Status {
    AwaitingOrder,
    Reserved,
    Rejected,
    Expired,
    Released,
    Confirmed,
    RefundDue,
}

impl Status {
    /// Whether the order waits for another event: a hold for its payment, or a payment for its order.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Reserved | Self::AwaitingOrder)
    }
}

/// An order's entry: all the order's state after it, and what it did. So an order is its latest entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    #[serde(rename = "type", skip_serializing)]
    pub kind: EntryType,
    #[serde(rename = "order_id")]
    pub id: Id,
    pub version: u32,
    pub status: Status,
    pub previous_status: Option<Status>,
    pub reason: Option<Reason>,
    pub customer_id: Option<Id>,
    /// False is "no items yet": `order.created` has not arrived. An order of untracked SKUs has items, but no lines.
    #[serde(skip)]
    pub has_items: bool,
    /// Sorted, with one for each item.
    #[serde(rename = "items")]
    pub lines: Vec<Line>,
    pub shortages: Vec<Shortage>,
    /// The hold's deadline, while the order is reserved.
    pub expires_at: Option<Timestamp>,
    pub metadata: Option<Opaque>,
    pub payment_id: Option<Id>,
    pub payment: Option<Opaque>,
}

impl Order {
    /// A first entry, before its rule has filled it in.
    pub fn new(id: Id) -> Self {
        Self {
            kind: EntryType::AwaitingOrder,
            id,
            version: 1,
            status: Status::AwaitingOrder,
            previous_status: None,
            reason: None,
            customer_id: None,
            has_items: false,
            lines: Vec::new(),
            shortages: Vec::new(),
            expires_at: None,
            metadata: None,
            payment_id: None,
            payment: None,
        }
    }
}
