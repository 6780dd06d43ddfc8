//! Tasks that fail together, and are aborted together when they are dropped.

use tokio::task::JoinSet;

use crate::error::Result;

#[derive(Default)]
pub struct Tasks {
    pub work: JoinSet<Result<()>>,
    /// Run beside the work, and are not waited for.
    pub duties: JoinSet<Result<()>>,
}

impl Tasks {
    /// Returns when the work is done, or any task fails. It may be cancelled and called again.
    pub async fn finish(&mut self) -> Result<()> {
        while !self.work.is_empty() {
            let ended = tokio::select! {
                biased;
                Some(ended) = self.work.join_next() => ended,
                Some(ended) = self.duties.join_next() => ended,
            };
            ended.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()))?;
        }
        Ok(())
    }
}
