//! Deciding events a second time: from the topics, from dead letters or from a file.
//!
//! Each of those gives [`Candidate`]s, which a [`Replay`] previews or sends through the engine, and tallies.

mod causes;
mod exported;
mod file;
mod tally;
mod window;

pub use causes::Causes;
pub use exported::Exported;
pub use file::{EventFile, open_text};
pub use tally::{Example, Tally, Verdict};
pub use window::{OffsetRange, Span, Window};

use crate::{
    domain::{Action, Amount, Code, Event, HashSet, Id, Invalid, Outcome, Record, Source},
    engine::Preview,
    error::Result,
    input::Decoder,
    mysql::LetterState,
    ops::Pool,
    ports::KeptLetter,
};

/// Something to decide again, as today's settings read it.
pub struct Candidate {
    origin: Origin,
    /// `None` is a skip.
    reading: Result<Option<Event>, Invalid>,
}

enum Origin {
    Record(Source),
    /// With the cause that it is filed under, if it could be read again.
    DeadLetter(u64, Option<Invalid>),
    /// With the record that it corrects, if it came from `dlq export`.
    Line(u64, Option<Source>),
}

impl Candidate {
    pub fn of_record(record: &Record, decoder: &Decoder) -> Self {
        Self { origin: Origin::Record(record.source.clone()), reading: read(record, decoder) }
    }

    pub fn of_letter(KeptLetter { id, letter, .. }: KeptLetter, decoder: &Decoder) -> Self {
        if !letter.truncated {
            return Self { reading: read(&letter.record, decoder), origin: Origin::DeadLetter(id, Some(letter.cause)) };
        }
        // What was cut off may be just the part that matters.
        let message = "only the start of the record was kept; export and complete it, and use `replay events --file`";
        let cause = Invalid { order_id: letter.cause.order_id, ..Invalid::new(Code::TooLarge, message) };
        Self { reading: Err(cause), origin: Origin::DeadLetter(id, None) }
    }

    fn event(&self) -> Option<&Event> {
        self.reading.as_ref().ok()?.as_ref()
    }
}

fn read(record: &Record, decoder: &Decoder) -> Result<Option<Event>, Invalid> {
    Ok(decoder.decode(record)?.map(|action| Event { action, source: Some(record.source.clone()) }))
}

pub struct Replay<'a> {
    pool: &'a Pool,
    /// `None` if the replay is for real.
    preview: Option<Preview>,
    allow_stock_set: bool,
    tally: Tally,
}

impl<'a> Replay<'a> {
    pub fn new(pool: &'a Pool, execute: bool, allow_stock_set: bool) -> Self {
        Self { pool, preview: (!execute).then(Preview::default), allow_stock_set, tally: Tally::default() }
    }

    pub async fn batch(&mut self, candidates: Vec<Candidate>) -> Result<()> {
        let unsafe_sets = self.unsafe_sets(&candidates).await?;
        let is_withheld = |event: &Event| blind_set(event).is_some_and(|id| unsafe_sets.contains(id));
        let events = candidates.iter().filter_map(Candidate::event).filter(|event| !is_withheld(event));
        let mut outcomes = self.decide(events.cloned().collect()).await?.into_iter();

        let verdicts = candidates.iter().map(|candidate| match &candidate.reading {
            Ok(None) => Verdict::Skipped,
            Ok(Some(event)) if is_withheld(event) => Verdict::Withheld,
            Ok(Some(event)) => match outcomes.next().expect("every event has an outcome") {
                (Outcome::Entry(()), result) => Verdict::New(result),
                (Outcome::Repeat | Outcome::Exists, _) => Verdict::Repeat,
                (Outcome::Conflict(conflict), _) => {
                    Verdict::Invalid(Invalid::conflict(conflict, event.order_id().cloned()))
                }
            },
            Err(invalid) => Verdict::Invalid(invalid.clone()),
        });
        let verdicts: Vec<Verdict> = verdicts.collect();
        self.tally.dead_letters_closed += self.update_letters(&candidates, &verdicts).await?;
        candidates.iter().zip(verdicts).for_each(|(candidate, verdict)| self.tally.add(candidate, verdict));
        Ok(())
    }

    pub fn finish(self) -> Tally {
        let executed = self.preview.is_none();
        Tally { executed, approximate: self.preview.is_some_and(|preview| preview.has_forgotten), ..self.tally }
    }

    /// Each event's outcome and, in a preview, the type of its result.
    async fn decide(&mut self, events: Vec<Event>) -> Result<Vec<(Outcome, Option<&'static str>)>> {
        match &mut self.preview {
            Some(preview) => {
                let decided = preview.decide(&self.pool.engine, &Vec::from_iter(&events)).await?.into_iter();
                Ok(decided
                    .map(|(outcome, decision)| (outcome, decision.as_ref().map(|decision| decision.kind().into())))
                    .collect())
            }
            None => Ok(self.pool.engine.submit(&events).await?.into_iter().map(|outcome| (outcome, None)).collect()),
        }
    }

    /// The ids of the blind sets and counts that would be new. An old count would bring back the units sold since.
    async fn unsafe_sets(&self, candidates: &[Candidate]) -> Result<HashSet<Id>> {
        let events = candidates.iter().filter_map(Candidate::event);
        let sets: Vec<Event> =
            events.filter(|event| !self.allow_stock_set && blind_set(event).is_some()).cloned().collect();
        let outcomes = Preview::outcomes(&self.pool.engine, &sets).await?;
        let new = sets.iter().zip(outcomes).filter(|(_, outcome)| *outcome == Outcome::Entry(()));
        Ok(new.filter_map(|(event, _)| blind_set(event).cloned()).collect())
    }

    /// Closes the dead letters of what has now been handled, and counts them. Those that stay get today's cause.
    async fn update_letters(&self, candidates: &[Candidate], verdicts: &[Verdict]) -> Result<u64> {
        let (mut handled, mut sources, mut causes) = (Vec::new(), Vec::new(), Vec::new());
        for (candidate, verdict) in candidates.iter().zip(verdicts) {
            match (&candidate.origin, verdict) {
                (Origin::DeadLetter(id, Some(filed)), Verdict::Invalid(cause)) if cause != filed => {
                    causes.push((*id, cause))
                }
                (_, Verdict::Invalid(_) | Verdict::Withheld) | (Origin::Line(_, None), _) => {}
                (Origin::DeadLetter(id, _), _) => handled.push(*id),
                (Origin::Record(source) | Origin::Line(_, Some(source)), _) => sources.push(source),
            }
        }
        let mysql = &self.pool.mysql;
        handled.extend(mysql.reports().open_letters_of(&sources).await?);
        if self.preview.is_some() {
            return Ok(handled.len() as u64);
        }
        mysql.update_causes(&causes).await?;
        mysql.close_letters(&handled, LetterState::Redriven).await
    }
}

/// The id of a `stock.set` with no `expected_on_hand`, or of a `stock.counted` with no `as_of`. `expected_on_hand` does
/// not guard a count: a shipment empties the shelf and leaves `on_hand` as it was.
fn blind_set(event: &Event) -> Option<&Id> {
    let Action::Change(change) = &event.action else { return None };
    let is_blind = match change.request.amount {
        Amount::Set(_) => change.request.expected_on_hand.is_none(),
        Amount::Count { as_of, .. } => as_of.is_none(),
        Amount::Adjust(_) => false,
    };
    is_blind.then_some(&change.id)
}
