//! The store's ports.

use std::time::Duration;

use futures_util::TryStreamExt;
use tokio::time::{sleep, timeout};

use crate::{
    domain::{
        Allowance, Books, Code, Context, DeadLetter, Entry, Event, Hash, HashMap, Head, Id, Invalid, Item, Landmark,
        Landmarks, Level, Offsets, Partition, Record, Source, Status, Timestamp, TopicIds,
    },
    error::Error,
    input::Decoder,
    ports::{Addition, Ages, Mode, PoolState, Ports, Stop, Store},
    settings::Settings,
};

const HOUR: Duration = Duration::from_hours(1);
const ELSEWHERE: Head = Head { seq: 1, hash: Hash(9) };

fn id(text: &str) -> Id {
    text.parse().unwrap()
}

fn events(settings: &Settings) -> Vec<Event> {
    let lines = [
        r#"{"type":"stock.set","id":"count","sku":"TEA","on_hand":9}"#,
        r#"{"type":"order.created","order_id":"A","sku":"TEA","quantity":1,"hold_seconds":3}"#,
        r#"{"type":"order.created","order_id":"B","sku":"TEA","quantity":2,"hold_seconds":2}"#,
        r#"{"type":"order.created","order_id":"C","sku":"TEA","quantity":3,"hold_seconds":1}"#,
        r#"{"type":"order.paid","order_id":"B"}"#,
    ];
    let decoder = Decoder::new(settings).unwrap();
    lines.map(|line| decoder.event(line)).into()
}

/// The entries of [`events`], decided at time 0.
fn entries(settings: &Settings) -> Vec<Entry> {
    let (mut books, decided_at) = (Books::default(), Timestamp(0));
    let entry = |(seq, event): (u64, Event)| {
        let decision = books.decide(&event, Context { now: decided_at, tracks_shipping: true }).split().1.unwrap();
        Entry::new(Head { seq, hash: Hash(7) }, decided_at, None, decision)
    };
    (1..).zip(events(settings)).map(entry).collect()
}

async fn commit(store: &dyn Store, entries: Vec<Entry>) -> Result<(), Error> {
    store.lock(None).await?.commit(&Addition::new(entries, HashMap::default())).await
}

fn partition(number: i32) -> Partition {
    Partition { topic: "orders".into(), number }
}

pub async fn a_commit_moves_all_that_derives_from_it(Ports { store, .. }: Ports, settings: &Settings) {
    let (start, entries, events) = (store.state(None).await.unwrap().head, entries(settings), events(settings));
    let mut abandoned = store.lock(None).await.unwrap();
    abandoned.insert_ahead(&entries[..2]).await.unwrap();
    abandoned.insert_ahead(&entries).await.unwrap();
    drop(abandoned);
    assert_eq!(store.last_seq().await.unwrap(), 0);

    let mut in_parts = store.lock(None).await.unwrap();
    in_parts.insert_ahead(&entries[..2]).await.unwrap();
    in_parts.insert_ahead(&entries[..4]).await.unwrap();
    in_parts.commit(&Addition::new(entries.clone(), HashMap::default())).await.unwrap();
    for again in [&entries[0], &entries[1]] {
        let duplicate = commit(&*store, vec![Entry { seq: 6, ..again.clone() }]).await;
        assert!(matches!(duplicate, Err(Error::Voided(_))), "{duplicate:?}");
    }
    for (seen, is_held) in [(start, true), (entries[2].head(), true), (ELSEWHERE, false)] {
        let state = store.state(Some(seen)).await.unwrap();
        assert_eq!(
            (state.head, state.is_intact, store.contains(seen).await.unwrap()),
            (entries[4].head(), is_held, is_held)
        );
    }
    assert_eq!(store.lacking(&[entries[0].head(), ELSEWHERE]).await.unwrap(), [ELSEWHERE]);
    assert_eq!(store.entries(2..=9).await.unwrap(), entries[1..]);
    assert!(matches!(store.entries(6..=9).await, Err(Error::Unexpected(_))));

    let [tea, other] = ["TEA", "other"].map(|sku| Item { sku: id(sku), location: Id::DEFAULT_LOCATION });
    let level = Level { on_hand: 7, reserved: 4, unshipped: 2 };
    assert_eq!(Vec::from_iter(store.dated_levels(&[&tea, &other]).await.unwrap()), [(tea, (level, 5))]);
    let paid = store.recall(&[&events[2]]).await.unwrap();
    assert_eq!((paid.books.orders.get(&id("B")), paid.seqs[&id("B")]), (entries[4].decision.order(), 5));
    assert_eq!(store.recall(&[&events[0]]).await.unwrap().books.changes.get(&id("count")), events[0].change());

    let due: Vec<_> = store.holds_due(Timestamp(3_001)).try_concat().await.unwrap();
    assert_eq!(due, [(id("C"), Timestamp(1_000)), (id("A"), Timestamp(3_000))]);
    for (time, is_due) in [(1_000, false), (1_001, true)] {
        assert_eq!(store.has_holds_due(Timestamp(time)).await.unwrap(), is_due);
    }
    let versions = store.versions(&[&id("B"), &id("Z")]).await.unwrap();
    let versions = Vec::from_iter(versions.values().flatten().map(|it| (it.number, it.seq, it.status)));
    assert_eq!(versions, [(1, 3, Status::Reserved), (2, 5, Status::Confirmed)]);
    assert_eq!(Vec::from_iter(store.used_change_ids(&[&id("count"), &id("Z")]).await.unwrap()), [id("count")]);
}

