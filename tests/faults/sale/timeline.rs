//! When each event was sent and its result read, in Unix milliseconds.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::checker::Source;
use crate::support::now;

struct Sent {
    at: i64,
    acknowledged_at: i64,
}

#[derive(Default)]
pub struct Timeline {
    pub sent: usize,
    /// When no worker ran, and when the timer was paused.
    pub outages: Vec<Range<i64>>,
    pub pauses: Vec<Range<i64>>,
    events: HashMap<Source, Sent>,
    seqs: HashSet<u64>,
    /// First deliveries of results, in the order in which they were read.
    arrivals: Vec<(i64, Option<Source>)>,
}

impl Timeline {
    pub fn note_acknowledgement(&mut self, source: Source, sent_at: i64) {
        self.events.insert(source, Sent { at: sent_at, acknowledged_at: now() });
    }

    pub fn note_result(&mut self, seq: u64, source: Option<Source>) {
        if self.seqs.insert(seq) {
            self.arrivals.push((now(), source));
        }
    }

    pub fn acknowledged_at(&self, source: &Source) -> Option<i64> {
        Some(self.events.get(source)?.acknowledged_at)
    }

    /// How many input partitions have given a result for an event sent after `since`.
    pub fn partitions_flowing(&self, since: i64) -> usize {
        let sources = self.arrivals_in(&(since..i64::MAX)).iter().flat_map(|(_, source)| source);
        let fresh = sources.filter(|source| self.events.get(source).is_some_and(|sent| sent.at > since));
        fresh.map(|source| (&source.topic, source.partition)).collect::<HashSet<_>>().len()
    }

    /// The longest time within `span` in which no new result came.
    pub fn longest_silence(&self, span: &Range<i64>) -> i64 {
        let arrivals = self.arrivals_in(span).iter().map(|(at, _)| *at);
        let times: Vec<_> = [span.start].into_iter().chain(arrivals).chain([span.end]).collect();
        times.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0)
    }

    /// The longest time from sending an event to reading its result, among the results read within `span`.
    pub fn longest_wait(&self, span: &Range<i64>) -> i64 {
        self.arrivals_in(span).iter().filter_map(|arrival| self.wait(arrival)).max().unwrap_or(0)
    }

    /// How long the event of the latest result had to wait for it.
    pub fn latest_wait(&self) -> i64 {
        self.arrivals.iter().rev().find_map(|arrival| self.wait(arrival)).unwrap_or(0)
    }

    fn wait(&self, (at, source): &(i64, Option<Source>)) -> Option<i64> {
        Some(at - self.events.get(source.as_ref()?)?.at)
    }

    fn arrivals_in(&self, span: &Range<i64>) -> &[(i64, Option<Source>)] {
        let index = |time| self.arrivals.partition_point(|(at, _)| *at < time);
        &self.arrivals[index(span.start)..index(span.end)]
    }
}
