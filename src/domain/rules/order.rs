//! The order rules, a function for each step, as in `lua/rules.lua`. They change only the order's state; how its units
//! move follows from that.

use super::{Books, Conflict, Context, Outcome, limit};
use crate::domain::{
    Cart, Decision, EntryType, EventType, FactKind, HashSet, Id, ItemFacts, Line, Operation, Order, Payment, Reason,
    Shortage, Status, Status::*, Step, Sums, Timestamp, Unknown,
};

/// An entry's type, and the order's status after it.
type Ruling = (EntryType, Status);
/// A step that makes no entry is a conflict, or else a repeat.
type Ruled<T = Ruling> = Result<T, Option<Conflict>>;

const REPEAT: Ruled = Err(None);

const RESERVED: Ruling = (EntryType::Reserved, Reserved);
const ACCEPTED: Ruling = (EntryType::Accepted, Accepted);
const CONFIRMED: Ruling = (EntryType::Confirmed, Confirmed);
const REJECTED: Ruling = (EntryType::Rejected, Rejected);
const REFUND_DUE: Ruling = (EntryType::RefundDue, RefundDue);

/// An order's next entry, while a rule makes it. Until the end, it has the status from before.
struct Draft<'a> {
    books: &'a Books,
    before: &'a Order,
    order: Order,
}

pub fn decide(books: &Books, id: &Id, step: &Step, Context { now, tracks_shipping }: Context) -> Outcome<Decision> {
    let unborn = Order::new(id.clone());
    let before = books.orders.get(id).unwrap_or(&unborn);
    let mut draft = Draft { books, before, order: next_entry(before) };
    let ruled = match step {
        Step::Created { cart, hold, since } => draft.created(cart, since.unwrap_or(now) + *hold),
        Step::Amended { cart, revision, hold, restarts_hold } => {
            draft.amended(cart, *revision, (*restarts_hold || before.status != Reserved).then(|| now + *hold))
        }
        Step::Accepted => draft.accepted(),
        Step::Paid(payment) => draft.paid(payment),
        Step::Shipped(operation) => draft.fact(EventType::Shipped, operation, EntryType::Shipped),
        Step::Reduced(operation) => draft.fact(EventType::Reduced, operation, EntryType::Reduced),
        Step::Cancelled { restock, .. } => draft.cancelled(*restock),
        Step::Timeout { .. } if heeds_timeouts(before) => draft.expire(),
        Step::Expire(cutoff) if before.expires_at.is_some_and(|deadline| deadline < *cutoff) => draft.expire(),
        Step::Timeout { .. } | Step::Expire(_) => REPEAT,
    };
    let mut order = draft.order;
    (order.kind, order.status) = match ruled {
        Ok(ruling) => ruling,
        Err(conflict) => return conflict.map_or(Outcome::Repeat, Outcome::Conflict),
    };
    order.expires_at.take_if(|_| order.status != Reserved);
    order.upstream_reason = step.upstream_reason().cloned();
    if tracks_shipping && order.status.is_sold() && !before.status.is_sold() {
        order.memory.tracked_since = Some(now);
    }
    order.move_from(before);
    Outcome::Entry(Decision::Order(order))
}

/// The order's state, without what its last entry did.
fn next_entry(last: &Order) -> Order {
    let previous_status = (last.version > 0).then_some(last.status);
    let (version, (reason, shortages, limit, operation)) = (last.version + 1, Default::default());
    let mut next = Order { version, previous_status, reason, shortages, limit, operation, ..last.clone() };
    next.lines.retain(|line| line.quantity > 0);
    next
}

fn heeds_timeouts(order: &Order) -> bool {
    matches!(order.status, Noted | Reserved) && !order.memory.pay_later && !order.memory.retried
}

