//! What the scripts return.

use std::str::FromStr;

use rmp::decode;

use super::{ADJUST, COUNT, NO_TIME, SEPARATOR, SET, flag};
use crate::{
    domain::{
        Allowance, Amount, Change, ChangeEntry, ChangeRequest, Conflict, Decision, Entry, EntryType, Hash, Head, Id,
        Item, ItemFacts, Level, LimitRefusal, Line, Memory, Opaque, Order, Outcome, Reason, Shortage, Source, Sums,
        Timestamp, Unknown,
    },
    ports::JournalRecord,
};

/// In place of an order's lines before an entry that left them alone.
const SAME_LINES: &[u8] = b"=";
/// The lengths of the lists that `journal.append` and `batch.close` make.
const RECORD_PARTS: usize = 5;
const BODY_PARTS: usize = 7;

pub fn outcomes(letters: &[u8]) -> Option<Vec<Outcome>> {
    let outcome = |letter: &u8| match letter {
        b'e' => Some(Outcome::Entry(())),
        b'r' => Some(Outcome::Repeat),
        b'x' => Some(Outcome::Exists),
        b'i' => Some(Outcome::Conflict(Conflict::Items)),
        b'p' => Some(Outcome::Conflict(Conflict::Payment)),
        b'c' => Some(Outcome::Conflict(Conflict::Change)),
        b'o' => Some(Outcome::Conflict(Conflict::Operation)),
        b'O' => Some(Outcome::Conflict(Conflict::TooManyOperations)),
        b'I' => Some(Outcome::Conflict(Conflict::TooManyItems)),
        _ => None,
    };
    letters.iter().map(outcome).collect()
}

pub fn item(field: &[u8]) -> Option<Item> {
    two_ids('i', field).map(|(sku, location)| Item { sku, location })
}

fn allowance(field: &[u8]) -> Option<Allowance> {
    two_ids('u', field).map(|(name, customer)| Allowance { name, customer })
}

fn two_ids(prefix: char, field: &[u8]) -> Option<(Id, Id)> {
    let (first, second) = str::from_utf8(field).ok()?.strip_prefix(prefix)?.split_once(SEPARATOR)?;
    Some((first.parse().ok()?, second.parse().ok()?))
}

pub fn level(bytes: &[u8]) -> Option<Level> {
    Reader(bytes).level()
}

/// The head that a journal record follows.
pub fn head_before(record: &[u8]) -> Option<Head> {
    Reader(record).start_of_record().map(|(_, head)| head)
}

/// `None` unless the bytes have the given hash and are whole.
pub fn record(hash: Hash, bytes: &[u8]) -> Option<JournalRecord> {
    if Hash::of([bytes]) != hash {
        return None;
    }
    let mut input = Reader(bytes);
    let (epoch, previous) = input.start_of_record()?;
    let decided_at = Timestamp(input.number()?);
    input.list_of(BODY_PARTS)?;
    let levels_read = input.pairs(item, |input| Some(input.string()?.level()))?;
    let uses_read = input.pairs(allowance, Reader::number)?;
    let (outcomes, mut unread) = (outcomes(input.string()?.0)?, input.string()?);
    input.list_of(outcomes.iter().filter(|outcome| **outcome == Outcome::Entry(())).count())?;

    let (mut entries, mut superseded) = (Vec::with_capacity(outcomes.len()), Vec::new());
    for outcome in outcomes {
        let mut event = unread.blob()?;
        if outcome != Outcome::Entry(()) {
            continue;
        }
        let mut entry = input.string()?;
        let (id, json, seq) = (event.parsed()?, event.text()?, entry.i64()? as u64);
        let decision = match entry.text()? {
            "change" => Decision::Change(entry.change_entry(id)?),
            "limit" => Decision::Limit(serde_json::from_slice(entry.blob()?.0).ok()?),
            status => {
                let (order, last_seq) = entry.order_entry(id, status, json)?;
                superseded.extend((last_seq > 0).then_some(last_seq));
                Decision::Order(order)
            }
        };
        entry.end()?;
        entries.push(Entry::new(Head { seq, hash }, decided_at, event.source(), decision));
    }
    input.end().and(Some(JournalRecord { epoch, previous, levels_read, uses_read, entries, superseded }))
}

