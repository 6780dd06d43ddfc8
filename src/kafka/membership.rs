//! A worker's place in the consumer group, which only shares out the partitions.
//!
//! It reads no records and has its own thread, so no outage of another server can get the worker evicted. Two workers
//! may read one partition for a moment: each decides it in order, and whoever is second finds repeats.

use std::{sync::Arc, thread::JoinHandle, time::Duration};

use rdkafka::{
    ClientContext,
    config::RDKafkaLogLevel,
    consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance},
    error::{KafkaError, RDKafkaErrorCode as Code},
};
use tokio::sync::watch;

use super::{
    Kafka,
    client::{self, Detached, classify},
    list_of,
};
use crate::{
    domain::{Offsets, Partition},
    error::{Error, Result, Server},
};

const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);

/// Six seconds is the shortest session that brokers allow by default. A dead worker's partitions wait that long.
const TUNING: &[(&str, &str)] =
    &[("session.timeout.ms", "6000"), ("heartbeat.interval.ms", "500"), ("topic.metadata.refresh.interval.ms", "5000")];

/// `None` until the group has answered.
type Assignment = Option<Result<Vec<Partition>>>;

/// Dropping it leaves the group.
pub struct Membership {
    consumer: Arc<BaseConsumer<Listener>>,
    assignment: watch::Receiver<Assignment>,
    poller: JoinHandle<()>,
}

struct Listener(watch::Sender<Assignment>);

impl Kafka {
    pub fn join(&self, topics: &[&str]) -> Result<Membership> {
        let fixed = [
            ("group.id", self.0.group.as_str()),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            // It gives one worker the same partition of every topic, and so the events of one order, if they are keyed.
            ("partition.assignment.strategy", "range"),
        ];
        let (sender, assignment) = watch::channel(None);
        let consumer: Detached<BaseConsumer<_>> = client::create(&self.config_with(TUNING, &fixed), Listener(sender))?;
        consumer.subscribe(topics).map_err(|error| Server::Kafka.outage(error))?;
        let consumer = Arc::new(consumer.into_inner());
        let polled = consumer.clone();
        let poller = std::thread::spawn(move || {
            while Arc::strong_count(&polled) > 1 {
                if let Some(Err(error)) = polled.poll(Duration::from_millis(100)) {
                    polled.context().fail_if_hopeless(&error);
                }
            }
        });
        Ok(Membership { consumer, assignment, poller })
    }
}

impl Membership {
    /// Waits for an assignment other than `current`. After an error, join again.
    pub async fn assignment_after(&self, current: Option<&[Partition]>) -> Result<Vec<Partition>> {
        let differs = |assignment: &Assignment| {
            assignment.as_ref().is_some_and(|new| new.as_deref().ok() != current || new.is_err())
        };
        let assignment = self.assignment.clone().wait_for(differs).await.ok().and_then(|assignment| assignment.clone());
        assignment.unwrap_or_else(|| Err(Server::Kafka.outage("the worker has left its group")))
    }

    /// For lag monitors only: workers resume from MySQL's positions, so a failure does not matter.
    pub fn report(&self, offsets: &Offsets) {
        self.consumer.commit(&list_of(offsets), CommitMode::Async).ok();
    }

    /// Tells the group, so that the others need not wait for the session to end.
    pub async fn leave(self) {
        let Self { consumer, poller, .. } = self;
        drop(consumer);
        tokio::time::timeout(LEAVE_TIMEOUT, tokio::task::spawn_blocking(|| poller.join())).await.ok();
    }
}

impl Listener {
    fn fail_if_hopeless(&self, error: &KafkaError) {
        let hopeless = match error {
            KafkaError::MessageConsumptionFatal(_) => Server::Kafka.outage(error),
            KafkaError::MessageConsumption(
                code @ (Code::GroupAuthorizationFailed | Code::TopicAuthorizationFailed),
            ) => classify(*code, format_args!("joining kafka.group: {code}")),
            KafkaError::MessageConsumption(code @ (Code::InvalidSessionTimeout | Code::InconsistentGroupProtocol)) => {
                Error::Setup(format!(
                    "cannot join kafka.group: {code}; check that only stockd uses it, and session.timeout.ms"
                ))
            }
            _ => return,
        };
        self.0.send_replace(Some(Err(hopeless)));
    }
}

impl ClientContext for Listener {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, "librdkafka: {message}");
    }

    fn error(&self, _: KafkaError, reason: &str) {
        tracing::debug!("librdkafka: {reason}");
    }
}

impl ConsumerContext for Listener {
    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        if let Rebalance::Assign(list) = rebalance {
            // Records that come regardless are dropped.
            consumer.pause(list).ok();
            let partitions =
                list.elements().into_iter().map(|at| Partition { topic: at.topic().into(), number: at.partition() });
            let mut partitions = Vec::from_iter(partitions);
            partitions.sort_unstable();
            self.0.send_replace(Some(Ok(partitions)));
        }
    }
}