impl Draft<'_> {
    fn created(&mut self, cart: &Cart, deadline: Timestamp) -> Ruled {
        if self.order.has_items {
            let asked = cart.lines.iter().map(|line| (&line.item, line.quantity));
            let is_same = asked.eq(self.order.lines.iter().map(|line| (&line.item, line.quantity)));
            let is_repeat = is_same || self.order.memory.last_revision > 0;
            return if is_repeat { REPEAT } else { Err(Some(Conflict::Items)) };
        }
        self.take_cart(cart, 0, Some(deadline))?;
        Ok(self.place())
    }

    /// With no `deadline`, the hold keeps its own.
    fn amended(&mut self, cart: &Cart, revision: i64, deadline: Option<Timestamp>) -> Ruled {
        let Order { status, has_items, ref memory, .. } = *self.before;
        if revision <= memory.last_revision {
            return REPEAT;
        }
        self.take_cart(cart, revision, deadline)?;
        self.order.memory.retried |= has_items && matches!(status, Rejected | Expired);
        let ruling = match status {
            Reserved if cart.pay_later => self.change(ACCEPTED),
            Reserved | Accepted | Confirmed => self.change((EntryType::Amended, status)),
            _ => self.place(),
        };
        self.order.memory.last_revision = revision;
        Ok(ruling)
    }

    fn accepted(&mut self) -> Ruled {
        let was_marked = std::mem::replace(&mut self.order.memory.pay_later, true);
        match self.before.status {
            _ if was_marked => REPEAT,
            Reserved | Rejected | Expired if self.order.has_items => Ok(self.request(ACCEPTED, REJECTED)),
            status @ (Noted | Expired) => Ok((EntryType::Noted, status)),
            _ => REPEAT,
        }
    }

    fn paid(&mut self, payment: &Payment) -> Ruled {
        let order = &mut self.order;
        if matches!(order.status, AwaitingOrder | Confirmed | RefundDue) {
            let differs = payment.id.is_some() && order.payment_id.is_some() && payment.id != order.payment_id;
            return if differs { Err(Some(Conflict::Payment)) } else { REPEAT };
        }
        (order.payment_id, order.payment) =
            (payment.id.clone(), payment.details.clone().filter(|_| !order.memory.erased));
        if order.status == Released {
            order.reason = Some(Reason::Cancelled);
            return Ok(REFUND_DUE);
        }
        Ok(if order.has_items {
            self.request(CONFIRMED, REFUND_DUE)
        } else {
            (EntryType::AwaitingOrder, AwaitingOrder)
        })
    }

    fn fact(&mut self, event: EventType, operation: &Operation, entry: EntryType) -> Ruled {
        let (receipt, memory) = (operation.receipt(event), &mut self.order.memory);
        if memory.receipts.contains(&receipt) {
            return REPEAT;
        } else if memory.receipts.contains(&receipt[..Operation::RECEIPT_KEY_BYTES]) {
            return Err(Some(Conflict::Operation));
        } else if memory.receipts.len() >= Order::MAX_OPERATIONS * Operation::RECEIPT_BYTES {
            return Err(Some(Conflict::TooManyOperations));
        }
        memory.receipts += &receipt;
        memory.ships_all |= operation.items.is_none();
        let mut facts = operation.facts();
        // A refund for units that the order never got must not take another's.
        facts.iter_mut().filter(|_| memory.denied).for_each(|fact| fact.sums.0[FactKind::WrittenOff as usize] = 0);
        self.order.operation = Some(operation.clone().into());
        self.add_facts(facts).map(|()| (entry, self.before.status))
    }

    fn cancelled(&mut self, restock: bool) -> Ruled {
        let order = &mut self.order;
        (order.reason, order.memory.stays_sold) = (Some(Reason::Cancelled), order.status.is_sold() && !restock);
        match order.status {
            Released | RefundDue => REPEAT,
            AwaitingOrder | Confirmed => Ok(REFUND_DUE),
            Noted | Reserved | Rejected | Expired | Accepted => Ok((EntryType::Released, Released)),
        }
    }

    fn expire(&mut self) -> Ruled {
        (self.order.reason, self.order.memory.denied) = (Some(Reason::Timeout), true);
        Ok((EntryType::Expired, Expired))
    }

    /// Makes the cart the order's, except that no line falls below its floor.
    fn take_cart(&mut self, cart: &Cart, revision: i64, deadline: Option<Timestamp>) -> Ruled<()> {
        let order = &mut self.order;
        if !order.memory.erased {
            order.customer_id = order.customer_id.take().or_else(|| cart.customer_id.clone());
            order.metadata = order.metadata.take().or_else(|| cart.metadata.clone());
        }
        order.expires_at = deadline.or(order.expires_at);
        order.memory.pay_later |= cart.pay_later;
        if order.memory.stays_sold {
            return Ok(());
        }
        let (sums, _) = ItemFacts::spread(&order.memory.facts, &order.lines);
        let floors = order.lines.iter().zip(sums).map(|(line, sums)| (&line.item, sums.floor(line.quantity)));
        let mut lines = Vec::from_iter(floors.chain(cart.lines.iter().map(|line| (&line.item, line.quantity))));
        lines.sort_unstable_by_key(|&(item, units)| (item, -units));
        lines.dedup_by_key(|(item, _)| *item);
        let kept = lines.into_iter().filter(|(_, units)| *units > 0);
        order.lines = kept.map(|(item, units)| Line::new(item.clone(), units)).collect();
        Line::keep_limits(&mut order.lines, &self.before.lines);
        (order.has_items, order.revision) = (true, revision);
        self.add_facts(Vec::new())
    }

    /// Also ships all that is left, if that was asked for and the items are known.
    fn add_facts(&mut self, mut new: Vec<ItemFacts>) -> Ruled<()> {
        let Order { lines, memory, has_items, .. } = &mut self.order;
        if *has_items && std::mem::take(&mut memory.ships_all) {
            let (sums, _) = ItemFacts::spread(&memory.facts, lines);
            for (Line { item, quantity, .. }, Sums([shipped, _, cancelled, ..])) in lines.iter().zip(sums) {
                let (sku, location, rest) =
                    (item.sku.clone(), Some(item.location.clone()), quantity - shipped - cancelled);
                new.extend((rest > 0).then_some(ItemFacts { sku, location, sums: Sums([rest, 0, 0, 0, 0]) }));
            }
        }
        new.append(&mut memory.facts);
        memory.facts = ItemFacts::sum(new);
        let fits = memory.facts.is_empty() || is_within_limits(lines, &memory.facts);
        if fits { Ok(()) } else { Err(Some(Conflict::TooManyItems)) }
    }

    /// What a cart asks for, in an order that has no units.
    fn place(&mut self) -> Ruling {
        match self.before.status {
            AwaitingOrder => self.request(CONFIRMED, REFUND_DUE),
            status @ (Released | RefundDue) => (EntryType::Recorded, status),
            _ if self.order.memory.pay_later => self.request(ACCEPTED, REJECTED),
            Expired if !self.before.has_items => (EntryType::Recorded, Expired),
            _ => self.request(RESERVED, REJECTED),
        }
    }

    fn request(&mut self, granted: Ruling, refused: Ruling) -> Ruling {
        self.order.memory.denied = !self.is_granted(granted.1);
        if self.order.memory.denied { refused } else { granted }
    }

    /// A request that leaves the order as it was if it is refused.
    fn change(&mut self, granted: Ruling) -> Ruling {
        if self.is_granted(granted.1) {
            return granted;
        }
        let Order { reason, shortages, limit, .. } = std::mem::replace(&mut self.order, next_entry(self.before));
        (self.order.reason, self.order.shortages, self.order.limit) = (reason, shortages, limit);
        (EntryType::AmendmentRefused, self.before.status)
    }

    /// Whether stock, and then the limits, allow the order that status. If not, the entry says why.
    fn is_granted(&mut self, status: Status) -> bool {
        self.order.status = status;
        self.order.apply_facts();
        if self.is_covered()
            && let Err((reason, refusal)) = limit::bind(self.books, self.before, &mut self.order)
        {
            (self.order.reason, self.order.limit) = (Some(reason), Some(refusal.into()));
        }
        self.order.reason.is_none()
    }

    fn is_covered(&mut self) -> bool {
        let shortage = |line: &Line| {
            let (from, to) = (self.before.position_of(&line.item), self.order.position(line));
            let known = self.books.levels.get(&line.item);
            let (level, requested) = (known.copied().unwrap_or_default(), to.taken());
            let grows = requested > from.taken();
            let available = from.sold + if grows { from.held + level.available() } else { level.on_hand.max(0) };
            let is_short = line.open > 0 && available < if grows { requested } else { to.sold };
            let unknown = known.is_none().then_some(Unknown::Sku);
            is_short.then(|| Shortage { item: line.item.clone(), requested, available, unknown })
        };
        let shortages = Vec::from_iter(self.order.lines.iter().filter_map(shortage));
        let is_unknown = shortages.iter().any(|shortage| shortage.unknown.is_some());
        let reason = if is_unknown { Reason::UnknownSku } else { Reason::InsufficientStock };
        (self.order.reason, self.order.shortages) = ((!shortages.is_empty()).then_some(reason), shortages);
        self.order.shortages.is_empty()
    }
}

/// A fact with no location names no further item if its SKU is named with one.
fn is_within_limits(lines: &[Line], facts: &[ItemFacts]) -> bool {
    let located = facts.iter().filter_map(|fact| Some((&fact.sku, fact.location.as_ref()?.as_str())));
    let ordered = lines.iter().map(|Line { item, .. }| (&item.sku, item.location.as_str()));
    let mut named: HashSet<_> = located.chain(ordered).collect();
    let skus: HashSet<_> = named.iter().map(|(sku, _)| *sku).collect();
    named.extend(facts.iter().filter(|fact| !skus.contains(&fact.sku)).map(|fact| (&fact.sku, "")));
    let bytes: usize = named.iter().map(|(sku, location)| sku.as_str().len() + location.len()).sum();
    named.len() <= Order::MAX_ITEMS && bytes <= Order::MAX_ITEM_BYTES
}
