//! librdkafka passes over aborted records without a word, so a merge could wait for them for ever.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use rdkafka::{
    ClientConfig, Message,
    consumer::{BaseConsumer, Consumer},
    error::{KafkaError, RDKafkaErrorCode},
};

use super::{
    client::{self, Complaints, Detached, is_about_connection},
    list_of,
    merge::Merge,
    topics::CALL_TIMEOUT,
};
use crate::{
    domain::{Offsets, Partition},
    error::Result,
};

/// A partition that gives nothing for this long is asked alone.
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Stall {
    config: ClientConfig,
    /// The record that the merge last waited for, and since when.
    awaited: Option<((Partition, i64), Instant)>,
}

impl Stall {
    /// `config` is that of the merge's consumer.
    pub fn new(config: ClientConfig) -> Self {
        Self { config, awaited: None }
    }

    /// Lets the merge past offsets that will give no record.
    pub fn end(&mut self, merge: &mut Merge) -> Result<()> {
        let Some((partition, offsets)) = merge.awaited() else { return Ok(()) };
        let record = (partition.clone(), offsets.start);
        let first = match &self.awaited {
            Some((awaited, since)) if *awaited == record && since.elapsed() < PATIENCE => return Ok(()),
            Some((awaited, _)) if *awaited == record => first_record(&self.config, partition, offsets),
            _ => Ok(offsets.start),
        };
        self.awaited = Some((record.clone(), Instant::now()));
        first.map(|first| merge.see_positions(&Offsets::from([(record.0, first)])))
    }
}

/// The first of the offsets that has a record, or else their end. It takes a consumer of its own, because rdkafka does
/// not say which topic has reached its end.
fn first_record(config: &ClientConfig, partition: &Partition, offsets: Range<i64>) -> Result<i64> {
    let consumer: Detached<BaseConsumer<_>> =
        client::create(config.clone().set("enable.partition.eof", "true"), Complaints::default())?;
    let explain = |error| consumer.context().explain(&error);
    consumer.assign(&list_of(&Offsets::from([(partition.clone(), offsets.start)]))).map_err(explain)?;
    let deadline = Instant::now() + CALL_TIMEOUT;
    while let Some(patience) = deadline.checked_duration_since(Instant::now()) {
        match consumer.poll(patience) {
            Some(Ok(message)) => return Ok(message.offset().min(offsets.end)),
            Some(Err(KafkaError::PartitionEOF(_))) => return Ok(offsets.end),
            Some(Err(error)) if !is_about_connection(&error) => return Err(explain(error)),
            Some(Err(_)) | None => {}
        }
    }
    Err(explain(KafkaError::MessageConsumption(RDKafkaErrorCode::OperationTimedOut)))
}
