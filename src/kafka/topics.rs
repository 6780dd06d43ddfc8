//! Topics, their partitions and their offsets.

use std::{collections::HashSet, time::Duration};

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use rdkafka::{
    Offset,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    consumer::{BaseConsumer, CommitMode, Consumer},
    error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code},
};

use super::{
    Kafka,
    client::{self, Detached, LastError, classify},
    consumer::KafkaConsumer,
    describe, list, list_of, offsets_in,
};
use crate::{
    domain::{Hash, Offsets, Partition},
    error::{Error, Result, Server},
    ports::{self, Backoff, Input, Point},
    settings::Topics,
};

pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(4);
const COMMIT_TIMEOUT: Duration = Duration::from_secs(2);
const CREATE_TIMEOUT: Duration = Duration::from_secs(30);
/// Room for the largest allowed record and the headers that say what is wrong with it.
const DEAD_LETTER_BYTES: &str = "2097152";
/// The newest segment is never compacted, and by default lasts a week. Some hosted brokers allow none under four hours.
const LEVEL_SEGMENT_MS: &str = "14400000";

#[async_trait]
impl Input for Kafka {
    async fn partition_count(&self, topic: &str) -> Result<Option<i32>> {
        let name = topic.to_owned();
        let described = self.inspect(false, move |client| {
            let metadata = client.fetch_metadata(Some(&name), CALL_TIMEOUT)?;
            Ok(metadata.topics().first().map(|topic| (topic.error().map(Code::from), topic.partitions().len() as i32)))
        });
        match described.await? {
            Some((None, count)) => Ok(Some(count)),
            None | Some((Some(Code::UnknownTopicOrPartition), _)) => Ok(None),
            Some((Some(code), _)) => Err(classify(code, format_args!("topic {topic}: {code}"))),
        }
    }

    async fn topic_id(&self, topic: &str) -> Result<Option<Hash>> {
        let name = topic.to_owned();
        let ask = move |client: &BaseConsumer<_>| {
            describe::topic_id(client.client(), &name, CALL_TIMEOUT).map_err(KafkaError::MetadataFetch)
        };
        self.inspect(false, ask).await
    }

    async fn cluster_id(&self) -> Result<Option<String>> {
        self.inspect(false, |client| Ok(client.client().fetch_cluster_id(CALL_TIMEOUT))).await
    }

    async fn offsets(&self, partitions: &[Partition], point: Point) -> Result<Offsets> {
        let (stable, time) = match point {
            Point::Earliest => (false, Offset::Beginning),
            Point::End => (false, Offset::End),
            Point::Stable | Point::Time(_) => (true, Offset::End),
        };
        let mut offsets = self.look_up(partitions, stable, time).await?;
        if let Some(silent) = partitions.iter().find(|partition| !offsets.contains_key(partition)) {
            return Err(Server::Kafka.outage(format_args!("{silent} gave no offset")));
        }
        if let Point::Time(time) = point {
            offsets.extend(self.look_up(partitions, true, Offset::Offset(time.0.max(0))).await?);
        }
        Ok(offsets)
    }

    async fn report_to_group(&self, offsets: &Offsets) -> bool {
        let (kafka, offsets) = (self.clone(), list_of(offsets));
        let commit = tokio::task::spawn_blocking(move || {
            let fixed = [("group.id", kafka.0.group.as_str()), ("enable.auto.commit", "false")];
            let create = || client::create(&kafka.config_with(&[], &fixed), LastError::default()).ok();
            let client = kafka.0.reporter.get_or_init(create).as_ref()?;
            while client.poll(Duration::ZERO).is_some() {}
            let committed = client.commit(&offsets, CommitMode::Sync);
            committed.inspect_err(|error| tracing::debug!("kafka.group did not take the offsets: {error}")).ok()
        });
        matches!(tokio::time::timeout(COMMIT_TIMEOUT, commit).await, Ok(Ok(Some(()))))
    }

    fn consumer(&self, towards: Point, is_for_few: bool) -> Result<Box<dyn ports::Consumer>> {
        Ok(Box::new(KafkaConsumer::new(self, towards, is_for_few)?))
    }

