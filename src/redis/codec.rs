//! The bytes that pass between Rust and the Lua, which reads and writes them with `struct`.
//!
//! Numbers are little-endian. A *text* ends in a zero byte, which neither ids nor JSON can contain, and is empty when
//! absent. A *blob* follows its length. The separator is safe because neither ids nor JSON can contain it.

use std::{io::Write, str::FromStr, time::Duration};

use crate::{
    domain::{
        Action, Amount, Cart, Change, ChangeEntry, Conflict, Decision, Effect, Entry, Event, Hash, Head, Id, Item,
        Level, Line, Lines, Opaque, Order, OrderEntry, Outcome, Payment, Quantity, Shortage, Source, Step, Timestamp,
    },
    ports::{Caller, JournalRecord},
};

const SEPARATOR: char = '\x1f';
/// In place of the level of an item that does not exist.
const ABSENT: [u8; 16] = [0x80; 16];

/// The arguments of one call: events, and what MySQL knows about them.
#[derive(Default)]
pub struct Batch {
    events: Writer,
    recalled: Writer,
    sources: Writer,
}

impl Batch {
    pub fn add_event(&mut self, event: &Event) {
        let out = &mut self.events;
        match &event.action {
            Action::Order(id, Step::Created { cart, hold, since }) => {
                let (lasts, millis) =
                    since.map_or(("for", hold.as_millis() as i64), |since| ("until", (since + *hold).0));
                out.text("created").subject("o", id).blob(|out| out.lines(&cart.lines));
                out.text(lasts).cart(Some(cart)).i64(millis)
            }
            Action::Order(id, Step::Paid(payment)) => out.text("paid").subject("o", id).u32(0).payment(payment).i64(0),
            Action::Order(id, Step::Cancelled { restock }) => {
                out.text("cancelled").subject("o", id).u32(0).text("").text("").i64((*restock).into())
            }
            Action::Order(id, Step::Timeout) => out.text("timeout").subject("o", id).u32(0).text("").text("").i64(0),
            Action::Order(id, Step::Expire(cutoff)) => {
                out.text("expire").subject("o", id).u32(0).text("").text("").i64(cutoff.0)
            }
            Action::Change(change) | Action::Create(change) => {
                let kind = if matches!(event.action, Action::Create(_)) { "create" } else { "change" };
                out.text(kind).subject("c", &change.id).blob(|out| out.request(change)).text("").text("").i64(0)
            }
        };
        self.sources.blob(|out| out.source(event.source.as_ref()));
    }

    /// `seq` is that of the order's latest entry.
    pub fn add_order(&mut self, id: &Id, order: &Order, seq: u64) {
        self.recalled.subject("o", id).blob(|out| {
            out.i64(seq as i64).text(order.status.into()).u32(order.version).blob(|out| out.lines(order.lines()));
            out.cart(order.cart.as_ref()).payment(&order.payment);
            // Laid out as an entry is, with nothing for its subject, previous status, reason and effect.
            out.raw([0; 5]).i64(order.expires_at.map_or(0, |deadline| deadline.0))
        });
    }

    pub fn add_change(&mut self, change: &Change) {
        self.recalled.subject("c", &change.id).blob(|out| out.i64(0).text("change").blob(|out| out.request(change)));
    }

    /// `None` says that the item does not exist.
    pub fn add_level(&mut self, item: &Item, level: Option<Level>) {
        self.recalled.item(item).blob(|out| match level {
            Some(level) => out.i64(level.on_hand).i64(level.reserved),
            None => out.raw(ABSENT),
        });
    }

