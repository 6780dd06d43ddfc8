//! Reading for operators. Nothing here locks or changes anything.

mod audit;
mod catalogue;
mod clashes;
mod dead_letters;
mod find;
mod inspect;
mod limits;
mod locks;
mod orders;
mod overview;
mod sales;
mod stock;

pub use audit::Difference;
pub use catalogue::Extent;
pub use clashes::Clash;
pub use dead_letters::{LetterFilter, LetterSummary};
pub(super) use find::Among;
pub use inspect::{MysqlProbe, Variables};
pub use locks::LockProbe;
pub use orders::{OrderFilter, OrderSummary};
pub use overview::{Backlog, Flagged, Overview, Queue, Scarce, Short};
pub use sales::Sales;
pub use stock::{Holder, Stock};

use super::{Database, Mysql};
use crate::{error::Result, settings::Settings};

#[derive(Clone, Copy)]
pub struct Reports<'a> {
    store: &'a Mysql,
    database: &'a Database,
    pool: u32,
}

impl Mysql {
    /// For reports that should say that a table is locked, rather than wait for it.
    pub async fn open_impatient(settings: &Settings) -> Result<Self> {
        Self::on(locks::impatient(&settings.mysql)?, settings).await
    }

    pub fn reports(&self) -> Reports<'_> {
        Reports { store: self, database: &self.database, pool: self.pool }
    }
}
