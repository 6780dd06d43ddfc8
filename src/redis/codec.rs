//! The bytes that pass between Rust and the Lua, which reads and writes them with `struct`.
//!
//! Numbers are little-endian. A *text* ends in a zero byte, which neither ids nor JSON can contain, and is empty when
//! absent. A *blob* follows its length. The separator is safe because neither ids nor JSON can contain it.
//!
//! What the Lua does not decide on passes through it unread: an event's id and source, and the JSON in the *details*
//! of a cart or payment. A change to these bytes needs a new `STATE_FIELD` in `lua/journal.lua`.

use std::{io::Write, str::FromStr, time::Duration};

use crate::{
    domain::{
        Action, Amount, Change, ChangeEntry, ChangeRequest, Conflict, Decision, Entry, Event, Hash, Head, Id, Item,
        Level, Line, Opaque, Order, Outcome, Position, Source, Terms, Timestamp,
    },
    ports::{Caller, JournalRecord},
};

const SEPARATOR: char = '\x1f';
/// In place of the level of an item that does not exist.
const ABSENT: [u8; 16] = [0x80; 16];
const NO_TIME: i64 = i64::MIN;

/// The arguments of one call: events, and what MySQL knows about them.
#[derive(Default)]
pub struct Arguments {
    events: Writer,
    recalled: Writer,
    /// Each event's order or change id, and its source.
    unread: Writer,
}

impl Arguments {
    pub fn add_event(&mut self, event: &Event) {
        let out = &mut self.events;
        let id = match &event.action {
            Action::Order(id, step) => {
                let terms = step.terms();
                out.text(step.into()).field("o", id).blob(|out| out.lines(terms.lines)).terms(&terms);
                id
            }
            Action::Change(change) | Action::Create(change) => {
                let terms = Terms { number: matches!(event.action, Action::Create(_)).into(), ..Terms::default() };
                out.text("change").field("c", &change.id).blob(|out| out.request(change)).terms(&terms);
                &change.id
            }
        };
        self.unread.blob(|out| out.text(id.as_str()).source(event.source.as_ref()));
    }

    /// `seq` is that of the order's latest entry.
    pub fn add_order(&mut self, order: &Order, seq: u64) {
        self.recalled.field("o", &order.id).blob(|out| {
            out.i64(seq as i64).text(order.status.into()).u32(order.version).blob(|out| out.lines(&order.lines));
            out.blob(|out| out.positions(&order.lines)).i64(order.expires_at.map_or(0, |deadline| deadline.0));
            if order.has_items {
                out.details(order.customer_id.as_ref(), order.metadata.as_ref())
            } else {
                out.text("")
            }
            .details(order.payment_id.as_ref(), order.payment.as_ref())
        });
    }

    pub fn add_change(&mut self, change: &Change) {
        self.recalled.field("c", &change.id).blob(|out| out.i64(0).text("change").blob(|out| out.request(change)));
    }

    /// `None` says that the item does not exist.
    pub fn add_level(&mut self, item: &Item, level: Option<Level>) {
        self.recalled.item(item).blob(|out| match level {
            Some(level) => out.i64(level.on_hand).i64(level.reserved),
            None => out.raw(ABSENT),
        });
    }