    pub(super) fn arguments(&self) -> [&[u8]; 3] {
        [&self.events.0, &self.recalled.0, &self.sources.0]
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
    let (levels, events, source_bytes) = (input.u32()?, input.u32()?, input.u32()?);
    let items: Vec<Item> = (0..levels).map(|_| input.item()).collect::<Option<_>>()?;
    let levels_read = items.into_iter().map(|item| Some((item, input.level_or_absent()?))).collect::<Option<_>>()?;
    let (outcomes, mut sources) = (outcomes(input.take(events)?.0)?, input.take(source_bytes)?);

    let (mut entries, mut superseded) = (Vec::with_capacity(outcomes.len()), Vec::new());
    for outcome in outcomes {
        let source = sources.blob()?;
        if outcome != Outcome::Entry(()) {
            continue;
        }
        let seq = input.i64()? as u64;
        let decision = match input.text()? {
            "change" => Decision::Change(input.change_entry()?),
            status => {
                let decided = input.order_entry(status)?;
                superseded.extend(Some(input.i64()? as u64).filter(|seq| *seq > 0));
                Decision::Order(decided)
            }
        };
        entries.push(Entry { seq, hash, decided_at, decision, source: source.source() });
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

    fn subject(&mut self, prefix: &str, id: &Id) -> &mut Self {
        self.raw(prefix).text(id.as_str())
    }

    fn item(&mut self, item: &Item) -> &mut Self {
        self.raw("i").raw(item.sku.as_str()).raw([SEPARATOR as u8]).text(item.location.as_str())
    }

    fn lines(&mut self, lines: &[Line]) -> &mut Self {
        lines.iter().fold(self, |out, line| out.item(&line.item).u32(line.quantity.get() as u32))
    }

    /// Never empty for an order that has its items, which is how the Lua tells.
    fn cart(&mut self, cart: Option<&Cart>) -> &mut Self {
        let Some(cart) = cart else { return self.text("") };
        self.raw(cart.customer_id.as_ref().map_or("", Id::as_str)).raw([SEPARATOR as u8]).opaque(cart.metadata.as_ref())
    }

    fn payment(&mut self, payment: &Payment) -> &mut Self {
        self.text(payment.id.as_ref().map_or("", Id::as_str)).opaque(payment.details.as_ref())
    }

    fn opaque(&mut self, opaque: Option<&Opaque>) -> &mut Self {
        self.text(opaque.map_or("", |opaque| &opaque.0))
    }

    fn request(&mut self, change: &Change) -> &mut Self {
        let (sets, amount) = match change.amount {
            Amount::Set(on_hand) => (1, on_hand),
            Amount::Adjust(delta) => (0, delta),
        };
        self.item(&change.item).raw([sets]).i64(amount).i64(change.expected_on_hand.unwrap_or(-1))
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

    fn i8(&mut self) -> Option<i8> {
        self.array().map(i8::from_le_bytes)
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

    fn subject(&mut self) -> Option<Id> {
        self.text()?.get(1..)?.parse().ok()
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

    fn order_entry(&mut self, status: &str) -> Option<OrderEntry> {
        let opaque = |text: &str| (!text.is_empty()).then(|| Opaque(text.into()));
        let version = self.u32()?;
        let line = |input: &mut Self| Some(Line { item: input.item()?, quantity: Quantity::new(input.u32()?.into())? });
        let lines = Lines::sum(self.blob()?.all(line)?).ok()?;
        let cart = self.text()?.split_once(SEPARATOR).map(|(customer_id, metadata)| Cart {
            lines,
            customer_id: customer_id.parse().ok(),
            metadata: opaque(metadata),
        });
        let payment = Payment { id: self.text()?.parse().ok(), details: opaque(self.text()?) };

        let (id, previous_status, reason) = (self.subject()?, self.text()?.parse().ok(), self.text()?.parse().ok());
        let effect = Effect { reserved: self.i8()?, sold: self.i8()? };
        let expires_at = Some(self.i64()?).filter(|deadline| *deadline != 0).map(Timestamp);
        let order = Order { status: status.parse().ok()?, version, cart, payment, expires_at };
        let effect = if order.lines().is_empty() { Effect::default() } else { effect };
        let shortages = self.blob()?.all(|input| {
            Some(Shortage { line: order.lines().get(input.u32()? as usize)?.clone(), available: input.i64()? })
        })?;
        Some(OrderEntry { id, order, previous_status, reason, effect, shortages })
    }

    fn change_entry(&mut self) -> Option<ChangeEntry> {
        let mut request = self.blob()?;
        let item = request.item()?;
        let amount = if request.i8()? == 1 { Amount::Set } else { Amount::Adjust }(request.i64()?);
        let expected_on_hand = Some(request.i64()?).filter(|expected| *expected >= 0);
        Some(ChangeEntry {
            change: Change { id: self.subject()?, item, amount, expected_on_hand },
            refusal: self.text()?.parse().ok(),
            on_hand: self.i64()?,
            on_hand_delta: self.i64()?,
        })
    }
}
