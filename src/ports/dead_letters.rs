//! The store's copy of the dead letters, from which they are sent.

use async_trait::async_trait;

use super::Pages;
use crate::{
    domain::{DeadLetter, Timestamp},
    error::Result,
};

#[async_trait]
pub trait DeadLetters {
    /// Stores them, to be sent. A record is read again after a crash, and its letter then keeps its id and state.
    async fn add_dead_letters(&self, letters: &[DeadLetter]) -> Result<()>;

    /// The first that are not yet on their topic, by id, as many as are fit to hold at once.
    async fn unsent_letters(&self) -> Result<Vec<KeptLetter>>;

    /// `None` if no letter waits.
    async fn first_unsent(&self) -> Result<Option<Unsent>>;

    async fn note_sent(&self, ids: &[u64]) -> Result<()>;

    async fn note_refusal(&self, id: u64, cause: &str) -> Result<()>;

    /// The open dead letters of these topics that name an order, and how many they are.
    async fn letters_of_orders(&self, topics: &[&str]) -> Result<(Pages<'_, KeptLetter>, usize)>;
}

#[derive(Clone, Debug)]
pub struct KeptLetter {
    pub id: u64,
    /// Its record's, or else when it was set aside.
    pub time: Timestamp,
    pub letter: DeadLetter,
}

/// A letter that waits, with when sending it last failed, by the store's clock, and why.
pub struct Unsent {
    pub refused_at: Option<Timestamp>,
    pub refusal: Option<String>,
}
