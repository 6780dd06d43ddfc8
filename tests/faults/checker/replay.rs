//! Explains every entry by an input record, and every input record by an entry, a repeat or a dead letter.

use std::collections::{BTreeMap, HashMap, VecDeque};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::entry::{Decision, Entry, Source, Status};
use super::event::{Change, Event};
use super::model::{Model, Outcome};
use super::{DeadLetter, History, Input};

/// The state that the history ends in, if it is a valid one.
pub fn replay(history: &History, ledger: &[Entry]) -> Result<Model> {
    let mut replay = Replay::new(history);
    for entry in ledger {
        replay.explain(entry).with_context(|| format!("at seq {}", entry.seq))?;
    }
    for input in std::mem::take(&mut replay.unread).into_values().flatten() {
        replay.pass_over(input)?;
    }
    if let Some(letter) = replay.dead_letters.into_values().flatten().next() {
        bail!("undeserved dead letter ({}) for {}: {}", letter.code, letter.source, letter.value);
    }
    Ok(replay.model)
}

struct Replay<'a> {
    model: Model,
    unread: BTreeMap<(&'a str, i32), VecDeque<&'a Input>>,
    dead_letters: HashMap<&'a Source, Vec<&'a DeadLetter>>,
    /// By order: when Kafka first acknowledged a valid payment, and when the hold ends.
    paid_at: HashMap<String, i64>,
    deadlines: HashMap<String, i64>,
    /// The least that a clock could have made of it.
    grace_ms: i64,
}

impl<'a> Replay<'a> {
    fn new(history: &'a History) -> Self {
        let mut unread = BTreeMap::<_, VecDeque<_>>::new();
        let mut paid_at = HashMap::new();
        for input in &history.inputs {
            unread.entry((input.source.topic.as_str(), input.source.partition)).or_default().push_back(input);
            if let (Some(at), Ok(Event::Paid(paid))) = (input.acknowledged_at, Event::parse(&input.value)) {
                paid_at.entry(paid.order_id).and_modify(|first| *first = at.min(*first)).or_insert(at);
            }
        }
        let mut dead_letters = HashMap::<_, Vec<_>>::new();
        for letter in &history.dead_letters {
            dead_letters.entry(&letter.source).or_default().push(letter);
        }
        let (model, deadlines) = Default::default();
        Self { model, unread, dead_letters, paid_at, deadlines, grace_ms: history.grace_ms - history.skew_ms }
    }

    fn explain(&mut self, entry: &'a Entry) -> Result<()> {
        let published = &entry.decision;
        let outcome = match (&entry.source, &published.order_id) {
            (Some(source), _) => {
                let input = self.read_up_to(source)?;
                let event = Event::parse(&input.value).ok().context("an invalid record was decided")?;
                self.note_deadline(input, &event, entry)?;
                self.model.apply(&event)
            }
            (None, Some(order)) => self.expire(order, entry)?,
            (None, None) => self.model.change(&command_line_change(published).context("incomplete stock change")?),
        };
        match outcome {
            Outcome::Entry(due) if *due == *published => Ok(()),
            Outcome::Entry(due) => bail!("not what the rules give: {}", differences(&due, published)),
            other => bail!("decided twice: the rules give {other:?}, but there is {}", json!(published)),
        }
    }

    /// A partition is decided in order, so the records before `source` must by now have nothing left to do.
    fn read_up_to(&mut self, source: &'a Source) -> Result<&'a Input> {
        loop {
            let queue = self.unread.get_mut(&(source.topic.as_str(), source.partition));
            match queue.and_then(VecDeque::pop_front) {
                Some(input) if input.source.offset == source.offset => return Ok(input),
                Some(input) if input.source.offset < source.offset => self.pass_over(input)?,
                _ => bail!("{source} was decided twice, out of its partition's order, or never sent"),
            }
        }
    }

    /// Checks a record that has no entry. A repeat or a conflict stays one for ever, so checking late is sound.
    fn pass_over(&mut self, input: &Input) -> Result<()> {
        let Input { source, value, .. } = input;
        let code = match Event::parse(value).map(|event| self.model.apply(&event)) {
            Ok(Outcome::Repeat) => return Ok(()),
            Ok(Outcome::Entry(due)) => {
                bail!("lost or overtaken event: {source} should have given {}: {value}", due.kind)
            }
            Ok(Outcome::Conflict) => "conflict",
            Err(code) => code,
        };
        let letters = self.dead_letters.remove(source);
        for letter in letters.with_context(|| format!("lost event: {source} has no dead letter ({code}): {value}"))? {
            ensure!(letter.code == code, "the dead letter for {source} says {}, not {code}", letter.code);
            ensure!(letter.value == *value, "the dead letter for {source} does not hold the original value");
        }
        Ok(())
    }

    fn note_deadline(&mut self, input: &Input, event: &Event, entry: &Entry) -> Result<()> {
        match (event, entry.expires_at, entry.decision.status == Some(Status::Reserved)) {
            (Event::Created(created), Some(deadline), true) => {
                let start = created.hold_seconds.map_or(entry.decided_at, |seconds| deadline - seconds * 1000);
                let has_lapsed = start >= input.timestamp && deadline + self.grace_ms < entry.decided_at;
                ensure!(start == entry.decided_at || has_lapsed, "the hold is not as long as was asked");
                self.deadlines.insert(created.order_id.clone(), deadline);
            }
            (_, None, false) => {}
            _ => bail!("expires_at belongs on stock.reserved, and only there"),
        }
        Ok(())
    }

    fn expire(&mut self, order: &str, entry: &Entry) -> Result<Outcome> {
        let deadline = *self.deadlines.get(order).with_context(|| format!("the timer ended {order}, never held"))?;
        ensure!(entry.decided_at >= deadline, "the timer ended {order} before its deadline");
        if let Some(&paid_at) = self.paid_at.get(order) {
            let to_spare = deadline + self.grace_ms - paid_at;
            ensure!(to_spare < 0, "the timer ended {order}, which paid in time with {to_spare} ms to spare");
        }
        Ok(self.model.time_out(order))
    }
}

/// The command line leaves no input record, so its request is taken from the result.
fn command_line_change(published: &Decision) -> Option<Change> {
    Some(Change { id: published.change_id.clone()?, item: published.item()?, request: published.request.clone()? })
}

fn differences(due: &Decision, published: &Decision) -> String {
    let (due, published) = (json!(due), json!(published));
    let fields = due.as_object().into_iter().flatten().filter(|(name, value)| published[name] != **value);
    let fields = fields.map(|(name, value)| format!("{name} is {}, not {value}", published[name]));
    fields.collect::<Vec<_>>().join("; ")
}
