//! Makes rows stock changes, and finds out what each did.

use anyhow::{Result, ensure};

use super::{
    Args,
    report::{Effect, Verdict},
};
use crate::{
    cli::changes,
    domain::{
        Action, Amount, Change, ChangeEntry, ChangeRequest, Decision, Event, Hash, HashMap, Id, Outcome, Reason,
        Timestamp,
    },
    engine::Preview,
    ops::{
        Pool,
        stock_file::{Count, Meaning},
    },
};

/// How much of its item's hash a change's id has.
const HASH_BYTES: usize = 24;

/// Changes by their ids, each with the time of its decision.
type Entries = HashMap<Id, (ChangeEntry, Timestamp)>;

pub struct Import<'a> {
    pub id: Id,
    pub pool: &'a Pool,
    pub args: &'a Args,
}

impl Import<'_> {
    /// Under other flags, the rows that were applied would conflict, but the rest would be applied in another sense.
    pub async fn check_resumption(&self) -> Result<()> {
        let entry = self.pool.reports().change_under(&self.id, HASH_BYTES).await?;
        let Some(first) = entry.as_ref().and_then(|entry| entry.decision.change()) else { return Ok(()) };
        let began = flags(first.change.request.amount);
        ensure!(
            began == flags(self.args.amount(0)),
            "nothing was changed: import {} began with {began}; resume it with just that, or use another id",
            self.id
        );
        Ok(())
    }

    pub async fn batch(&self, counts: &[Count]) -> Result<Vec<Effect>> {
        let levels = self.pool.engine.store.levels(&Vec::from_iter(counts.iter().map(|count| &count.item))).await?;
        let applicable = counts.iter().filter(|count| !self.passes_over(count));
        let events = applicable.map(|count| self.event(count)).collect::<Result<Vec<_>>>()?;
        let (outcomes, entries) = self.decide(&events).await?;

        let mut decided = events.iter().filter_map(Event::change).zip(outcomes);
        let effects = counts.iter().map(|count| {
            let before = levels.get(&count.item).map(|level| level.on_hand);
            if self.passes_over(count) {
                return Effect::none(Verdict::PassedOver, before);
            }
            let (change, outcome) = decided.next().expect("every event has an outcome");
            effect(count, before, outcome, entries.get(&change.id))
        });
        Ok(effects.collect())
    }

    /// The file's check found that such a count is the item's level.
    fn passes_over(&self, count: &Count) -> bool {
        count.units < 0 && self.args.meaning() != Meaning::Delta
    }

    /// The outcomes, and the entries of all but plain sets, which are never refused and leave what they say.
    async fn decide(&self, events: &[Event]) -> Result<(Vec<Outcome>, Entries)> {
        let Pool { engine, .. } = self.pool;
        let (outcomes, previewed): (Vec<Outcome>, Vec<Option<Decision>>) = if self.args.dry_run {
            Preview::default().decide(engine, &Vec::from_iter(events)).await?.into_iter().unzip()
        } else {
            (engine.submit(events).await?, Vec::new())
        };
        let is_plain = |request| matches!(request, ChangeRequest { amount: Amount::Set(_), expected_on_hand: None });
        let changes = events.iter().filter_map(Event::change).filter(|change| !is_plain(change.request));
        let stored = self.pool.reports().changes(&Vec::from_iter(changes.map(|change| &change.id))).await?;

        let now = Timestamp::now();
        let previewed = previewed.into_iter().flatten().map(|decision| (decision, now));
        let all = stored.into_iter().map(|entry| (entry.decision, entry.decided_at)).chain(previewed);
        let entries = all.filter_map(|(decision, time)| match decision {
            Decision::Change(entry) => Some((entry.change.id.clone(), (entry, time))),
            _ => None,
        });
        Ok((outcomes, entries.collect()))
    }

    /// The change's id follows the item, not the row, so a resumed file may be in another order.
    fn event(&self, Count { item, units, expected_on_hand, .. }: &Count) -> Result<Event> {
        let hash = Hash::of([item.sku.as_str(), "\t", item.location.as_str()]).to_string();
        let id = format!("{}:{}", self.id, &hash[..HASH_BYTES]).parse()?;
        let request = ChangeRequest { amount: self.args.amount(*units), expected_on_hand: *expected_on_hand };
        let change = Change { id, item: item.clone(), request };
        let only_creates = self.args.meaning() == Meaning::OnHand && !self.args.overwrite;
        Ok(if only_creates { Action::Create(change) } else { Action::Change(change) }.into())
    }
}

fn effect(count: &Count, before: Option<i64>, outcome: Outcome, entry: Option<&(ChangeEntry, Timestamp)>) -> Effect {
    match (outcome, entry.and_then(|(entry, time)| changes::refusal(entry, *time))) {
        (Outcome::Exists, _) => Effect::none(Verdict::LeftAlone, before),
        (Outcome::Conflict(_), _) => Effect::none(Verdict::Conflicting, before),
        (_, Some((reason, cause))) => {
            let verdict = if reason == Reason::Stale { Verdict::Stale } else { Verdict::OutOfRange };
            Effect { cause: Some(cause), ..Effect::none(verdict, before) }
        }
        (Outcome::Repeat, None) => Effect::none(Verdict::AlreadyApplied, before),
        (Outcome::Entry(()), None) => {
            // A sale may have come between reading the level and deciding. The entry knows better.
            let before = before.map(|read| entry.map_or(read, |(entry, _)| entry.on_hand - entry.on_hand_delta));
            let after = entry.map_or(count.units, |(entry, _)| entry.on_hand);
            let verdict = match before {
                None => Verdict::Created,
                Some(before) if before == after => Verdict::Unchanged,
                Some(_) => Verdict::Changed,
            };
            Effect { verdict, before, after: Some(after), cause: None }
        }
    }
}

/// The flags of an import whose rows are of this kind.
fn flags(amount: Amount) -> String {
    match amount {
        Amount::Set(_) => "neither --shelf nor --add".into(),
        Amount::Adjust(_) => "--add".into(),
        Amount::Count { as_of: None, .. } => "--shelf and no --as-of".into(),
        Amount::Count { as_of: Some(time), .. } => format!("--shelf --as-of {time}"),
    }
}
