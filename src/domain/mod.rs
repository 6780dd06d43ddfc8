//! Ids, events, orders, stock, ledger entries and the rules that connect them. No I/O.

mod dead_letter;
mod entry;
mod event;
mod fact;
pub mod format_1;
mod id;
mod invalid;
mod item;
mod json;
mod limit;
mod line;
mod offsets;
mod order;
mod record;
mod rules;
mod shelf;
mod time;

pub use dead_letter::DeadLetter;
pub use entry::{ChangeEntry, Decision, Entry, EntryType, Erasure, Hash, Head, Lost, Reason};
pub use event::{Action, Amount, Cart, Change, ChangeRequest, Event, EventType, Opaque, Payment, Source, Step};
pub use fact::{Excess, FactKind, ItemFacts, Operation, OperationLine, Reduction, Sums};
pub use id::{Id, IdError};
pub use invalid::{Code, Invalid};
pub use item::{Item, Level, MAX_ON_HAND, Movement};
pub use limit::{Allowance, Limit, LimitDelta, LimitRefusal, LimitSet, Limits, Uses};
pub use line::{Line, Position, Shortage, Unknown};
pub use offsets::{Landmark, Landmarks, Offsets, Partition, Progress, TopicIds, reached};
pub use order::{Memory, Order, Status, is_default};
pub use record::{Header, Record};
pub use rules::{Books, Conflict, Context, Outcome};
pub use shelf::{FURTHEST_AHEAD, OLDEST_COUNT, ShelfMove};
pub use time::Timestamp;

/// Fast, and randomly seeded, except in the simulation, where the order of a map must not differ between runs.
#[cfg(not(test))]
type Hasher = foldhash::fast::RandomState;
#[cfg(test)]
type Hasher = foldhash::fast::FixedState;
pub type HashMap<K, V> = std::collections::HashMap<K, V, Hasher>;
pub type HashSet<T> = std::collections::HashSet<T, Hasher>;