pub async fn a_commit_that_presumes_wrongly_adds_nothing(Ports { store, .. }: Ports, settings: &Settings) {
    let (entries, start) = (entries(settings), store.state(None).await.unwrap());
    let commit = async |state: &PoolState, until, entries: &[Entry]| {
        let addition = Addition::new(entries.into(), HashMap::default());
        match store.presume(state.clone(), until).await.unwrap().commit(&addition).await {
            Err(Error::Voided(_)) => {}
            committed => committed.unwrap(),
        }
        (store.state(None).await.unwrap().head.seq, store.last_seq().await.unwrap())
    };
    let later = start.now + HOUR;
    self::commit(&*store, entries[..2].into()).await.unwrap();

    let (state, rest) = (PoolState { head: entries[1].head(), ..start.clone() }, &entries[2..4]);
    for (wrong, until, entries) in [
        (PoolState { epoch: state.epoch + 1, ..state.clone() }, later, rest),
        (PoolState { head: Head { hash: Hash(9), ..state.head }, ..state.clone() }, later, rest),
        (PoolState { head: entries[2].head(), ..state.clone() }, later, &entries[3..]),
        (PoolState { head: entries[0].head(), ..state.clone() }, later, &entries[1..]),
        (state.clone(), start.now, rest),
    ] {
        assert_eq!(commit(&wrong, until, entries).await, (2, 2), "{wrong:?}");
    }
    assert_eq!(commit(&state, later, rest).await, (4, 4));
    let tea = Item { sku: id("TEA"), location: Id::DEFAULT_LOCATION };
    assert_eq!(store.levels(&[&tea]).await.unwrap()[&tea], Level { on_hand: 9, reserved: 6, unshipped: 0 });

    store.note_stop(&Stop { reason: "lost".into(), lost_seq: 0 }).await.unwrap();
    assert_eq!(commit(&PoolState { head: entries[3].head(), ..state }, later, &entries[4..]).await, (4, 4));
}

