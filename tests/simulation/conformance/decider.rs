//! The decider's port, and the Lua against the Rust rules.

use fastrand::Rng;

use super::events::{change, event};
use crate::{
    domain::{
        Action, Books, Cart, Context, Decision, Entry, Event, Hash, HashMap, HashSet, Head, Id, Item, Line, Memory,
        Operation, OperationLine, Order, Outcome, ShelfMove, Step, Timestamp,
    },
    output::{read_result, result},
    ports::{Caller, Decider, Ports, Recalled, Refusal, Reply, Request},
    settings::Settings,
};

/// Has the Lua and the Rust rules decide the same events, and compares all that they do.
struct Pair<'a> {
    decider: &'a dyn Decider,
    caller: Caller,
    tracks_shipping: bool,
    books: Books,
    seqs: HashMap<Id, u64>,
    ledger: Vec<Entry>,
}

impl<'a> Pair<'a> {
    fn new(decider: &'a dyn Decider) -> Self {
        let (caller, (tracks_shipping, books, seqs, ledger)) =
            (Caller { epoch: 1, head: Head { seq: 0, hash: Hash(1) } }, Default::default());
        Self { decider, caller, tracks_shipping, books, seqs, ledger }
    }

    /// Gives the type of each event's entry, or else its outcome.
    async fn decide(&mut self, events: &[Event]) -> Vec<String> {
        let (events, mut words) = (Vec::from_iter(events), Vec::new());
        while words.len() < events.len() {
            words.extend(self.decide_some(&events[words.len()..]).await);
        }
        words
    }

    async fn decide_some(&mut self, events: &[&Event]) -> Vec<String> {
        let (head, outcomes) = self.ask_lua(events).await;
        // The caller's own copy is given only once.
        let own = self.decider.journal(self.caller).await.unwrap().records.pop();
        let record = self.decider.journal(self.caller).await.unwrap().records.pop();
        assert_eq!(own, record, "the record in the reply, and that in Redis");
        for (item, level) in record.iter().flat_map(|record| &record.levels_read) {
            assert_eq!(level.as_ref(), self.books.levels.get(item), "the level of {item}");
        }
        for (allowance, used) in record.iter().flat_map(|record| &record.uses_read) {
            assert_eq!(*used, self.books.used(allowance), "{allowance:?}");
        }
        let (entries, superseded) = record.map(|record| (record.entries, record.superseded)).unwrap_or_default();
        let replaced = entries.iter().filter_map(|it| self.seqs.insert(it.decision.order()?.id.clone(), it.seq));
        assert_eq!(superseded, Vec::from_iter(replaced));
        let now = entries.first().map_or(Timestamp(0), |entry| entry.decided_at);

        let (mut entries, mut words) = (entries.into_iter(), Vec::new());
        for (event, outcome) in events.iter().zip(outcomes) {
            let (want, decision) =
                self.books.decide(event, Context { now, tracks_shipping: self.tracks_shipping }).split();
            assert_eq!(outcome, want, "{event:?}");
            words.push(decision.as_ref().map_or(format!("{want:?}"), |decision| decision.kind().to_string()));
            if let Some(decision) = decision {
                let entry = entries.next().unwrap();
                assert_eq!((entry.seq, &entry.source), (self.caller.head.seq + 1, &event.source));
                assert_eq!(entry.decision, decision, "{event:?}");
                let published = serde_json::to_vec(&result("shop", &entry)).unwrap();
                assert_eq!(read_result("shop", &published).as_ref(), Some(&entry), "a result holds its whole entry");
                self.caller.head = entry.head();
                self.ledger.push(entry);
            }
        }
        assert_eq!((entries.next(), head), (None, self.caller.head));
        words
    }

    /// Leaves the books as a recall finds them after an erasure of every customer.
    fn erase(&mut self) {
        for order in std::mem::take(&mut self.books.orders).into_values() {
            let memory = Memory { erased: true, ..order.memory.clone() };
            let erased = Order { customer_id: None, metadata: None, payment: None, memory, ..order.clone() };
            self.books.remember(Decision::Order(if order.customer_id.is_some() { erased } else { order }));
        }
        self.books.uses.clear();
        self.caller.epoch += 1;
    }

    /// Gives Redis all that the books know about the events.
    async fn ask_lua(&mut self, events: &[&Event]) -> (Head, Vec<Outcome>) {
        for (counted, as_of) in self.books.dated_counts(events) {
            let moves = self.ledger.iter().flat_map(Entry::shelf_moves);
            let mut since = ShelfMove::default();
            moves.filter(|(item, time, _)| *item == counted && *time > as_of).for_each(|(.., moved)| since += moved);
            self.books.shelves.insert((counted.clone(), as_of), since);
        }
        let (books, seqs) = (self.books.clone(), self.seqs.clone());
        let levels = books.items_of(events).into_iter().map(|item| (item.clone(), books.levels.get(item).copied()));
        let (levels, tracks_shipping) = (levels.collect(), self.tracks_shipping);
        let has_limits = !books.limit_sets.is_empty();
        let recalled = Recalled { books, seqs, shelves_at: self.caller.head.seq, has_limits, events: 0 };
        let request = Request { after: None, events, recalled: Some(&recalled), levels, tracks_shipping };
        let Reply::Done(decided) = self.decider.decide(self.caller, &request).await.unwrap() else { panic!("refused") };
        decided
    }
}

