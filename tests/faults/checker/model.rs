//! The contract's rules, one event at a time. It shares no code with the product.

use std::collections::HashMap;

use serde_json::Value;

use super::entry::Status::{self, AwaitingOrder, Confirmed, Expired, RefundDue, Rejected, Released, Reserved};
use super::entry::{Decision, Movement, Shortage};
use super::event::{Basket, Change, Created, Event, Item, Paid};

const MAX_ON_HAND: i64 = 10_i64.pow(15);

#[derive(Debug)]
pub enum Outcome {
    Entry(Box<Decision>),
    Repeat,
    Conflict,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Level {
    pub on_hand: i64,
    pub reserved: i64,
    pub sold: i64,
}

impl Level {
    pub fn available(self) -> i64 {
        (self.on_hand - self.reserved).max(0)
    }
}

#[derive(Default)]
pub struct Order {
    pub status: Option<Status>,
    pub version: i64,
    basket: Option<Basket>,
    customer_id: Option<String>,
    metadata: Option<Value>,
    payment_id: Option<String>,
    payment: Option<Value>,
}

/// A cell of the table of order rules that writes an entry.
#[derive(Clone, Copy)]
enum Step {
    Hold,
    Sell,
    Record(Status),
    Become(Status),
    PutBack,
}

#[derive(Default)]
pub struct Model {
    pub levels: HashMap<Item, Level>,
    pub orders: HashMap<String, Order>,
    changes: HashMap<String, Change>,
}

impl Model {
    pub fn apply(&mut self, event: &Event) -> Outcome {
        match event {
            Event::Created(created) => self.create(created),
            Event::Paid(paid) => self.pay(paid),
            Event::Cancelled(cancelled) => match &cancelled.reason {
                Some(reason) if reason.eq_ignore_ascii_case("timeout") => self.time_out(&cancelled.order_id),
                _ => self.cancel(&cancelled.order_id, cancelled.restock.unwrap_or(true)),
            },
            Event::Change(change) => self.change(change),
        }
    }

    pub fn time_out(&mut self, id: &str) -> Outcome {
        match self.order(id).status {
            None | Some(Reserved) => self.take(id, Step::Become(Expired)),
            _ => Outcome::Repeat,
        }
    }

    fn order(&mut self, id: &str) -> &mut Order {
        self.orders.entry(id.to_owned()).or_default()
    }

    fn create(&mut self, created: &Created) -> Outcome {
        let order = self.order(&created.order_id);
        match &order.basket {
            Some(basket) if *basket == created.basket() => return Outcome::Repeat,
            Some(_) => return Outcome::Conflict,
            None => order.basket = Some(created.basket()),
        }
        order.customer_id.clone_from(&created.customer_id);
        order.metadata.clone_from(&created.metadata);
        let step = match order.status {
            None => Step::Hold,
            Some(AwaitingOrder) => Step::Sell,
            Some(ended) => Step::Record(ended),
        };
        self.take(&created.order_id, step)
    }

    fn pay(&mut self, paid: &Paid) -> Outcome {
        let order = self.order(&paid.order_id);
        let step = match order.status {
            Some(AwaitingOrder | Confirmed | RefundDue) => {
                return match (&order.payment_id, &paid.payment_id) {
                    (Some(first), Some(second)) if first != second => Outcome::Conflict,
                    _ => Outcome::Repeat,
                };
            }
            Some(Released) => Step::Become(RefundDue),
            _ if order.basket.is_none() => Step::Become(AwaitingOrder),
            _ => Step::Sell,
        };
        order.payment_id.clone_from(&paid.payment_id);
        order.payment.clone_from(&paid.payment);
        self.take(&paid.order_id, step)
    }

    fn cancel(&mut self, id: &str, restock: bool) -> Outcome {
        match self.order(id).status {
            Some(Released | RefundDue) => Outcome::Repeat,
            Some(Confirmed) if restock => self.take(id, Step::PutBack),
            Some(Confirmed | AwaitingOrder) => self.take(id, Step::Become(RefundDue)),
            None | Some(Reserved | Rejected | Expired) => self.take(id, Step::Become(Released)),
        }
    }

