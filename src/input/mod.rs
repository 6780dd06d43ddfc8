//! From topics to events: reads the partitions in time order, and decodes their records.
//!
//! A record goes through `reader` and `merge`, and then `decode` makes it events of a `batch`, with the help of
//! the schema `registry` and a `jq` program if the settings name them.

mod batch;
mod decode;
pub mod jq;
pub mod loss;
mod merge;
mod reader;
mod registry;
mod scan;

use std::sync::Arc;

pub use batch::{BACKLOG_AGE, Batch, Records};
pub use decode::{Decoder, NativeField, Reading, RequestDecoder, field, native_fields, unframed};
pub use reader::{FULL, IDLE_AFTER, Reader};
pub use registry::Registry;
pub use scan::Scan;

use crate::{
    domain::{Offsets, Partition, TopicIds},
    error::{Error, Result, Server},
    ports::{Host, Input, Point},
    settings::Topics,
};

/// Kafka's topics, to read.
#[derive(Clone)]
pub struct Log {
    pub port: Arc<dyn Input>,
    host: Arc<dyn Host>,
    /// The input topics, in the order of an order's life.
    ranked: Arc<[String]>,
}

impl Log {
    pub fn new(port: Arc<dyn Input>, host: Arc<dyn Host>, topics: &Topics) -> Self {
        Self { port, host, ranked: topics.inputs().map(String::from).collect() }
    }

    /// Fails if a topic does not exist.
    pub async fn partitions(&self, topics: impl IntoIterator<Item = &str>) -> Result<Vec<Partition>> {
        let mut partitions = Vec::new();
        for topic in Vec::from_iter(topics) {
            let missing = || Error::Uninitialised(Server::Kafka, format!("there is no topic {topic:?}"));
            let count = self.port.partition_count(topic).await?.ok_or_else(missing)?;
            partitions.extend((0..count).map(|number| Partition { topic: topic.into(), number }));
        }
        Ok(partitions)
    }

    /// As [`Log::partitions`], each with its topic's id.
    pub async fn topic_ids(&self, topics: impl IntoIterator<Item = &str>) -> Result<TopicIds> {
        let mut ids = TopicIds::new();
        for topic in Vec::from_iter(topics) {
            let (partitions, id) = (self.partitions([topic]).await?, self.port.topic_id(topic).await?);
            ids.extend(partitions.into_iter().map(|partition| (partition, id)));
        }
        Ok(ids)
    }

    pub async fn offsets(&self, partitions: &[Partition], point: Point) -> Result<Offsets> {
        self.port.offsets(partitions, point).await
    }

    /// As [`Log::offsets`], for all the partitions that the topics have now.
    pub async fn offsets_of(&self, topics: impl IntoIterator<Item = &str>, point: Point) -> Result<Offsets> {
        self.offsets(&self.partitions(topics).await?, point).await
    }
}