pub async fn the_lua_decides_as_the_rust_rules_do(Ports { decider, .. }: Ports, _: &Settings) {
    let (mut seen, now) = (HashSet::default(), decider.peek().await.unwrap().0);
    for seed in 0..40 {
        println!("seed {seed}");
        let (random, mut pair) = (&mut Rng::with_seed(seed), Pair::new(&*decider));
        for round in 0..12 {
            if round == seed {
                pair.erase();
            }
            // After a new epoch the Lua works from what is recalled, and otherwise from its own copies.
            pair.caller.epoch += u64::from(random.u8(..3) == 0);
            pair.tracks_shipping = random.u8(..4) > 0;
            seen.extend(pair.decide(&Vec::from_iter((0..random.usize(1..60)).map(|_| event(random, now)))).await);
        }
        let orders = pair.ledger.iter().filter_map(|entry| entry.decision.order());
        seen.extend(
            orders.clone().filter(|order| order.limit.is_some()).map(|it| format!("{} {:?}", it.kind, it.reason)),
        );
        seen.extend(orders.filter(|order| order.limit_deltas.len() > 1).map(|_| "two uses".into()));
        decider.discard().await.unwrap();
    }
    let all =
        "17 types of entry, 6 other outcomes, 3 types refused for 2 reasons of a limit, and two uses moved at once";
    assert_eq!(seen.len(), 30, "{all}: {seen:?}");
}

pub async fn an_order_is_taken_up_to_each_limit_and_no_further(Ports { decider, .. }: Ports, _: &Settings) {
    let id = |text: String| text.parse::<Id>().unwrap();
    let sku = |number: usize, width: usize| id(format!("{number:0width$}"));
    let event = |order: &str, step| Event::from(Action::Order(id(order.into()), step));
    let cart = |skus: Vec<Id>| {
        let lines = skus.into_iter().map(|sku| Line::new(Item { sku, location: id("x".into()) }, 1));
        Cart { lines: lines.collect(), ..Cart::default() }
    };
    let amended = |skus, revision| Step::Amended {
        cart: cart(skus),
        revision,
        hold: std::time::Duration::from_secs(1),
        restarts_hold: false,
    };
    let shipped = |number: usize, sku: Id, location: Option<&str>| {
        let line = OperationLine { sku, location: location.map(|name| id(name.into())), quantity: 1, reduction: None };
        Step::Shipped(Operation { id: Some(id(number.to_string())), items: Some(vec![line]) })
    };
    let skus = |count, width| Vec::from_iter((0..count).map(|number| sku(number, width)));
    let (taken, too_many) = ("stock.shipped", "Conflict(TooManyItems)");
    let mut pair = Pair::new(&*decider);
    for (order, step, want) in [
        ("items", amended(skus(1999, 4), 1), "stock.rejected"),
        ("items", shipped(1, sku(1999, 4), None), taken),
        ("items", shipped(2, sku(0, 4), None), taken),
        ("items", shipped(3, sku(1, 4), Some("x")), taken),
        ("items", shipped(4, sku(1, 4), Some("y")), too_many),
        ("items", shipped(4, sku(2000, 4), None), too_many),
        ("items", amended(skus(2000, 4), 2), "stock.rejected"),
        ("items", amended(skus(1998, 5), 3), too_many),
        ("items", amended(skus(1997, 5), 3), "stock.rejected"),
        ("bytes", amended(skus(1023, 127), 1), "stock.rejected"),
        ("bytes", shipped(1, sku(5000, 128), Some("x")), too_many),
        ("bytes", shipped(1, sku(5000, 128), None), taken),
    ] {
        assert_eq!(pair.decide(&[event(order, step)]).await, [want], "{order}, entry {}", pair.ledger.len());
    }

    let parcel = |number| event("parcels", shipped(number, sku(0, 1), None));
    for hundred in Vec::from_iter((0..1000).map(parcel)).chunks(100) {
        assert_eq!(pair.decide(hundred).await, [taken; 100]);
    }
    assert_eq!(pair.decide(&[parcel(1000), parcel(0)]).await, ["Conflict(TooManyOperations)", "Repeat"]);
    decider.discard().await.unwrap();
}

pub async fn the_script_refuses_what_could_be_wrong(Ports { decider, .. }: Ports, _: &Settings) {
    let start = Head { seq: 0, hash: Hash(1) };
    let timeout = Event::from(Action::Order("A1".parse().unwrap(), Step::Timeout { reason: "timeout".into() }));
    let decide = async |epoch, head, after, event: &Event| {
        decider
            .decide(Caller { epoch, head }, &Request { after, events: &[event], ..Request::default() })
            .await
            .unwrap()
    };
    let Reply::Done((first, _)) = decide(2, start, None, &timeout).await else { panic!("refused") };
    let other = Head { hash: Hash(2), ..first };

    assert!(matches!(decide(1, start, None, &timeout).await, Reply::Refused(Refusal::Stale(_))));
    assert!(matches!(decide(2, other, None, &timeout).await, Reply::Refused(Refusal::Diverged)));
    assert_eq!(decide(2, start, Some(other), &timeout).await, Reply::Refused(Refusal::Unchained));
    assert_eq!(decide(2, first, Some(first), &timeout).await, Reply::Done((first, vec![Outcome::Repeat])));
    // MySQL has lost what Redis saw committed, so not even a new epoch may wipe that.
    assert!(matches!(decide(3, start, None, &timeout).await, Reply::Refused(Refusal::Stale(_))));

    let change = change(&mut Rng::with_seed(1), Timestamp(0));
    let no_level = Action::Change(change.clone()).into();
    assert_eq!(decide(2, first, None, &no_level).await, Reply::Refused(Refusal::Missing(vec![change.item])));
    decider.discard().await.unwrap();
}