struct Reader<'a>(&'a [u8]);

/// What `cmsgpack` wrote.
impl Reader<'_> {
    fn number(&mut self) -> Option<i64> {
        decode::read_int(&mut self.0).ok()
    }

    fn list_length(&mut self) -> Option<u32> {
        decode::read_array_len(&mut self.0).ok()
    }

    fn list_of(&mut self, length: usize) -> Option<()> {
        (self.list_length()? as usize == length).then_some(())
    }

    fn string(&mut self) -> Option<Self> {
        let length = decode::read_str_len(&mut self.0).ok()?;
        self.take(length)
    }

    fn start_of_record(&mut self) -> Option<(u64, Head)> {
        self.list_of(RECORD_PARTS)?;
        let (epoch, seq) = (self.number()? as u64, self.number()? as u64);
        Some((epoch, Head { seq, hash: str::from_utf8(self.string()?.0).ok()?.parse().ok()? }))
    }

    /// A list of fields, and then one of their values.
    fn pairs<K, V>(
        &mut self,
        key: fn(&[u8]) -> Option<K>,
        value: impl Fn(&mut Self) -> Option<V>,
    ) -> Option<Vec<(K, V)>> {
        let keys: Vec<K> = (0..self.list_length()?).map(|_| key(self.string()?.0)).collect::<Option<_>>()?;
        self.list_of(keys.len())?;
        keys.into_iter().map(|key| Some((key, value(self)?))).collect()
    }
}

