//! Reads records as events.
//!
//! Every shape takes one path. A value becomes JSON, by its schema if it has one, and a jq program may make that several.
//! The settings compile to a `Shape`, which picks the wanted values out of each without copying them; `order` and
//! `change` then check those values and build the action.

mod change;
mod frame;
mod mapper;
mod native;
mod order;
mod picker;
mod request;
mod shape;
mod value;

use std::{
    borrow::Cow,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

pub use frame::unframed;
pub use native::{NativeField, field, native_fields};
pub use request::RequestDecoder;

use self::{change::ChangeFields, mapper::Mapper};
use super::{
    jq::{self, Events, Runner},
    registry::Registry,
};
use crate::{
    domain::{Action, Code, EventType, Id, Invalid, Record},
    error::{Error, Result, panic_message},
    settings::{Settings, Topics},
};

/// A schema or a program can make a small record large, so decoding pauses once it has made this much.
const ROOM: usize = 8 << 20;

pub struct Decoder {
    topics: Topics,
    registry: Option<Registry>,
    /// People write JSON, whatever the topics have.
    reads_files: bool,
    jq: Option<Arc<Runner>>,
    mapper: Mapper,
}

/// One of a record's events, or why it could not be read.
#[derive(Debug, PartialEq)]
pub struct Reading {
    pub action: Result<Action, Invalid>,
    kind: Option<EventType>,
}

/// A record, as far as this process can take it.
enum Opened {
    Read(Vec<Reading>),
    ForProgram(String),
}

impl Decoder {
    pub fn new(settings: &Settings) -> Result<Self> {
        let compile = |source| Runner::new(source).map_err(|at| format!("the jq program does not compile: {at}"));
        let jq = settings.input.program().and_then(|source| source.map(compile).transpose());
        Ok(Self {
            topics: settings.topics.clone(),
            registry: Registry::new(&settings.input)?,
            reads_files: false,
            jq: jq.map_err(Error::Setup)?.map(Arc::new),
            mapper: Mapper::new(settings).map_err(Error::Setup)?,
        })
    }

    pub fn for_files(settings: &Settings) -> Result<Self> {
        Ok(Self { reads_files: true, ..Self::new(settings)? })
    }

    pub fn registry(&self) -> Option<&Registry> {
        self.registry.as_ref()
    }

    /// Whether a JSON list can be a record.
    pub fn takes_lists(&self) -> bool {
        self.jq.is_some()
    }

    /// The events of each of the first records: at least one, and usually all. A record with none is a skip.
    pub async fn decode(&self, records: &[&Record]) -> Result<Vec<Vec<Reading>>> {
        let (mut decoded, mut asked, mut requests, mut bytes) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for &record in records {
            let value = self.value(record).await?;
            bytes += value.as_ref().map_or(0, |value| value.as_deref().map_or(0, <[u8]>::len));
            let opened = value.and_then(|value| without_panic(|| self.open(record, value.as_deref())));
            decoded.push(match opened {
                Ok(Opened::Read(readings)) => readings,
                Ok(Opened::ForProgram(request)) => {
                    asked.push((decoded.len(), record));
                    requests.push(request);
                    Vec::new()
                }
                Err(cause) => self.unreadable(record, cause),
            });
            if bytes >= ROOM {
                break;
            }
        }
        if let Some(jq) = self.jq.as_ref().filter(|_| !requests.is_empty()) {
            let answers = jq.clone().run(requests, ROOM).await?;
            decoded.truncate(asked.get(answers.len()).map_or(usize::MAX, |(unanswered, _)| *unanswered));
            for ((index, record), events) in asked.into_iter().zip(answers) {
                decoded[index] = self.outputs(record, events);
            }
        }
        Ok(decoded)
    }

    /// Gives `take` the index and the events of every record, in order.
    pub async fn decode_each(&self, records: &[&Record], mut take: impl FnMut(usize, Vec<Reading>)) -> Result<()> {
        let mut index = 0;
        while index < records.len() {
            for readings in self.decode(&records[index..]).await? {
                take(index, readings);
                index += 1;
            }
        }
        Ok(())
    }

    /// As JSON, unless it is invalid. `None` for a tombstone.
    async fn value<'a>(&self, record: &'a Record) -> Result<Result<Option<Cow<'a, [u8]>>, Invalid>> {
        let has_schema = |value: &[u8]| {
            !value.is_empty() && record.source.topic != self.topics.stock && (!self.reads_files || value[0] == 0)
        };
        match (&self.registry, record.value.as_deref()) {
            (Some(registry), Some(value)) if has_schema(value) => Ok(match frame::check_size(value) {
                Ok(()) => registry.json(value).await?.map(|json| Some(json.into_bytes().into())),
                Err(cause) => Err(cause),
            }),
            _ => Ok(Ok(frame::value_of(record).map(Cow::Borrowed))),
        }
    }

    fn open(&self, record: &Record, value: Option<&[u8]>) -> Result<Opened, Invalid> {
        let Some(value) = value else { return Ok(Opened::Read(Vec::new())) };
        frame::open(value, |json| {
            let change = match record.topic() {
                Some(topic) => (topic == self.topics.stock).then(|| ChangeFields::parse(json)).transpose()?,
                None => ChangeFields::parse(json).ok().filter(ChangeFields::is_change),
            };
            match (change, &self.jq) {
                (Some(fields), _) => self.mapper.change(&fields).map(Opened::Read),
                (None, Some(_)) => frame::expect_json(json).map(|()| Opened::ForProgram(jq::request(json, record))),
                (None, None) => self.mapper.order(json, record, self.type_of(record)).map(Opened::Read),
            }
        })
    }

    fn unreadable(&self, record: &Record, cause: Invalid) -> Vec<Reading> {
        let given = self.type_of(record);
        // A record that a header marks as ignored need not even be JSON.
        let is_mixed = given.is_none() && record.source.topic != self.topics.stock;
        if is_mixed && self.mapper.outside_kind(record) == Ok(None) {
            return Vec::new();
        }
        // A program can give any type on any topic.
        vec![Reading { action: Err(cause), kind: given.filter(|_| self.jq.is_none()) }]
    }

    fn outputs(&self, record: &Record, events: Events) -> Vec<Reading> {
        let invalid = |cause| vec![Reading { action: Err(cause), kind: None }];
        let read = |(number, event): (usize, Vec<u8>)| {
            let readings = without_panic(|| self.mapper.output(&event, self.type_of(record))).unwrap_or_else(invalid);
            readings.into_iter().map(move |Reading { action, kind }| Reading {
                action: action.map_err(|cause| cause.about(format_args!("jq's event {number}:"))),
                kind,
            })
        };
        events.map_or_else(invalid, |events| (1..).zip(events).flat_map(read).collect())
    }

    fn type_of(&self, record: &Record) -> Option<EventType> {
        self.topics.type_of(&record.source.topic)
    }
}

impl Reading {
    /// The order that this pays, or may have been meant to. `named` is the one that its record is known to be about.
    pub fn payer<'a>(&'a self, named: Option<&'a Id>) -> Option<&'a Id> {
        let order = match &self.action {
            Ok(Action::Order(id, _)) => Some(id),
            Ok(_) => None,
            Err(cause) => cause.order_id.as_ref().or(named),
        };
        order.filter(|_| self.kind.is_none_or(EventType::may_keep_a_hold))
    }
}

/// A bug that one record meets must not stop the sale, as it would at every restart.
fn without_panic<T>(read: impl FnOnce() -> Result<T, Invalid>) -> Result<T, Invalid> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|panic| {
        let message = format_args!("stockd failed on this record, which is a bug: {}", panic_message(&*panic));
        Err(Invalid::new(Code::Malformed, message))
    })
}

#[cfg(test)]
mod tests;
