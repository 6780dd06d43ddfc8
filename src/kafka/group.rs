//! The consumer group, which nobody joins: it only shows lag monitors how far the pool has read.

use std::{sync::Arc, time::Duration};

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};

use super::{
    Kafka,
    client::{self, Complaints, Detached},
    list_of,
};
use crate::{domain::Offsets, error::Result};

const COMMIT_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Group(Arc<Detached<BaseConsumer<Complaints>>>);

impl Kafka {
    pub fn group(&self) -> Result<Group> {
        let fixed = [("group.id", self.0.group.as_str()), ("enable.auto.commit", "false")];
        Ok(Group(Arc::new(client::create(&self.config_with(&[], &fixed), Complaints::default())?)))
    }
}

impl Group {
    /// Returns whether Kafka took them. Workers resume from MySQL's positions, so a failure stops nothing.
    pub async fn report(&self, offsets: &Offsets) -> bool {
        let (consumer, offsets) = (self.0.clone(), list_of(offsets));
        let commit = tokio::task::spawn_blocking(move || {
            while consumer.poll(Duration::ZERO).is_some() {}
            let committed = consumer.commit(&offsets, CommitMode::Sync);
            committed.inspect_err(|error| tracing::debug!("kafka.group did not take the offsets: {error}"))
        });
        matches!(tokio::time::timeout(COMMIT_TIMEOUT, commit).await, Ok(Ok(Ok(()))))
    }
}
