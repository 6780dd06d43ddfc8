//! What the scripts are given.

use std::{io::Write, time::Duration};

use super::{ABSENT, ADJUST, COUNT, NO_TIME, SEPARATOR, SET, flag};
use crate::{
    domain::{
        Action, Amount, Cart, Change, Event, Head, Id, Item, ItemFacts, Level, Line, Opaque, Order, Source, Step,
        Timestamp,
    },
    ports::{Caller, Recalled},
};

/// The arguments of one call: events, and what MySQL knows about them.
#[derive(Default)]
pub struct Arguments {
    events: Writer,
    recalled: Writer,
    /// Each event's order or change id, its operation or reason as JSON, and its source.
    unread: Writer,
}

/// What an event says besides its lines, in one shape for all. Its rule knows what the numbers mean.
#[derive(Default)]
struct Terms<'a> {
    /// The two parts of its details.
    id: Option<&'a Id>,
    json: Option<&'a Opaque>,
    /// In place of those.
    receipt: Option<String>,
    flags: [(u8, bool); 2],
    number: i64,
    serial: i64,
    time: Option<Timestamp>,
}

impl<'a> Terms<'a> {
    fn of_step(step: &'a Step) -> Self {
        let of_cart = |cart: &'a Cart, hold: &Duration, restarts_hold| Self {
            id: cart.customer_id.as_ref(),
            json: cart.metadata.as_ref(),
            flags: [(flag::PAY_LATER, cart.pay_later), (flag::RESTARTS_HOLD, restarts_hold)],
            number: hold.as_millis() as i64,
            ..Self::default()
        };
        let flagged = |letter, is_true| Self { flags: [(letter, is_true), (0, false)], ..Self::default() };
        match step {
            Step::Created { cart, hold, since } => Self { time: *since, ..of_cart(cart, hold, false) },
            Step::Amended { cart, revision, hold, restarts_hold } => {
                Self { serial: *revision, ..of_cart(cart, hold, *restarts_hold) }
            }
            Step::Paid(payment) => Self { id: payment.id.as_ref(), json: payment.details.as_ref(), ..Self::default() },
            Step::Shipped(sent) | Step::Reduced(sent) => {
                Self { receipt: Some(sent.receipt(step.kind())), ..flagged(flag::SHIPS_ALL, sent.items.is_none()) }
            }
            Step::Cancelled { restock, .. } => flagged(flag::RESTOCK, *restock),
            Step::Expire(cutoff) => Self { time: Some(*cutoff), ..Self::default() },
            Step::Accepted | Step::Timeout { .. } => Self::default(),
        }
    }

    fn of_change(change: &Change, is_only_new: bool, recalled: Option<&Recalled>) -> Self {
        let since = recalled.map(|recalled| recalled.books.shelf_since(change)).unwrap_or_default();
        Self {
            flags: [(flag::ONLY_NEW, is_only_new), (flag::IS_RESET, since.is_reset)],
            number: since.units,
            serial: recalled.map_or(0, |recalled| recalled.shelves_at as i64),
            time: change.as_of(),
            ..Self::default()
        }
    }
}

impl Arguments {
    pub fn add_event(&mut self, event: &Event, recalled: Option<&Recalled>) {
        let out = &mut self.events;
        let (id, json) = match &event.action {
            Action::Order(id, step) => {
                out.text(step.into()).field("o", id).blob(|out| match step {
                    Step::Created { cart, .. } | Step::Amended { cart, .. } => out.lines(&cart.lines),
                    Step::Shipped(sent) | Step::Reduced(sent) => out.facts(&sent.facts()),
                    _ => out,
                });
                out.blob(|out| out.terms(Terms::of_step(step)));
                match step {
                    Step::Shipped(sent) | Step::Reduced(sent) => (id, Some(serde_json::to_string(sent))),
                    _ => (id, step.upstream_reason().map(serde_json::to_string)),
                }
            }
            Action::Change(change) | Action::Create(change) => {
                let terms = Terms::of_change(change, matches!(event.action, Action::Create(_)), recalled);
                out.text("change").field("c", &change.id).blob(|out| out.request(change)).blob(|out| out.terms(terms));
                (&change.id, None)
            }
        };
        let json = json.transpose().expect("text and numbers always serialise").unwrap_or_default();
        self.unread.blob(|out| out.text(id.as_str()).text(&json).source(event.source.as_ref()));
    }

    /// `seq` is that of the order's latest entry.
    pub fn add_order(&mut self, order: &Order, seq: u64) {
        let (memory, millis) = (&order.memory, |time: Option<Timestamp>| time.map_or(0, |time| time.0));
        self.recalled.field("o", &order.id).blob(|out| {
            out.i64(seq as i64).text(order.status.into()).blob(|out| out.lines(order.cart()));
            out.u32(order.version).i64(millis(order.expires_at));
            if order.has_items {
                out.details(order.customer_id.as_ref(), order.metadata.as_ref())
            } else {
                out.text("")
            }
            .details(order.payment_id.as_ref(), order.payment.as_ref())
            .flags(&[
                (flag::PAY_LATER, memory.pay_later),
                (flag::DENIED, memory.denied),
                (flag::RETRIED, memory.retried),
                (flag::STAYS_SOLD, memory.stays_sold),
                (flag::SHIPS_ALL, memory.ships_all),
            ]);
            if memory.last_revision == 0 && memory.tracked_since.is_none() && memory.receipts.is_empty() {
                return out.blob(|empty| empty);
            }
            out.blob(|out| {
                out.i64(order.revision).i64(memory.last_revision).i64(millis(memory.tracked_since));
                out.blob(|out| out.facts(&memory.facts)).text(&memory.receipts)
            })
        });
    }

