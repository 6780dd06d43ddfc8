//! Ids, events, orders, stock, ledger entries and the rules that connect them. No I/O.

mod entry;
mod event;
mod id;
mod item;
mod order;
mod position;
mod rules;
mod time;

pub use entry::{ChangeEntry, Decision, Effect, Entry, Hash, Head, Movement, OrderEntry, Reason, Shortage};
pub use event::{Action, Amount, Change, Event, Opaque, Source, Step};
pub use id::Id;
pub use item::{Item, Level, Line, Lines, MAX_ON_HAND, Quantity};
pub use order::{Cart, Order, Payment, Status};
pub use position::{Landmark, Landmarks, Offsets, Partition, Progress, TopicIds, reached};
pub use rules::{Books, Conflict, Outcome};
pub use time::Timestamp;

/// Maps and sets with a fast, randomly seeded hash.
pub use foldhash::{HashMap, HashSet};
