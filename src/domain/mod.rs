//! Ids, events, orders, stock, ledger entries and the rules that connect them. No I/O.

mod dead_letter;
mod entry;
mod event;
mod id;
mod invalid;
mod item;
mod offsets;
mod order;
mod record;
mod rules;
mod time;

pub use dead_letter::DeadLetter;
pub use entry::{ChangeEntry, Decision, Effect, Entry, Hash, Head, Movement, OrderEntry, Reason, Shortage};
pub use event::{Action, Amount, Change, Event, Opaque, Source, Step};
pub use id::Id;
pub use invalid::{Code, Invalid};
pub use item::{Item, Level, Line, Lines, MAX_ON_HAND, Quantity};
pub use offsets::{Landmark, Landmarks, Offsets, Partition, Progress, TopicIds, reached};
pub use order::{Cart, Order, Payment, Status};
pub use record::{Header, Record};
pub use rules::{Books, Conflict, Outcome};
pub use time::Timestamp;

/// Fast, and randomly seeded, except in the simulation, where the order of a map must not differ between runs.
#[cfg(not(test))]
type Hasher = foldhash::fast::RandomState;
#[cfg(test)]
type Hasher = foldhash::fast::FixedState;
pub type HashMap<K, V> = std::collections::HashMap<K, V, Hasher>;
pub type HashSet<T> = std::collections::HashSet<T, Hasher>;
