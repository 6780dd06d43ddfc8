//! Sends results and dead letters, and succeeds only for what Kafka has acknowledged.

use std::{collections::BTreeMap, fmt::Write, sync::Arc};

use super::{ResultHeaders, result, result_key};
use crate::{
    domain::{DeadLetter, Entry},
    error::{Error, Result},
    ports::{Output, Producer, Undelivered},
};

/// librdkafka keeps over a kilobyte for each until it is acknowledged.
const RESULTS_AT_ONCE: usize = 2000;
const USUAL_RESULT: usize = 1024;
/// Close to a topic's default limit. Only a larger result is compressed, as that costs its readers too.
const LARGEST_PLAIN_RESULT: usize = 900_000;
/// A topic that refuses even this much is set up wrongly.
const SMALLEST_DEAD_LETTER: usize = 256;

/// After a send that failed or was cancelled, it is of no further use.
pub struct ResultSender {
    output: Arc<dyn Output>,
    topic: String,
    producer: Box<dyn Producer>,
    compressing: Option<Box<dyn Producer>>,
    pool: String,
}

pub struct DeadLetterSender {
    output: Arc<dyn Output>,
    topic: String,
    /// Kept only while all goes well.
    producer: Option<Box<dyn Producer>>,
}

impl ResultSender {
    pub fn new(output: Arc<dyn Output>, topic: &str, pool: &str) -> Result<Self> {
        // No result may overtake one that failed, or an order's versions would arrive out of order.
        Ok(Self {
            producer: output.producer(topic, true)?,
            compressing: None,
            output,
            topic: topic.into(),
            pool: pool.into(),
        })
    }

    pub async fn send(&mut self, entries: impl IntoIterator<Item = &Entry>) -> Result<()> {
        let (headers, mut id) = (ResultHeaders::new(&self.pool), String::new());
        for entries in Vec::from_iter(entries).chunks(RESULTS_AT_ONCE) {
            // The sooner they follow each other into the producer, the fewer requests it makes of them.
            let results = entries.iter().map(|entry| self.json(entry)).collect::<Result<Vec<_>>>()?;
            for (entry, json) in entries.iter().zip(results) {
                id.clear();
                write!(id, "{}", entry.head()).expect("a string takes any write");
                let headers = headers.of(entry, &id).map(|(name, value)| (name, Some(value.as_bytes())));
                let key = result_key(entry).map(str::as_bytes);
                if json.len() <= LARGEST_PLAIN_RESULT {
                    self.producer.add(key, Some(&json), &headers)?;
                } else {
                    deliver(&mut *self.producer).await?;
                    let mut compressing =
                        self.compressing.take().map_or_else(|| self.output.compressing_producer(&self.topic), Ok)?;
                    compressing.add(key, Some(&json), &headers)?;
                    deliver(&mut *compressing).await?;
                    self.compressing = Some(compressing);
                }
            }
            deliver(&mut *self.producer).await?;
        }
        Ok(())
    }

    fn json(&self, entry: &Entry) -> Result<Vec<u8>> {
        let mut json = Vec::with_capacity(USUAL_RESULT);
        serde_json::to_writer(&mut json, &result(&self.pool, entry))
            .map_err(|error| Error::Corrupt(format!("entry {} of the ledger is damaged: {error}", entry.seq)))?;
        Ok(json)
    }
}

pub(super) async fn deliver(producer: &mut dyn Producer) -> Result<()> {
    producer.flush().await?.into_iter().next().map_or(Ok(()), |first| Err(first.error))
}

impl DeadLetterSender {
    pub fn new(output: Arc<dyn Output>, topic: &str) -> Self {
        Self { output, topic: topic.into(), producer: None }
    }

    /// Takes out each letter that Kafka acknowledges, and succeeds once none is left. Those that it finds too large are
    /// cut until they fit.
    pub async fn send<T>(&mut self, letters: &mut Vec<(T, DeadLetter)>) -> Result<()> {
        loop {
            let mut producer = self.producer.take().map_or_else(|| self.output.producer(&self.topic, false), Ok)?;
            for (_, letter) in &*letters {
                let (record, added) = (&letter.record, Vec::from_iter(letter.error_headers()));
                let own = record.headers.iter().map(|header| (header.name.as_str(), header.value.as_deref()));
                let added = added.iter().map(|(name, value)| (*name, Some(value.as_bytes())));
                producer.add(record.key.as_deref(), record.value.as_deref(), &Vec::from_iter(own.chain(added)))?;
            }
            let failed = BTreeMap::from_iter(producer.flush().await?.into_iter().map(|failed| (failed.index, failed)));
            let mut indexes = 0..;
            letters.retain(|_| indexes.next().is_some_and(|index| failed.contains_key(&index)));
            let Some(largest) = letters.iter().map(|(_, letter)| letter.record.bytes()).max() else {
                self.producer = Some(producer);
                return Ok(());
            };
            let is_curable = |failed: &Undelivered| failed.is_too_large && largest > SMALLEST_DEAD_LETTER;
            if let Some(failed) = failed.into_values().find(|failed| !is_curable(failed)) {
                return Err(failed.error);
            }
            letters.iter_mut().for_each(|(_, letter)| letter.cut_to(largest / 2));
        }
    }
}