    pub(super) fn bytes(&self) -> [&[u8]; 3] {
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

pub fn outcomes(letters: &[u8]) -> Option<Vec<Outcome>> {
    let outcome = |letter: &u8| match letter {
        b'e' => Some(Outcome::Entry(())),
        b'r' => Some(Outcome::Repeat),
        b'x' => Some(Outcome::Exists),
        b'i' => Some(Outcome::Conflict(Conflict::Items)),
        b'p' => Some(Outcome::Conflict(Conflict::Payment)),
        b'c' => Some(Outcome::Conflict(Conflict::Change)),
        _ => None,
    };
    letters.iter().map(outcome).collect()
}

pub fn item(field: &[u8]) -> Option<Item> {
    let (sku, location) = str::from_utf8(field).ok()?.strip_prefix('i')?.split_once(SEPARATOR)?;
    Some(Item { sku: sku.parse().ok()?, location: location.parse().ok()? })
}

pub fn level(bytes: &[u8]) -> Option<Level> {
    Reader(bytes).level()
}

/// `None` unless the bytes have the given hash and are whole.
pub fn record(hash: &[u8], bytes: &[u8]) -> Option<JournalRecord> {
    let hash: Hash = str::from_utf8(hash).ok()?.parse().ok()?;
    if sha1_smol::Sha1::from(bytes).digest().bytes()[..16] != hash.0.to_be_bytes() {
        return None;
    }
    let mut input = Reader(bytes);
    let epoch = input.i64()? as u64;
    let previous = Head { seq: input.i64()? as u64, hash: input.parsed()? };
    let decided_at = Timestamp(input.i64()?);
    let (levels, events, unread_bytes) = (input.u32()?, input.u32()?, input.u32()?);
    let items: Vec<Item> = (0..levels).map(|_| input.item()).collect::<Option<_>>()?;
    let levels_read = items.into_iter().map(|item| Some((item, input.level_or_absent()?))).collect::<Option<_>>()?;
    let (outcomes, mut unread) = (outcomes(input.take(events)?.0)?, input.take(unread_bytes)?);

    let (mut entries, mut superseded) = (Vec::with_capacity(outcomes.len()), Vec::new());
    for outcome in outcomes {
        let mut event = unread.blob()?;
        if outcome != Outcome::Entry(()) {
            continue;
        }
        let (id, seq) = (event.parsed()?, input.i64()? as u64);
        let decision = match input.text()? {
            "change" => Decision::Change(input.change_entry(id)?),
            status => {
                let order = input.order_entry(id, status)?;
                superseded.extend(Some(input.i64()? as u64).filter(|seq| *seq > 0));
                Decision::Order(order)
            }
        };
        entries.push(Entry { seq, hash, decided_at, decision, source: event.source() });
    }
    input.0.is_empty().then_some(JournalRecord { epoch, previous, levels_read, entries, superseded })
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

    fn item(&mut self, item: &Item) -> &mut Self {
        self.raw("i").raw(item.sku.as_str()).raw([SEPARATOR as u8]).text(item.location.as_str())
    }

    fn lines(&mut self, lines: &[Line]) -> &mut Self {
        lines.iter().fold(self, |out, line| out.item(&line.item).u32(line.quantity as u32))
    }

    fn positions(&mut self, lines: &[Line]) -> &mut Self {
        lines.iter().fold(self, |out, line| out.u32(line.position.held as u32).u32(line.position.sold as u32))
    }

    /// Never empty, which is how the Lua tells that an order has its items.
    fn details(&mut self, id: Option<&Id>, opaque: Option<&Opaque>) -> &mut Self {
        self.raw(id.map_or("", Id::as_str)).raw([SEPARATOR as u8]).text(opaque.map_or("", |opaque| &opaque.0))
    }

    fn terms(&mut self, terms: &Terms) -> &mut Self {
        self.details(terms.id, terms.details).i64(terms.number).i64(terms.time.map_or(NO_TIME, |time| time.0))
    }

    fn request(&mut self, change: &Change) -> &mut Self {
        let (sets, amount) = match change.request.amount {
            Amount::Set(on_hand) => (1, on_hand),
            Amount::Adjust(delta) => (0, delta),
        };
        self.item(&change.item).raw([sets]).i64(amount).i64(change.request.expected_on_hand.unwrap_or(-1))
    }

    fn source(&mut self, source: Option<&Source>) -> &mut Self {
        let Some(source) = source else { return self };
        self.text(&source.topic).u32(source.partition as u32).i64(source.offset);
        source.timestamp.iter().fold(self, |out, timestamp| out.i64(timestamp.0))
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn i64(&mut self) -> Option<i64> {
        self.array().map(i64::from_le_bytes)
    }

    fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn until_zero(&mut self) -> Option<&'a [u8]> {
        let bytes = std::ffi::CStr::from_bytes_until_nul(self.0).ok()?.to_bytes();
        self.0 = &self.0[bytes.len() + 1..];
        Some(bytes)
    }

    fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.until_zero()?).ok()
    }