/// What `struct` wrote.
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

    fn end(self) -> Option<()> {
        self.0.is_empty().then_some(())
    }

    /// Reads with `one`, each of which has an item, until the bytes end.
    fn all<T>(mut self, one: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        // Most lists are of one or two, and a commit holds thousands. A vector would make room for four.
        let mut all = Vec::with_capacity(self.0.iter().filter(|byte| **byte == SEPARATOR as u8).count());
        while !self.0.is_empty() {
            all.push(one(&mut self)?);
        }
        Some(all)
    }

    fn item(&mut self) -> Option<Item> {
        item(self.until_zero()?)
    }

    fn level(&mut self) -> Option<Level> {
        Some(Level { on_hand: self.i64()?, reserved: self.i64()?, unshipped: self.i64()? })
    }

    fn source(mut self) -> Option<Source> {
        let (topic, partition, offset) = (self.text()?.into(), self.u32()? as i32, self.i64()?);
        Some(Source { topic, partition, offset, timestamp: self.i64().map(Timestamp) })
    }

    fn details(&mut self) -> Option<(Option<Id>, Option<Opaque>)> {
        let (id, json) = self.text()?.split_once(SEPARATOR)?;
        Some((id.parse().ok(), (!json.is_empty()).then(|| Opaque(json.into()))))
    }

    fn time(&mut self, none: i64) -> Option<Option<Timestamp>> {
        self.i64().map(|millis| (millis != none).then_some(Timestamp(millis)))
    }

    fn lines(self) -> Option<Vec<Line>> {
        self.all(|input| Some(Line::new(input.item()?, input.u32()?.into())))
    }

    fn facts(&mut self) -> Option<Vec<ItemFacts>> {
        let fact = |input: &mut Self| {
            let sums = Sums([input.i64()?, input.i64()?, input.i64()?, input.i64()?, input.i64()?]);
            let (sku, location) = input.text()?.strip_prefix('i')?.split_once(SEPARATOR)?;
            Some(ItemFacts { sku: sku.parse().ok()?, location: location.parse().ok(), sums })
        };
        self.blob()?.all(fact).map(ItemFacts::sum)
    }

    /// Gives the sorted lines their limits.
    fn bind(&mut self, lines: &mut [Line]) -> Option<()> {
        let mut bindings = self.blob()?;
        while !bindings.0.is_empty() {
            let item = bindings.item()?;
            lines[lines.binary_search_by_key(&&item, |line| &line.item).ok()?].limit = Some(bindings.parsed()?);
        }
        Some(())
    }

    fn flags(&mut self) -> Option<Memory> {
        let letters = self.until_zero()?;
        Some(Memory {
            pay_later: letters.contains(&flag::PAY_LATER),
            denied: letters.contains(&flag::DENIED),
            retried: letters.contains(&flag::RETRIED),
            stays_sold: letters.contains(&flag::STAYS_SOLD),
            ships_all: letters.contains(&flag::SHIPS_ALL),
            erased: letters.contains(&flag::ERASED),
            ..Memory::default()
        })
    }

    fn shortage(&mut self) -> Option<Shortage> {
        let (item, requested, available) = (self.item()?, self.i64()?, self.i64()?);
        Some(Shortage { item, requested, available, unknown: (self.array()? == [0]).then_some(Unknown::Sku) })
    }

    /// The entry has the order's state, and enough of that before it to work out what moved. Also gives the `seq` of
    /// the order's previous entry, or 0.
    fn order_entry(&mut self, id: Id, status: &str, unread: &str) -> Option<(Order, u64)> {
        let mut order = Order { status: status.parse().ok()?, lines: self.blob()?.lines()?, ..Order::new(id.clone()) };
        (order.version, order.expires_at) = (self.u32()?, self.time(0)?);
        if let Some(cart) = self.details() {
            (order.has_items, (order.customer_id, order.metadata)) = (true, cart);
        }
        (order.payment_id, order.payment) = self.details().unwrap_or_default();
        order.memory = self.flags()?;
        if let mut life @ Self([_, ..]) = self.blob()? {
            let memory = &mut order.memory;
            (order.revision, memory.last_revision, memory.tracked_since) = (life.i64()?, life.i64()?, life.time(0)?);
            (memory.facts, memory.receipts) = (life.facts()?, life.text()?.into());
            life.bind(&mut order.lines)?;
        }

        (order.kind, order.reason) = (self.parsed()?, self.parsed());
        let mut refusal = self.blob()?;
        if let Some(Reason::CustomerLimit | Reason::CustomerRequired) = order.reason {
            let (name, per_customer, used) = (refusal.parsed()?, refusal.i64()?, refusal.i64()?);
            order.limit = Some(LimitRefusal { name, per_customer, used }.into());
        }
        order.shortages = refusal.all(Self::shortage)?;
        match order.kind {
            _ if unread.is_empty() => {}
            EntryType::Shipped | EntryType::Reduced => order.operation = serde_json::from_str(unread).ok()?,
            _ => order.upstream_reason = serde_json::from_str(unread).ok()?,
        }

        let (last_seq, mut before) = (self.i64()? as u64, Order { status: self.parsed()?, ..Order::new(id) });
        before.memory = Memory { tracked_since: order.memory.tracked_since, ..self.flags()? };
        let earlier = self.blob()?;
        let unbound = |line: &Line| Line::new(line.item.clone(), line.quantity);
        before.lines =
            if earlier.0 == SAME_LINES { order.lines.iter().map(unbound).collect() } else { earlier.lines()? };
        before.memory.facts = self.facts()?;
        self.bind(&mut before.lines)?;
        before.apply_facts();
        order.previous_status = (order.version > 1).then_some(before.status);
        order.move_from(&before);
        Some((order, last_seq))
    }

    fn change_entry(&mut self, id: Id) -> Option<ChangeEntry> {
        let mut request = self.blob()?;
        let (item, [kind], units, expected) = (request.item()?, request.array()?, request.i64()?, request.i64()?);
        let amount = match kind {
            ADJUST => Amount::Adjust(units),
            SET => Amount::Set(units),
            COUNT => Amount::Count { on_shelf: units, as_of: request.time(NO_TIME)? },
            _ => return None,
        };
        let request = ChangeRequest { amount, expected_on_hand: (expected >= 0).then_some(expected) };
        let (change, kind, reason) = (Change { id, item, request }, self.parsed()?, self.parsed());
        Some(ChangeEntry { kind, change, reason, on_hand: self.i64()?, on_hand_delta: self.i64()? })
    }
}
