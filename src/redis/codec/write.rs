//! What the scripts are given.

use std::{fmt::Debug, time::Duration};

use rmp::{
    Marker,
    encode::{self, ByteBuf},
};

use super::{ADJUST, COUNT, NO_TIME, SEPARATOR, SET, flag};
use crate::{
    domain::{
        Action, Allowance, Amount, Cart, Change, Event, Head, Id, Item, ItemFacts, Level, Limit, LimitSet, Line,
        Opaque, Order, Source, Step, Timestamp,
    },
    ports::{Caller, Recalled},
};

/// The arguments of one call: events, and what MySQL knows about them.
#[derive(Default)]
pub struct Arguments {
    fields: Packer,
    terms: Packer,
    recalled: Packer,
    levels: Packer,
    /// `None` in a pool that has never had a limit.
    limits: Option<Packer>,
    uses: Packer,
    /// Each event's order or change id, its operation or reason as JSON, and its source.
    unread: Writer,
}

/// What an event says besides its kind and lines, in one shape for all. Its rule knows what the numbers mean.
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
        let (id, terms, json) = match &event.action {
            Action::Order(id, step) => {
                self.fields.field("o", id);
                self.terms.text(step.into()).string(|out| match step {
                    Step::Created { cart, .. } | Step::Amended { cart, .. } => out.lines(&cart.lines),
                    Step::Shipped(sent) | Step::Reduced(sent) => out.facts(&sent.facts()),
                    _ => out,
                });
                let json = match step {
                    Step::Shipped(sent) | Step::Reduced(sent) => Some(serde_json::to_string(sent)),
                    _ => step.upstream_reason().map(serde_json::to_string),
                };
                (id, Terms::of_step(step), json)
            }
            Action::Change(change) | Action::Create(change) => {
                self.fields.field("c", &change.id);
                self.terms.text("change").string(|out| out.request(change));
                (&change.id, Terms::of_change(change, matches!(event.action, Action::Create(_)), recalled), None)
            }
            Action::Limit(set) => {
                self.fields.field("c", &set.id);
                self.terms.text("limit").string(|out| out.limit_set(set));
                (&set.id, Terms::default(), None)
            }
        };
        self.terms.string(|out| match &terms.receipt {
            Some(receipt) => out.raw(receipt),
            None => out.details(terms.id, terms.json),
        });
        self.terms.string(|out| out.flags(&terms.flags)).number(terms.number).number(terms.serial).time(terms.time);
        let json = json.transpose().expect("text and numbers always serialise").unwrap_or_default();
        self.unread.blob(|out| out.text(id.as_str()).text(&json).source(event.source.as_ref()));
    }

    /// `seq` is that of the order's latest entry.
    pub fn add_order(&mut self, order: &Order, seq: u64) {
        let (memory, millis) = (&order.memory, |time: Option<Timestamp>| time.map_or(0, |time| time.0));
        self.recalled.field("o", &order.id).string(|out| {
            out.i64(seq as i64).text(order.status.into()).blob(|out| out.lines(order.cart()));
            out.u32(order.version).i64(millis(order.expires_at));
            if order.has_items {
                out.details(order.customer_id.as_ref(), order.metadata.as_ref());
            }
            out.end().details(order.payment_id.as_ref(), order.payment.as_ref()).end();
            out.flags(&[
                (flag::PAY_LATER, memory.pay_later),
                (flag::DENIED, memory.denied),
                (flag::RETRIED, memory.retried),
                (flag::STAYS_SOLD, memory.stays_sold),
                (flag::SHIPS_ALL, memory.ships_all),
                (flag::ERASED, memory.erased),
            ])
            .end();
            let is_bound = order.uses().next().is_some();
            if memory.last_revision == 0 && memory.tracked_since.is_none() && memory.receipts.is_empty() && !is_bound {
                return out.blob(|empty| empty);
            }
            out.blob(|out| {
                out.i64(order.revision).i64(memory.last_revision).i64(millis(memory.tracked_since));
                out.blob(|out| out.facts(&memory.facts)).text(&memory.receipts).blob(|out| out.bindings(&order.lines))
            })
        });
    }

    pub fn add_change(&mut self, change: &Change) {
        self.recalled.field("c", &change.id).string(|out| out.i64(0).text("change").blob(|out| out.request(change)));
    }

    pub fn add_limit_set(&mut self, set: &LimitSet) {
        self.recalled.field("c", &set.id).string(|out| out.i64(0).text("limit").blob(|out| out.limit_set(set)));
    }

    /// `None` says that the item has no limit.
    pub fn add_limits<'a>(&mut self, limits: impl Iterator<Item = (&'a Item, Option<&'a Limit>)>) {
        let packer = self.limits.get_or_insert_default();
        for (item, limit) in limits {
            packer.string(|out| out.item(&item.sku, Some(&item.location))).string(|out| match limit {
                Some(limit) => out.text(limit.name.as_str()).i64(limit.per_customer),
                None => out,
            });
        }
    }

    pub fn add_use(&mut self, Allowance { name, customer }: &Allowance, units: i64) {
        self.uses
            .string(|out| out.raw("u").raw(name.as_str()).raw([SEPARATOR as u8]).raw(customer.as_str()))
            .number(units);
    }

    /// `None` says that the item does not exist.
    pub fn add_level(&mut self, item: &Item, level: Option<Level>) {
        self.levels.string(|out| out.item(&item.sku, Some(&item.location))).string(|out| match level {
            Some(level) => out.i64(level.on_hand).i64(level.reserved).i64(level.unshipped).i64(0),
            None => out,
        });
    }

    pub fn into_bytes(self) -> [Vec<u8>; 7] {
        let limits = self.limits.map_or(vec![Marker::False.into()], |limits| limits.map());
        [
            self.fields.list(),
            self.terms.list(),
            self.recalled.map(),
            self.levels.map(),
            self.unread.0,
            limits,
            self.uses.map(),
        ]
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

/// A list or map for `cmsgpack`.
#[derive(Default)]
struct Packer {
    count: u32,
    values: ByteBuf,
    scratch: Writer,
}

impl Packer {
    fn add<T, E: Debug>(&mut self, write: impl FnOnce(&mut ByteBuf) -> Result<T, E>) -> &mut Self {
        write(&mut self.values).expect("a vector takes any write");
        self.count += 1;
        self
    }

    fn string(&mut self, fill: impl FnOnce(&mut Writer) -> &mut Writer) -> &mut Self {
        self.scratch.0.clear();
        let length = fill(&mut self.scratch).0.len() as u32;
        self.add(|out| encode::write_str_len(out, length));
        self.values.as_mut_vec().extend_from_slice(&self.scratch.0);
        self
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.add(|out| encode::write_str(out, text))
    }

    fn field(&mut self, prefix: &str, id: &Id) -> &mut Self {
        self.string(|out| out.raw(prefix).raw(id.as_str()))
    }

    fn number(&mut self, number: i64) -> &mut Self {
        self.add(|out| encode::write_sint(out, number))
    }

    fn time(&mut self, time: Option<Timestamp>) -> &mut Self {
        match time {
            Some(time) => self.number(time.0),
            None => self.add(|out| encode::write_bool(out, false)),
        }
    }

    fn list(&self) -> Vec<u8> {
        self.behind(Marker::Array32, self.count)
    }

    fn map(&self) -> Vec<u8> {
        self.behind(Marker::Map32, self.count / 2)
    }

    fn behind(&self, marker: Marker, length: u32) -> Vec<u8> {
        [&[marker.into()], &length.to_be_bytes()[..], self.values.as_slice()].concat()
    }
}

/// Fields for `struct`.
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
        self.raw(text).end()
    }

    /// Ends a text.
    fn end(&mut self) -> &mut Self {
        self.raw([0])
    }

    fn blob(&mut self, fill: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let start = self.u32(0).0.len();
        let length = (fill(self).0.len() - start) as u32;
        self.0[start - 4..start].copy_from_slice(&length.to_le_bytes());
        self
    }

    fn head(&mut self, head: Head) -> &mut Self {
        self.i64(head.seq as i64).text(&head.hash.to_string())
    }

    fn item(&mut self, sku: &Id, location: Option<&Id>) -> &mut Self {
        self.raw("i").raw(sku.as_str()).raw([SEPARATOR as u8]).raw(location.map_or("", Id::as_str))
    }

    fn located(&mut self, item: &Item) -> &mut Self {
        self.item(&item.sku, Some(&item.location)).end()
    }

    fn lines<'a>(&mut self, lines: impl IntoIterator<Item = &'a Line>) -> &mut Self {
        lines.into_iter().fold(self, |out, line| out.located(&line.item).u32(line.quantity as u32))
    }

    fn bindings(&mut self, lines: &[Line]) -> &mut Self {
        let bound = lines.iter().filter_map(|line| Some((&line.item, line.limit.as_ref()?)));
        bound.fold(self, |out, (item, name)| out.located(item).text(name.as_str()))
    }

    fn facts(&mut self, facts: &[ItemFacts]) -> &mut Self {
        facts.iter().fold(self, |out, fact| {
            fact.sums.0.into_iter().fold(out, Self::i64).item(&fact.sku, fact.location.as_ref()).end()
        })
    }

    fn flags(&mut self, flags: &[(u8, bool)]) -> &mut Self {
        self.0.extend(flags.iter().filter(|(_, is_true)| *is_true).map(|(letter, _)| letter));
        self
    }

    /// Never empty, which is how the Lua tells that an order has its items.
    fn details(&mut self, id: Option<&Id>, opaque: Option<&Opaque>) -> &mut Self {
        self.raw(id.map_or("", Id::as_str)).raw([SEPARATOR as u8]).raw(opaque.map_or("", |opaque| &opaque.0))
    }

    fn request(&mut self, change: &Change) -> &mut Self {
        let (kind, amount) = match change.request.amount {
            Amount::Adjust(delta) => (ADJUST, delta),
            Amount::Set(on_hand) => (SET, on_hand),
            Amount::Count { on_shelf, .. } => (COUNT, on_shelf),
        };
        let expected = change.request.expected_on_hand.unwrap_or(-1);
        let as_of = change.as_of().map_or(NO_TIME, |time| time.0);
        self.located(&change.item).raw([kind]).i64(amount).i64(expected).i64(as_of)
    }

    fn limit_set(&mut self, set: &LimitSet) -> &mut Self {
        self.raw(serde_json::to_vec(set).expect("text and numbers always serialise"))
    }

    fn source(&mut self, source: Option<&Source>) -> &mut Self {
        let Some(source) = source else { return self };
        self.text(&source.topic).u32(source.partition as u32).i64(source.offset);
        source.timestamp.iter().fold(self, |out, timestamp| out.i64(timestamp.0))
    }
}