    pub fn add_change(&mut self, change: &Change) {
        self.recalled.field("c", &change.id).blob(|out| out.i64(0).text("change").blob(|out| out.request(change)));
    }

    /// `None` says that the item does not exist.
    pub fn add_level(&mut self, item: &Item, level: Option<Level>) {
        self.recalled.located(item).blob(|out| match level {
            Some(level) => out.i64(level.on_hand).i64(level.reserved).i64(level.unshipped).i64(0),
            None => out.raw(ABSENT),
        });
    }

    pub fn bytes(&self) -> [&[u8]; 3] {
        [&self.events.0, &self.recalled.0, &self.unread.0]
    }
}

pub fn caller(caller: Caller, after: Option<Head>, idle_expiry: Duration) -> Vec<u8> {
    let mut out = Writer::default();
    out.i64(caller.epoch as i64).head(caller.head);
    match after {
        Some(after) => out.head(after),
        None => out.i64(-1).text(""),
    }
    .i64(idle_expiry.as_millis() as i64);
    out.0
}

#[derive(Default)]
struct Writer(Vec<u8>);

impl Writer {
    fn raw(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.0.extend_from_slice(bytes.as_ref());
        self
    }

    fn i64(&mut self, number: i64) -> &mut Self {
        self.raw(number.to_le_bytes())
    }

    fn u32(&mut self, number: u32) -> &mut Self {
        self.raw(number.to_le_bytes())
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.raw(text).raw([0])
    }

    fn blob(&mut self, fill: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let start = self.u32(0).0.len();
        let length = (fill(self).0.len() - start) as u32;
        self.0[start - 4..start].copy_from_slice(&length.to_le_bytes());
        self
    }

    fn head(&mut self, head: Head) -> &mut Self {
        write!(self.i64(head.seq as i64).0, "{}\0", head.hash).expect("a vector takes any write");
        self
    }

    fn field(&mut self, prefix: &str, id: &Id) -> &mut Self {
        self.raw(prefix).text(id.as_str())
    }

    fn item(&mut self, sku: &Id, location: Option<&Id>) -> &mut Self {
        self.raw("i").raw(sku.as_str()).raw([SEPARATOR as u8]).text(location.map_or("", Id::as_str))
    }

    fn located(&mut self, item: &Item) -> &mut Self {
        self.item(&item.sku, Some(&item.location))
    }

    fn lines<'a>(&mut self, lines: impl IntoIterator<Item = &'a Line>) -> &mut Self {
        lines.into_iter().fold(self, |out, line| out.located(&line.item).u32(line.quantity as u32))
    }

    fn facts(&mut self, facts: &[ItemFacts]) -> &mut Self {
        facts.iter().fold(self, |out, fact| {
            fact.sums.0.into_iter().fold(out, Self::i64).item(&fact.sku, fact.location.as_ref())
        })
    }

    fn flags(&mut self, flags: &[(u8, bool)]) -> &mut Self {
        self.0.extend(flags.iter().filter(|(_, is_true)| *is_true).map(|(letter, _)| letter));
        self.text("")
    }

    /// Never empty, which is how the Lua tells that an order has its items.
    fn details(&mut self, id: Option<&Id>, opaque: Option<&Opaque>) -> &mut Self {
        self.raw(id.map_or("", Id::as_str)).raw([SEPARATOR as u8]).text(opaque.map_or("", |opaque| &opaque.0))
    }

    fn terms(&mut self, terms: Terms) -> &mut Self {
        match &terms.receipt {
            Some(receipt) => self.text(receipt),
            None => self.details(terms.id, terms.json),
        };
        self.flags(&terms.flags).i64(terms.number).i64(terms.serial).time(terms.time)
    }

    fn time(&mut self, time: Option<Timestamp>) -> &mut Self {
        self.i64(time.map_or(NO_TIME, |time| time.0))
    }

    fn request(&mut self, change: &Change) -> &mut Self {
        let (kind, amount) = match change.request.amount {
            Amount::Adjust(delta) => (ADJUST, delta),
            Amount::Set(on_hand) => (SET, on_hand),
            Amount::Count { on_shelf, .. } => (COUNT, on_shelf),
        };
        let expected = change.request.expected_on_hand.unwrap_or(-1);
        self.located(&change.item).raw([kind]).i64(amount).i64(expected).time(change.as_of())
    }

    fn source(&mut self, source: Option<&Source>) -> &mut Self {
        let Some(source) = source else { return self };
        self.text(&source.topic).u32(source.partition as u32).i64(source.offset);
        source.timestamp.iter().fold(self, |out, timestamp| out.i64(timestamp.0))
    }
}
