//! Tells true stories of an order beside a real shelf, and has their events decided in any order, with repeats.

use fastrand::Rng;

use super::*;

const ITEMS: [&str; 3] = ["TEA@north", "TEA@south", "MUG@north"];
const STOCK: i64 = 1000;

/// What has really happened to one item of the order.
#[derive(Clone, Copy, Default)]
struct Truth {
    ordered: i64,
    shipped: i64,
    refunded: i64,
    returned: i64,
    /// How far the shelf is below where it started.
    missing: i64,
}

impl Truth {
    fn to_ship(self) -> i64 {
        self.ordered - self.shipped - self.refunded
    }
}

/// Gives the events, and each item's level once they have all happened.
fn story(random: &mut Rng) -> (Vec<String>, [Level; 3]) {
    let (mut truth, mut words) = ([Truth::default(); 3], Vec::new());
    let amend = |truth: &mut [Truth; 3], random: &mut Rng, start: String| {
        truth.iter_mut().for_each(|item| item.ordered = item.shipped + item.refunded + random.i64(0..4));
        truth[random.usize(..3)].ordered += 1;
        let lines = ITEMS.iter().zip(&*truth).filter(|(_, item)| item.ordered > 0);
        format!("{start}:{}", Vec::from_iter(lines.map(|(name, item)| format!("{}*{name}", item.ordered))).join("+"))
    };
    let is_cod = random.bool();
    let first = if is_cod && random.bool() { "cod-created" } else { "created" };
    words.push(amend(&mut truth, random, first.into()));
    words.extend(is_cod.then(|| "accepted".into()));
    words.extend((!is_cod || random.bool()).then(|| "paid".into()));
    for number in 1..random.u8(1..12) {
        let index = random.usize(..3);
        let item = &mut truth[index];
        let (kind, most) = match random.u8(..7) {
            0 | 1 => {
                words.push(amend(&mut truth, random, format!("amended:{number}")));
                continue;
            }
            2 | 3 => ("shipped", item.to_ship()),
            4 => (["refunded", "spoilt"][random.usize(..2)], item.to_ship()),
            _ => (["returned", "broken"][random.usize(..2)], item.shipped - item.returned),
        };
        let units = random.i64(1..4).min(most);
        *match kind {
            "shipped" => &mut item.shipped,
            "refunded" | "spoilt" => &mut item.refunded,
            _ => &mut item.returned,
        } += units;
        item.missing += units * (i64::from(matches!(kind, "shipped" | "spoilt")) - i64::from(kind == "returned"));
        // A SKU at one location needs none.
        let name = if index == 2 && random.bool() { "MUG" } else { ITEMS[index] };
        words.extend((units > 0).then(|| format!("{kind}:{number}:{units}*{name}")));
    }
    let is_cancelled = random.u8(..3) == 0;
    words.extend(is_cancelled.then(|| "cancelled".into()));
    let level = |item: Truth| {
        let unshipped = if is_cancelled { 0 } else { item.to_ship() };
        Level { on_hand: STOCK - item.missing - unshipped, reserved: 0, unshipped }
    };
    (words, truth.map(level))
}

#[test]
fn in_any_order_the_books_end_equal_to_the_shelf() {
    for seed in 0..3000 {
        let random = &mut Rng::with_seed(seed);
        let (mut words, want) = story(random);
        let once = words.len();
        words.extend(Vec::from_iter(words.iter().filter(|_| random.bool()).cloned()));
        random.shuffle(&mut words);

        let mut books = Books::default();
        books.levels.extend(ITEMS.map(|name| (item(name), Level { on_hand: STOCK, ..Level::default() })));
        let mut decide = |word: &String| books.decide(&event(step(word)), TRACKING).split().0;
        let outcomes = Vec::from_iter(words.iter().map(&mut decide));
        assert!(outcomes.iter().all(|outcome| !matches!(outcome, Outcome::Conflict(_))), "seed {seed}: {words:?}");
        assert!(outcomes.iter().filter(|outcome| **outcome == Outcome::Entry(())).count() <= once, "seed {seed}");
        assert!(words.iter().all(|word| decide(word) == Outcome::Repeat), "seed {seed}: {words:?}");
        assert_eq!(ITEMS.map(|name| books.levels[&item(name)]), want, "seed {seed}: {words:?}");
    }
}
