use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::{Id, Line, Lines, Opaque, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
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

/// What `order.created` said.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cart {
    pub lines: Lines,
    pub customer_id: Option<Id>,
    pub metadata: Option<Opaque>,
}

/// What `order.paid` said. Whether an order is paid shows in its status.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Payment {
    pub id: Option<Id>,
    pub details: Option<Opaque>,
}

/// An order as its latest entry left it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Order {
    pub status: Status,
    pub version: u32,
    /// `None` is "no items yet": `order.created` has not arrived.
    pub cart: Option<Cart>,
    pub payment: Payment,
    /// The hold's deadline, while the order is reserved.
    pub expires_at: Option<Timestamp>,
}

impl Order {
    pub fn lines(&self) -> &[Line] {
        self.cart.as_ref().map_or(&[], |cart| &cart.lines)
    }
}