    fn spawn(&self, reading: BoxFuture<'static, ()>) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
        std::thread::spawn(move || runtime.expect("timers alone need nothing of the system").block_on(reading));
    }
}

impl Kafka {
    async fn look_up(&self, partitions: &[Partition], stable: bool, time: Offset) -> Result<Offsets> {
        if partitions.is_empty() {
            return Ok(Offsets::new());
        }
        let times = list(partitions.iter().map(|partition| (partition, time)));
        self.inspect(stable, move |client| {
            let ask = || {
                let found = client.offsets_for_times(times.clone(), CALL_TIMEOUT)?;
                found.elements().iter().try_for_each(|element| element.error()).map(|()| offsets_in(&found))
            };
            match ask() {
                // A client learns of a new partition only when it asks for the topic.
                Err(error) if error.rdkafka_error_code() == Some(Code::UnknownPartition) => {
                    for topic in HashSet::<_>::from_iter(times.elements().iter().map(|element| element.topic())) {
                        client.fetch_metadata(Some(topic), CALL_TIMEOUT)?;
                    }
                    ask()
                }
                answer => answer,
            }
        })
        .await
    }

    pub(super) async fn inspect<T: Send + 'static>(
        &self,
        stable: bool,
        call: impl FnOnce(&BaseConsumer<LastError>) -> KafkaResult<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.0.clone();
        let blocking = tokio::task::spawn_blocking(move || {
            let client = if stable { &shared.stable_inspector } else { &shared.inspector };
            let answer = call(client);
            let patience = Duration::from_millis(if answer.is_ok() { 0 } else { 20 });
            while client.poll(patience).is_some() {}
            answer.inspect(|_| client.context().forget()).map_err(|error| client.context().explain(&error))
        });
        blocking.await.map_err(|error| Error::Unexpected(format!("asking Kafka: {error}")))?
    }

    /// Creates those of the topics that are missing, waits until they can be used, and returns their names.
    pub async fn create_missing<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
        topics: &Topics,
    ) -> Result<Vec<&'a str>> {
        let mut missing = Vec::new();
        for name in Vec::from_iter(names) {
            if self.partition_count(name).await?.is_none() {
                missing.push(name);
            }
        }
        if missing.is_empty() {
            return Ok(missing);
        }
        let new = missing.iter().map(|name| {
            let topic = NewTopic::new(name, topics.partitions, TopicReplication::Fixed(topics.replication));
            if *name == topics.dead_letters {
                topic.set("max.message.bytes", DEAD_LETTER_BYTES)
            } else if Some(*name) == topics.levels() {
                topic.set("cleanup.policy", "compact").set("segment.ms", LEVEL_SEGMENT_MS)
            } else {
                topic
            }
        });
        let admin: Detached<AdminClient<_>> = client::create(&self.config(), LastError::default())?;
        let options = AdminOptions::new().request_timeout(Some(CREATE_TIMEOUT)).operation_timeout(Some(CREATE_TIMEOUT));
        let answers = admin.create_topics(&Vec::from_iter(new), &options).await;
        for answer in answers.map_err(|error| admin.inner().context().explain(&error))? {
            match answer {
                Ok(_) | Err((_, Code::TopicAlreadyExists)) => {}
                Err((name, code)) => {
                    return Err(Error::Setup(format!(
                        "Kafka would not create the topic {name}: {code}; check topics.replication, or create it yourself"
                    )));
                }
            }
        }
        self.wait_for_leaders(&missing).await.map(|()| missing)
    }

    /// A new topic is listed before it can be used.
    pub async fn wait_for_leaders(&self, names: &[&str]) -> Result<()> {
        let usable = async {
            let (log, mut backoff) = (self.log(), Backoff::default());
            while log.offsets_of(names.iter().copied(), Point::End).await.is_err() {
                backoff.wait().await;
            }
        };
        let waited = tokio::time::timeout(CREATE_TIMEOUT, usable).await;
        waited.map_err(|_| Server::Kafka.outage(format_args!("some of {} have no leaders", names.join(", "))))
    }
}