pub async fn a_commit_fails_unless_what_it_took_to_be_unused_is(Ports { store, .. }: Ports, settings: &Settings) {
    let (decoder, mut books, now) = (Decoder::new(settings).unwrap(), Books::default(), Timestamp(0));
    let ann = [Allowance::new(&id("sale"), &id("ann"))];
    let order =
        |id| format!(r#"{{"type":"order.created","order_id":"{id}","customer_id":"ann","sku":"TEA","quantity":2}}"#);
    for (line, is_checked, is_voided, used) in [
        (r#"{"type":"stock.set","id":"s","sku":"TEA","on_hand":9}"#.into(), false, false, 0),
        (r#"{"type":"limit.set","id":"l","name":"sale","skus":["TEA"],"per_customer":9}"#.into(), false, false, 0),
        (order("A"), true, false, 2),
        (r#"{"type":"order.cancelled","order_id":"A"}"#.into(), false, false, 0),
        (order("B"), true, false, 2),
        (order("C"), true, true, 2),
        (r#"{"type":"order.paid","order_id":"B"}"#.into(), true, true, 2),
    ] {
        let event = decoder.event(&line);
        let decision = books.decide(&event, Context { now, tracks_shipping: true }).split().1.unwrap();
        let head = Head { seq: store.last_seq().await.unwrap() + 1, hash: Hash(7) };
        let (entries, unused) = (vec![Entry::new(head, now, None, decision)], ann[..usize::from(is_checked)].into());
        let committed =
            store.lock(None).await.unwrap().commit(&Addition { entries, unused, superseded: Vec::new() }).await;
        assert_eq!(matches!(committed, Err(Error::Voided(_))), is_voided, "{line}: {committed:?}");
        assert_eq!(store.uses(&ann).await.unwrap().into_values().sum::<i64>(), used, "{line}");
    }
    assert!(store.has_limits());
    assert_eq!(store.limits(&[&id("TEA"), &id("MUG")]).await.unwrap(), books.limits);
}

/// After `recover`, an order may lack versions.
pub async fn a_recall_gives_the_latest_version_of_a_long_life_with_gaps(
    Ports { store, .. }: Ports,
    settings: &Settings,
) {
    let (decoder, mut books, now) = (Decoder::new(settings).unwrap(), Books::default(), Timestamp(0));
    let mut seqs = 1..;
    for revision in 1..=12 {
        let line =
            format!(r#"{{"type":"order.amended","order_id":"A","revision":{revision},"sku":"TEA","quantity":1}}"#);
        let event = decoder.event(&line);
        let decision = books.decide(&event, Context { now, tracks_shipping: true }).split().1.unwrap();
        if revision % 3 != 0 {
            let entry = Entry::new(Head { seq: seqs.next().unwrap(), hash: Hash(7) }, now, None, decision);
            commit(&*store, vec![entry.clone()]).await.unwrap();
            let recalled = store.recall(&[&event]).await.unwrap();
            assert_eq!(recalled.books.orders.get(&id("A")), entry.decision.order());
            assert_eq!(recalled.seqs[&id("A")], entry.seq);
        }
    }
}

pub async fn the_lock_keeps_others_from_the_pools_row(Ports { store, .. }: Ports, settings: &Settings) {
    let frozen = store.lock(None).await.unwrap();
    assert_eq!(store.state(None).await.unwrap().epoch, 1);
    let mut raise = store.raise_epoch(1, 2);
    assert!(timeout(Duration::from_millis(200), &mut raise).await.is_err());
    // It gets through once the server has ended the idle transaction.
    assert!(raise.await.unwrap());
    let losses = store.contact_losses();
    let late = frozen.commit(&Addition::new(entries(settings), HashMap::default())).await;
    assert!(matches!(late, Err(Error::Outage(..))), "{late:?}");
    assert_eq!((store.contact_losses(), store.last_seq().await.unwrap()), (losses + 1, 0));
}

pub async fn epochs_modes_and_stops(Ports { store, .. }: Ports, _: &Settings) {
    assert_eq!([store.raise_epoch(1, 5).await.unwrap(), store.raise_epoch(1, 9).await.unwrap()], [true, false]);
    assert_eq!([store.switch(Mode::Mysql).await.unwrap(), store.switch(Mode::Mysql).await.unwrap()], [true, false]);
    for (pin, epoch, mode) in [(Some(Mode::Mysql), 6, Mode::Mysql), (Some(Mode::Redis), 7, Mode::Redis)] {
        store.pin(pin).await.unwrap();
        assert!(!store.switch(Mode::Mysql).await.unwrap());
        let state = store.state(None).await.unwrap();
        assert_eq!((state.epoch, state.mode, state.pinned), (epoch, mode, true));
    }
    store.pin(None).await.unwrap();
    assert!(store.switch(Mode::Mysql).await.unwrap());

    for (reason, lost_seq) in [("first", 3), ("second", 8), ("third", 0)] {
        store.note_stop(&Stop { reason: reason.into(), lost_seq }).await.unwrap();
    }
    let Stop { reason, lost_seq } = store.state(None).await.unwrap().stop.unwrap();
    assert_eq!((reason.as_str(), lost_seq), ("first", 8));

    store.add_partitions(&Offsets::from([(partition(0), 5)])).await.unwrap();
    let (head, moved_back) =
        (store.state(None).await.unwrap().head, Offsets::from([(partition(0), 2), (partition(1), 4)]));
    store.lock(None).await.unwrap().resume(&moved_back).await.unwrap();
    assert!(matches!(store.state(None).await, Err(Error::Replaced)));
    store.advance(&Offsets::from([(partition(0), 9)]), &Landmarks::new(), head).await.unwrap();
    let saved = store.checkpoints().await.unwrap();
    assert_eq!((&saved.start, &saved.next), (&moved_back, &moved_back));
    assert!(store.saw_kafka(HOUR, Duration::ZERO).await.unwrap().recovery_grace_until.is_some());
}

pub async fn checkpoints_move_only_under_an_entry_that_is_held(Ports { store, .. }: Ports, _: &Settings) {
    let (head, at) = (store.state(None).await.unwrap().head, |offset| Offsets::from([(partition(0), offset)]));
    let landmarks = Landmarks::from([(partition(0), Landmark { offset: 8, digest: Hash(1) })]);
    let ids = TopicIds::from([(partition(0), Some(Hash(2)))]);
    store.add_partitions(&at(5)).await.unwrap();
    store.add_partitions(&at(6)).await.unwrap();
    for (offset, covered_by, want) in [(9, ELSEWHERE, 5), (9, head, 9), (7, head, 9)] {
        store.advance(&at(offset), &landmarks, covered_by).await.unwrap();
        let saved = store.checkpoints().await.unwrap();
        assert_eq!((saved.start, saved.next), (at(5), at(want)));
    }
    for (covered_by, want) in [(ELSEWHERE, 9), (head, 7)] {
        store.note_verified(&at(7), &ids, covered_by).await.unwrap();
        assert_eq!(store.checkpoints().await.unwrap().next, at(want));
    }
    let logs = store.logs().await.unwrap();
    assert_eq!((logs.topic_ids, logs.landmarks, store.start_time().await.unwrap()), (ids, landmarks, None));

    for hours in [3, 2, 4] {
        store.note_unread_for(&Ages::from([(partition(1), HOUR * hours)])).await.unwrap();
    }
    store.date_unread_partitions().await.unwrap();
    let hours = Vec::from_iter(store.unread_for().await.unwrap().values().map(|age| age.as_secs() / 3600));
    assert_eq!(hours, [0, 2]);
}

pub async fn the_lease_and_the_timer(Ports { store, .. }: Ports, settings: &Settings) {
    let (entries, none) = (entries(settings), Duration::ZERO);
    commit(&*store, entries.clone()).await.unwrap();
    for (holder, length, vacant, published, want) in [
        (1, HOUR, none, Some(ELSEWHERE), Some(0)),
        (2, HOUR, none, Some(entries[4].head()), None),
        (1, HOUR, none, Some(entries[2].head()), Some(3)),
        (1, none, none, Some(entries[0].head()), Some(3)),
        (2, HOUR, HOUR, None, None),
        (2, HOUR, none, None, Some(3)),
    ] {
        // A lease is free from the millisecond after its end.
        sleep(Duration::from_millis(2)).await;
        assert_eq!(store.claim_lease(Hash(holder), length, vacant, published).await.unwrap(), want);
    }
    assert_eq!(store.published().await.unwrap(), 3);

    assert!(store.redis_healthy_for().await.unwrap() > HOUR);
    store.note_redis_failure().await.unwrap();
    assert!(store.redis_healthy_for().await.unwrap() < HOUR);

    assert!(store.pause_timer(HOUR).await.unwrap().paused_until.is_some());
    assert!(!store.timer().await.unwrap().is_running());
    assert!(store.pause_timer(none).await.unwrap().is_running());
    assert!(store.saw_kafka(none, HOUR).await.unwrap().paused_until.is_some(), "it was paused an hour ago");
}

pub async fn a_dead_letter_is_kept_once_until_it_is_sent(Ports { store, .. }: Ports, _: &Settings) {
    let letter = |offset, order: Option<&str>| {
        let source = Source { topic: "orders".into(), partition: 0, offset, timestamp: Some(Timestamp(1)) };
        let record = Record { source, key: None, value: Some(b"{".into()), headers: Vec::new() };
        DeadLetter::new(record, Invalid::new(Code::Malformed, "no").of_order(order.map(id)))
    };
    let letters = [letter(0, Some("A")), letter(1, None)];
    store.add_dead_letters(&letters).await.unwrap();
    store.add_dead_letters(&letters[..1]).await.unwrap();
    let (ids, unsent): (Vec<_>, Vec<_>) =
        store.unsent_letters().await.unwrap().into_iter().map(|it| (it.id, it.letter)).unzip();
    assert_eq!(unsent, letters);

    store.note_refusal(ids[0], "too large").await.unwrap();
    assert_eq!(store.first_unsent().await.unwrap().unwrap().refusal.as_deref(), Some("too large"));
    store.note_sent(&ids).await.unwrap();
    assert!(store.first_unsent().await.unwrap().is_none());
    store.add_dead_letters(&letters[1..]).await.unwrap();
    assert_eq!(Vec::from_iter(store.unsent_letters().await.unwrap().iter().map(|it| it.id)), ids[1..]);

    for (topic, want) in [("orders", &ids[..1]), ("other", &[])] {
        let (pages, count) = store.letters_of_orders(&[topic]).await.unwrap();
        let found: Vec<_> = pages.try_concat().await.unwrap();
        assert_eq!((&Vec::from_iter(found.iter().map(|it| it.id))[..], count), (want, want.len()));
    }
}