    fn take(&mut self, id: &str, step: Step) -> Outcome {
        let order = self.orders.get_mut(id).expect("the caller looked the order up");
        let held = order.status == Some(Reserved);
        let lines = || order.basket.iter().flatten();

        let mut shortages = Vec::new();
        if matches!(step, Step::Hold | Step::Sell) {
            for (item, &requested) in lines() {
                let level = self.levels.get(item).copied().unwrap_or_default();
                let available = if held { level.on_hand } else { level.available() };
                if available < requested {
                    shortages.push(Shortage { item: item.clone(), requested, available });
                }
            }
        }
        let (status, sold) = match (step, shortages.is_empty()) {
            (Step::Hold, true) => (Reserved, 0),
            (Step::Hold, false) => (Rejected, 0),
            (Step::Sell, true) => (Confirmed, 1),
            (Step::Sell, false) => (RefundDue, 0),
            (Step::PutBack, _) => (RefundDue, -1),
            (Step::Record(status) | Step::Become(status), _) => (status, 0),
        };
        let reserved = i64::from(status == Reserved) - i64::from(held);
        let name = if matches!(step, Step::Record(_)) { "recorded" } else { status.name() };
        let reason = match name {
            _ if shortages.iter().any(|line| !self.levels.contains_key(&line.item)) => Some("unknown_sku"),
            _ if !shortages.is_empty() => Some("insufficient_stock"),
            "released" | "refund_due" => Some("cancelled"),
            "expired" => Some("timeout"),
            _ => None,
        };

        let mut items = Vec::new();
        for (item, &quantity) in lines() {
            let (reserved_delta, sold_delta) = (reserved * quantity, sold * quantity);
            if let Some(level) = self.levels.get_mut(item) {
                level.on_hand -= sold_delta;
                level.reserved += reserved_delta;
                level.sold += sold_delta;
            }
            items.push(Movement { item: item.clone(), quantity, reserved_delta, sold_delta });
        }
        order.version += 1;
        Outcome::Entry(Box::new(Decision {
            kind: format!("stock.{name}"),
            reason: reason.map(str::to_owned),
            order_id: Some(id.to_owned()),
            version: Some(order.version),
            status: Some(status),
            previous_status: order.status.replace(status),
            customer_id: order.customer_id.clone(),
            items,
            shortages,
            metadata: order.metadata.clone(),
            payment_id: order.payment_id.clone(),
            payment: order.payment.clone(),
            ..Decision::default()
        }))
    }

    pub fn change(&mut self, change: &Change) -> Outcome {
        if let Some(first) = self.changes.get(&change.id) {
            return if first == change { Outcome::Repeat } else { Outcome::Conflict };
        }
        self.changes.insert(change.id.clone(), change.clone());

        let request = &change.request;
        let before = self.levels.get(&change.item).map_or(0, |level| level.on_hand);
        let wanted = request.on_hand.unwrap_or(before + request.delta.unwrap_or(0));
        let refusal = if request.expected_on_hand.is_some_and(|expected| expected != before) {
            Some("stale")
        } else if !(0..=MAX_ON_HAND).contains(&wanted) {
            Some("out_of_range")
        } else {
            self.levels.entry(change.item.clone()).or_default().on_hand = wanted;
            None
        };
        let (kind, after) =
            if refusal.is_some() { ("stock.change_refused", before) } else { ("stock.changed", wanted) };
        Outcome::Entry(Box::new(Decision {
            kind: kind.to_owned(),
            reason: refusal.map(str::to_owned),
            change_id: Some(change.id.clone()),
            sku: Some(change.item.sku.clone()),
            location: Some(change.item.location.clone()),
            request: Some(request.clone()),
            on_hand: Some(after),
            on_hand_delta: Some(after - before),
            ..Decision::default()
        }))
    }
}
