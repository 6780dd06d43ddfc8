//! The open dead letters, by the causes that `stockd dlq list` gives.

use serde::Serialize;

use crate::{
    error::Result,
    mysql::{LetterFilter, LetterState, Reports},
    ops::replay::Causes,
};

/// Each has to be read, and they are most when MySQL can least be spared.
const MOST_GROUPED: u64 = 100_000;

#[derive(Serialize)]
pub struct OpenLetters {
    total: usize,
    /// Of the oldest, if there are too many.
    causes: Causes,
}

impl OpenLetters {
    pub async fn read(reports: &Reports<'_>) -> Result<Self> {
        let open = LetterFilter {
            state: LetterState::Open,
            ids: Vec::new(),
            codes: Vec::new(),
            topics: Vec::new(),
            orders: Vec::new(),
            cause: None,
            from: None,
            before: None,
        };
        let mut pages = reports.letter_causes(&open).await?;
        let (total, mut causes) = (pages.remaining(), Causes::default());
        while causes.total() < MOST_GROUPED
            && let Some(page) = pages.next().await?
        {
            for kept in page {
                causes.add(&kept.letter.cause, Some(&kept.letter.record.source.topic), Some(kept.time));
            }
        }
        Ok(Self { total, causes })
    }
}
