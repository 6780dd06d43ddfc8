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
    input::{Decoder, Reading},
    mysql::LetterState,
    ops::Pool,
    ports::KeptLetter,
};

/// A record to decide again, unless it is known to be invalid.
pub struct Candidate {
    origin: Origin,
    record: Result<Record, Invalid>,
}

enum Origin {
    Record(Source),
    /// With the cause that it is filed under, if it can be read again.
    DeadLetter(u64, Option<Invalid>),
    /// With the record that it corrects, if it came from `dlq export`.
    Line(u64, Option<Source>),
}

/// A candidate as today's settings read it. One with no events is a skip.
struct Read {
    origin: Origin,
    events: Vec<Result<Event, Invalid>>,
}

impl Candidate {
    pub fn of_record(record: Record) -> Self {
        Self { origin: Origin::Record(record.source.clone()), record: Ok(record) }
    }

    pub fn of_letter(KeptLetter { id, letter, .. }: KeptLetter) -> Self {
        if !letter.truncated {
            return Self { record: Ok(letter.record), origin: Origin::DeadLetter(id, Some(letter.cause)) };
        }
        // What was cut off may be just the part that matters.
        let message = "only the start of the record was kept; export and complete it, and use `replay events --file`";
        let cause = match letter.record.bytes() {
            // It was erased, and its cause says so.
            0 => letter.cause,
            _ => Invalid { order_id: letter.cause.order_id, ..Invalid::new(Code::TooLarge, message) },
        };
        Self { record: Err(cause), origin: Origin::DeadLetter(id, None) }
    }

    /// `decoded` is at this candidate's record, if it has one.
    fn read(self, decoded: &mut impl Iterator<Item = Vec<Reading>>) -> Option<Read> {
        let events = match &self.record {
            Ok(record) => {
                // A line's events have no source: no record in Kafka says what the line says.
                let source = (!matches!(self.origin, Origin::Line(..))).then_some(&record.source);
                let event = |action| Event { action, source: source.cloned() };
                decoded.next()?.into_iter().map(|reading| reading.action.map(event)).collect()
            }
            Err(cause) => vec![Err(cause.clone())],
        };
        Some(Read { origin: self.origin, events })
    }
}

pub struct Replay<'a> {
    pool: &'a Pool,
    decoder: Decoder,
    /// `None` if the replay is for real.
    preview: Option<Preview>,
    allow_stock_set: bool,
    tally: Tally,
}

impl<'a> Replay<'a> {
    pub fn new(pool: &'a Pool, decoder: Decoder, execute: bool, allow_stock_set: bool) -> Self {
        Self { pool, decoder, preview: (!execute).then(Preview::default), allow_stock_set, tally: Tally::default() }
    }

    pub async fn batch(&mut self, mut candidates: Vec<Candidate>) -> Result<()> {
        while !candidates.is_empty() {
            let readable =
                candidates.iter().enumerate().filter_map(|(index, it)| Some((index, it.record.as_ref().ok()?)));
            let (indexes, records): (Vec<usize>, Vec<&Record>) = readable.unzip();
            let mut decoded = self.decoder.decode(&records).await?.into_iter();
            let end = indexes.get(decoded.len()).copied().unwrap_or(candidates.len());
            self.judge(candidates.drain(..end).filter_map(|candidate| candidate.read(&mut decoded)).collect()).await?;
        }
        Ok(())
    }

    async fn judge(&mut self, read: Vec<Read>) -> Result<()> {
        let events = Vec::from_iter(read.iter().flat_map(|read| read.events.iter().flatten()));
        let unsafe_sets = self.unsafe_sets(&events).await?;
        let is_withheld = |event: &Event| blind_set(event).is_some_and(|id| unsafe_sets.contains(id));
        let allowed = events.into_iter().filter(|event| !is_withheld(event));
        let mut outcomes = self.decide(allowed.cloned().collect()).await?.into_iter();

        let mut verdict = |event: &Result<Event, Invalid>| match event {
            Ok(event) if is_withheld(event) => Verdict::Withheld,
            Ok(event) => match outcomes.next().expect("every event has an outcome") {
                (Outcome::Entry(()), result) => Verdict::New(result),
                (Outcome::Repeat | Outcome::Exists, _) => Verdict::Repeat,
                (Outcome::Conflict(conflict), _) => {
                    Verdict::Invalid(Invalid::conflict(conflict, event.order_id().cloned()))
                }
            },
            Err(invalid) => Verdict::Invalid(invalid.clone()),
        };
        let verdicts = Vec::from_iter(read.iter().map(|read| Vec::from_iter(read.events.iter().map(&mut verdict))));
        self.tally.dead_letters_closed += self.update_letters(&read, &verdicts).await?;
        for (Read { origin, events }, verdicts) in read.iter().zip(verdicts) {
            if events.is_empty() {
                self.tally.add(origin, None, Verdict::Skipped);
            }
            events
                .iter()
                .zip(verdicts)
                .for_each(|(event, verdict)| self.tally.add(origin, event.as_ref().ok(), verdict));
        }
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
    async fn unsafe_sets(&self, events: &[&Event]) -> Result<HashSet<Id>> {
        let sets: Vec<Event> = events
            .iter()
            .copied()
            .filter(|event| !self.allow_stock_set && blind_set(event).is_some())
            .cloned()
            .collect();
        let outcomes = Preview::outcomes(&self.pool.engine, &sets).await?;
        let new = sets.iter().zip(outcomes).filter(|(_, outcome)| *outcome == Outcome::Entry(()));
        Ok(new.filter_map(|(event, _)| blind_set(event).cloned()).collect())
    }

    /// Closes the dead letters of what has now been handled, and counts them. Those that stay get today's cause.
    async fn update_letters(&self, read: &[Read], verdicts: &[Vec<Verdict>]) -> Result<u64> {
        let (mut handled, mut sources, mut causes) = (Vec::new(), Vec::new(), Vec::new());
        for (Read { origin, .. }, verdicts) in read.iter().zip(verdicts) {
            match (origin, Invalid::chief(verdicts.iter().filter_map(Verdict::cause))) {
                (Origin::DeadLetter(id, Some(filed)), Some(cause)) if cause != filed => causes.push((*id, cause)),
                (_, Some(_)) | (Origin::Line(_, None), _) => {}
                _ if matches!(verdicts[..], [Verdict::Withheld]) => {}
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