    fn parsed<T: FromStr>(&mut self) -> Option<T> {
        self.text()?.parse().ok()
    }

    fn blob(&mut self) -> Option<Self> {
        let length = self.u32()?;
        self.take(length)
    }

    fn take(&mut self, length: u32) -> Option<Self> {
        self.0.split_off(..length as usize).map(Self)
    }

    /// Reads with `one` until the bytes end.
    fn all<T>(mut self, one: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        std::iter::from_fn(|| (!self.0.is_empty()).then(|| one(&mut self))).collect()
    }

    fn item(&mut self) -> Option<Item> {
        item(self.until_zero()?)
    }

    fn level(&mut self) -> Option<Level> {
        Some(Level { on_hand: self.i64()?, reserved: self.i64()? })
    }

    fn level_or_absent(&mut self) -> Option<Option<Level>> {
        self.array().map(|bytes| level(&bytes).filter(|_| bytes != ABSENT))
    }

    fn source(mut self) -> Option<Source> {
        let (topic, partition, offset) = (self.text()?.into(), self.u32()? as i32, self.i64()?);
        Some(Source { topic, partition, offset, timestamp: self.i64().map(Timestamp) })
    }

    /// The Lua gives no positions for an order that has nothing held or sold.
    fn position(&mut self) -> Position {
        Position { held: self.u32().unwrap_or(0).into(), sold: self.u32().unwrap_or(0).into() }
    }

    fn details(&mut self) -> Option<(Option<Id>, Option<Opaque>)> {
        let (id, json) = self.text()?.split_once(SEPARATOR)?;
        Some((id.parse().ok(), (!json.is_empty()).then(|| Opaque(json.into()))))
    }

    fn order_entry(&mut self, id: Id, status: &str) -> Option<Order> {
        let mut order = Order { version: self.u32()?, status: status.parse().ok()?, ..Order::new(id) };
        order.lines = self.blob()?.all(|input| Some(Line::new(input.item()?, input.u32()?.into())))?;
        let mut to = self.blob()?;
        order.expires_at = Some(self.i64()?).filter(|deadline| *deadline != 0).map(Timestamp);
        if let Some(cart) = self.details() {
            (order.has_items, (order.customer_id, order.metadata)) = (true, cart);
        }
        (order.payment_id, order.payment) = self.details().unwrap_or_default();

        (order.kind, order.reason, order.previous_status) = (self.parsed()?, self.parsed(), self.parsed());
        let mut from = self.blob()?;
        order.lines.iter_mut().for_each(|line| line.move_between(from.position(), to.position()));
        let shortage = |input: &mut Self| Some(order.lines.get(input.u32()? as usize)?.shortage(input.i64()?));
        order.shortages = self.blob()?.all(shortage)?;
        Some(order)
    }

    fn change_entry(&mut self, id: Id) -> Option<ChangeEntry> {
        let mut request = self.blob()?;
        let item = request.item()?;
        let amount = if request.array()? == [1] { Amount::Set } else { Amount::Adjust }(request.i64()?);
        let request =
            ChangeRequest { amount, expected_on_hand: Some(request.i64()?).filter(|expected| *expected >= 0) };
        let (change, kind, reason) = (Change { id, item, request }, self.parsed()?, self.parsed());
        Some(ChangeEntry { kind, change, reason, on_hand: self.i64()?, on_hand_delta: self.i64()? })
    }
}
