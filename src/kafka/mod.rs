//! Kafka: where events come from, and where results, levels and dead letters go.

mod client;
mod consumer;
mod describe;
mod inspect;
mod message;
mod producer;
mod token;
mod topics;
mod transactions;

use std::sync::{Arc, OnceLock};

use client::{Detached, LastError};
pub use describe::Rights;
pub use inspect::{Cluster, Presence, Topic};
use rdkafka::{ClientConfig, Offset, TopicPartitionList, consumer::BaseConsumer};
pub use transactions::transactional_id;

use crate::{
    domain::{Offsets, Partition},
    error::Result,
    input::Log,
    ports::ThisHost,
    settings::{Settings, Topics},
};

#[derive(Clone)]
pub struct Kafka(Arc<Shared>);

struct Shared {
    config: ClientConfig,
    group: String,
    topics: Topics,
    /// Asks for metadata and offsets, and sees the ends of open transactions.
    inspector: Detached<BaseConsumer<LastError>>,
    /// Sees only what a reader would.
    stable_inspector: Detached<BaseConsumer<LastError>>,
    /// Commits offsets to the group, which nobody joins.
    reporter: OnceLock<Option<Detached<BaseConsumer<LastError>>>>,
}

impl Kafka {
    /// Checks the settings. It does not wait for a broker, but may for `kafka.token_command`.
    pub fn new(settings: &Settings) -> Result<Self> {
        let config = client::config(&settings.kafka)?;
        settings.kafka.token_command.as_deref().map(token::keep_renewing).transpose()?;
        let inspector =
            |isolation| client::create(config.clone().set("isolation.level", isolation), LastError::default());
        Ok(Self(Arc::new(Shared {
            inspector: inspector("read_uncommitted")?,
            stable_inspector: inspector("read_committed")?,
            group: settings.kafka.group.clone(),
            reporter: OnceLock::new(),
            topics: settings.topics.clone(),
            config,
        })))
    }

    pub fn log(&self) -> Log {
        Log::new(Arc::new(self.clone()), Arc::new(ThisHost), &self.0.topics)
    }

    /// The brokers and the user's properties.
    fn config(&self) -> ClientConfig {
        self.0.config.clone()
    }

    /// As [`Kafka::config`], over `tuning`, and under what the promises depend on.
    fn config_with(&self, tuning: &[(&str, &str)], fixed: &[(&str, &str)]) -> ClientConfig {
        let mut config = self.config();
        for (name, value) in tuning.iter().filter(|(name, _)| self.0.config.get(name).is_none()).chain(fixed) {
            config.set(*name, *value);
        }
        config
    }
}

fn list<'a>(positions: impl IntoIterator<Item = (&'a Partition, Offset)>) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in positions {
        list.add_partition_offset(&partition.topic, partition.number, offset).expect("offsets are never negative");
    }
    list
}

fn list_of(offsets: &Offsets) -> TopicPartitionList {
    list(offsets.iter().map(|(partition, offset)| (partition, Offset::Offset(*offset.max(&0)))))
}

/// Those of the list's partitions that have a definite offset.
fn offsets_in(list: &TopicPartitionList) -> Offsets {
    let definite = list.elements().into_iter().filter_map(|element| match element.offset() {
        Offset::Offset(offset) => {
            Some((Partition { topic: element.topic().into(), number: element.partition() }, offset))
        }
        _ => None,
    });
    definite.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ports::{Input, Point};

    #[test]
    fn a_fetch_may_be_given_any_limit() {
        for bytes in ["4096", "400000", "8000000"] {
            let variables =
                [("STOCKD_KAFKA__BROKERS", "127.0.0.1:1"), ("STOCKD_KAFKA__PROPERTIES__FETCH_MAX_BYTES", bytes)];
            let settings = Settings::load(None, variables.map(|(name, value)| (name.into(), value.into()))).unwrap();
            assert_eq!(
                Kafka::new(&settings)
                    .and_then(|kafka| kafka.consumer(Point::Stable, false))
                    .err()
                    .map(|error| error.to_string()),
                None
            );
        }
    }
}
