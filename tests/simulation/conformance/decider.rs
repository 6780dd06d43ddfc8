//! The decider's port, and the Lua against the Rust rules.

use std::time::Duration;

use fastrand::Rng;

use crate::{
    domain::{
        Action, Amount, Books, Cart, Change, ChangeRequest, Event, Hash, HashMap, HashSet, Head, Id, Item, Line,
        MAX_ON_HAND, Opaque, Outcome, Payment, Source, Step, Timestamp,
    },
    ports::{Caller, Decider, Ports, Recalled, Refusal, Reply, Request},
    settings::Settings,
};

/// Ids that Lua could mistake for numbers, patterns or each other.
const ODD_IDS: [&str; 6] = ["007", "7", "1e3", "18446744073709551616", "%s \"'\\", "茶"];

fn id(random: &mut Rng, among: usize) -> Id {
    let number = random.usize(..among);
    ODD_IDS.get(number).map_or(format!("id-{number}"), |odd| odd.to_string()).parse().unwrap()
}

fn maybe<T>(random: &mut Rng, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    random.bool().then(|| make(random))
}

fn item(random: &mut Rng) -> Item {
    Item { sku: id(random, 5), location: id(random, 2) }
}

fn opaque(random: &mut Rng) -> Opaque {
    Opaque(format!(r#"{{"amount":{}.50,"note":"\u0000é"}}"#, random.u64(..)).into())
}

fn change(random: &mut Rng) -> Change {
    let id = id(random, 80);
    // An id mostly keeps its meaning, so that there are repeats as well as conflicts.
    let random = &mut Rng::with_seed(
        id.as_str().bytes().fold(random.u64(..8) / 7, |seed, byte| seed.wrapping_mul(31).wrapping_add(byte.into())),
    );
    let amount = match random.u8(..12) {
        0 => Amount::Set(MAX_ON_HAND - random.i64(0..2)),
        1 => Amount::Adjust([i64::MIN, i64::MAX, MAX_ON_HAND][random.usize(..3)]),
        2..7 => Amount::Set(random.i64(0..8)),
        _ => Amount::Adjust(random.i64(-4..8)),
    };
    let (item, expected_on_hand) = (item(random), (random.u8(..5) == 0).then(|| random.i64(0..3)));
    Change { id, item, request: ChangeRequest { amount, expected_on_hand } }
}

fn created(random: &mut Rng, order: &Id) -> Step {
    let seed = order.as_str().bytes().map(u64::from).sum::<u64>() + random.u64(..8) / 7;
    let basket = &mut Rng::with_seed(seed);
    let lines = (0..basket.usize(..4)).map(|_| {
        let units = if basket.u8(..20) == 0 { Line::MAX_QUANTITY / 4 } else { basket.i64(1..4) };
        Line::new(item(basket), units)
    });
    let lines = Line::sum(lines.collect()).unwrap();
    let cart = Cart { lines, customer_id: maybe(random, |random| id(random, 9)), metadata: maybe(random, opaque) };
    Step::Created { cart, hold: Duration::from_secs(random.u64(1..3_000_000)), since: maybe(random, time) }
}

/// Within a month of now, as deadlines are.
fn time(random: &mut Rng) -> Timestamp {
    Timestamp(Timestamp::now().0 + random.i64(-3_000_000_000..3_000_000_000))
}

fn event(random: &mut Rng) -> Event {
    let order = id(random, 90);
    let action = match random.u8(..24) {
        0..3 => Action::Change(change(random)),
        3 => Action::Create(change(random)),
        4..11 => Action::Order(order.clone(), created(random, &order)),
        11..16 => {
            let payment = Payment { id: maybe(random, |random| id(random, 2)), details: maybe(random, opaque) };
            Action::Order(order, Step::Paid(payment))
        }
        16..18 => Action::Order(order, Step::Cancelled { restock: random.bool() }),
        18..20 => Action::Order(order, Step::Timeout),
        _ => Action::Order(order, Step::Expire(time(random))),
    };
    let source = maybe(random, |random| Source {
        topic: "orders".into(),
        partition: random.i32(0..),
        offset: random.i64(0..),
        timestamp: maybe(random, |random| Timestamp(random.i64(..))),
    });
    Event { action, source }
}

/// Gives Redis all that `books` knows about the events.
async fn decide(
    decider: &dyn Decider,
    caller: Caller,
    events: &[Event],
    books: &Books,
    seqs: &HashMap<Id, u64>,
) -> (Head, Vec<Outcome>) {
    let (events, recalled) = (Vec::from_iter(events), Recalled { books: books.clone(), seqs: seqs.clone(), events: 0 });
    let levels = books.items_of(&events).into_iter().map(|item| (item.clone(), books.levels.get(item).copied()));
    let request = Request { after: None, events: &events, recalled: Some(&recalled), levels: levels.collect() };
    let Reply::Done(decided) = decider.decide(caller, &request).await.unwrap() else { panic!("refused") };
    decided
}

pub async fn the_lua_decides_as_the_rust_rules_do(Ports { decider, .. }: Ports, _: &Settings) {
    let mut seen = HashSet::default();
    for seed in 0..40 {
        let (random, mut books) = (&mut Rng::with_seed(seed), Books::default());
        let mut caller = Caller { epoch: 1, head: Head { seq: 0, hash: Hash(1) } };
        let mut seqs = HashMap::default();
        for _ in 0..12 {
            // After a new epoch the Lua works from what is recalled, and otherwise from its own copies.
            caller.epoch += u64::from(random.u8(..3) == 0);
            let events: Vec<_> = (0..random.usize(1..60)).map(|_| event(random)).collect();
            let (head, outcomes) = decide(&*decider, caller, &events, &books, &seqs).await;
            let record = decider.journal(caller.head.seq).await.unwrap().records.pop();
            for (item, level) in record.iter().flat_map(|record| &record.levels_read) {
                assert_eq!(level.as_ref(), books.levels.get(item), "seed {seed}: the level of {item}");
            }
            let (entries, superseded) = record.map(|record| (record.entries, record.superseded)).unwrap_or_default();
            let replaced =
                entries.iter().filter_map(|entry| seqs.insert(entry.decision.order()?.id.clone(), entry.seq));
            assert_eq!(superseded, Vec::from_iter(replaced), "seed {seed}");
            let now = entries.first().map_or(Timestamp(0), |entry| entry.decided_at);

            let mut entries = entries.into_iter();
            assert_eq!(outcomes.len(), events.len());
            for (event, outcome) in events.iter().zip(outcomes) {
                let (want, decision) = books.decide(&event.action, now).split();
                assert_eq!(outcome, want, "seed {seed}: {event:?}");
                seen.insert(decision.as_ref().map_or(format!("{want:?}"), |decision| decision.kind().to_string()));
                if let Some(decision) = decision {
                    let entry = entries.next().unwrap();
                    assert_eq!(entry.seq, caller.head.seq + 1, "seed {seed}");
                    assert_eq!((&entry.decision, &entry.source), (&decision, &event.source), "seed {seed}");
                    caller.head = entry.head();
                }
            }
            assert_eq!((entries.next(), head), (None, caller.head), "seed {seed}");
        }
        decider.discard().await.unwrap();
    }
    assert_eq!(seen.len(), 15, "ten types of entry and five other outcomes: {seen:?}");
}

pub async fn the_script_refuses_what_could_be_wrong(Ports { decider, .. }: Ports, _: &Settings) {
    let start = Head { seq: 0, hash: Hash(1) };
    let timeout = Event::from(Action::Order("A1".parse().unwrap(), Step::Timeout));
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

    let change = change(&mut Rng::with_seed(1));
    let no_level = Action::Change(change.clone()).into();
    assert_eq!(decide(2, first, None, &no_level).await, Reply::Refused(Refusal::Missing(vec![change.item])));
    decider.discard().await.unwrap();
}
