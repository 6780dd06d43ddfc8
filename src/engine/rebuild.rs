//! Loads every level into Redis. Nothing depends on it: a batch brings along whatever Redis lacks.

use super::Engine;
use crate::{
    domain::Item,
    error::{Error, Result},
    redis::{Batch, Caller},
};

const PAGE_ITEMS: usize = 1000;
const ATTEMPTS: usize = 20;

impl Engine {
    /// Gives Redis the levels of the next items after `after`, unless it has newer ones. Returns those items.
    pub async fn warm(&self, after: Option<&Item>) -> Result<Vec<Item>> {
        for _ in 0..ATTEMPTS {
            let state = self.state().await?;
            let items: Vec<Item> =
                self.ledger.levels_after(after, PAGE_ITEMS).await?.iter().map(|s| s.item()).collect();
            let mut batch = Batch::default();
            for (item, level) in self.ledger.levels(&Vec::from_iter(&items)).await? {
                batch.add_level(&item, Some(level));
            }
            match self.redis.decide(Caller { epoch: state.epoch, head: state.head() }, None, &batch).await? {
                Ok(_) => return Ok(items),
                Err(refusal) => self.heed(refusal, state.epoch).await?,
            }
        }
        Err(Error::Voided("Redis kept refusing the levels".into()))
    }
}
