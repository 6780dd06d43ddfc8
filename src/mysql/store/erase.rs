//! Finding what there is of a customer, and adding the entries that erase it.

use std::collections::BTreeMap;

use crate::{
    domain::{Decision, Entry, Erasure, Hash, Head, Id, Status},
    error::Result,
    mysql::{
        Mysql,
        blocks::{Key, Search},
        columns::Columns,
        erasures::IS_SPARED,
        reports::Among,
        sql::{List, sql},
    },
    ports::{Addition, Ledger, Transaction},
};

/// In one entry, which keeps the pool's lock short and the result small.
const ORDERS_AT_ONCE: usize = 500;

/// What the ledger has of a customer, up to a point.
pub struct Traces {
    customer: Id,
    /// The last entry that has been looked at.
    seq: u64,
    /// With their statuses.
    pub orders: BTreeMap<Id, Status>,
    /// The `stock.lost` entries that name the customer.
    pub lost: Vec<u64>,
}

impl Traces {
    pub fn is_empty(&self) -> bool {
        self.orders.is_empty() && self.lost.is_empty()
    }

    /// Those orders that an erasure has to wait for.
    pub fn unsettled(&self) -> impl Iterator<Item = (&Id, &Status)> {
        self.orders.iter().filter(|(_, status)| !status.allows_erasure())
    }
}

impl Mysql {
    pub async fn traces_of(&self, customer: &Id) -> Result<Traces> {
        let mut traces = Traces { customer: customer.clone(), seq: 0, orders: BTreeMap::new(), lost: Vec::new() };
        self.follow(&mut traces, self.state(None).await?.head.seq).await?;
        Ok(traces)
    }

    /// Takes in the entries up to `head`. Once an order has a customer, each of its entries names them.
    async fn follow(&self, traces: &mut Traces, head: u64) -> Result<()> {
        let search = Search { key: Some((Key::Customer, &traces.customer)), ..Search::default() };
        let gist = |entry: Entry| Some((entry.seq, entry.decision.order().map(|it| (it.id.clone(), it.status))));
        let found = self.reports().find(search, Among::All, traces.seq + 1..head + 1, usize::MAX, gist).await?;
        for (seq, order) in found.into_iter().rev() {
            match order {
                Some((id, status)) => drop(traces.orders.insert(id, status)),
                None => traces.lost.push(seq),
            }
        }
        traces.seq = head;
        Ok(())
    }

    /// The orders' dead letters: all of them, the open ones, and those of these that an erasure spares.
    pub async fn count_letters(&self, traces: &Traces) -> Result<[u64; 3]> {
        let query = "SELECT COUNT(*), SUM(state = 'open'), SUM(?) FROM stockd_dead_letters FORCE INDEX (by_order) \
                     WHERE pool_id = ? AND order_id IN (?);";
        let orders = Vec::from_iter(traces.orders.keys());
        let queries = orders.chunks(ORDERS_AT_ONCE).map(|orders| sql!(query, IS_SPARED, self.pool, List(orders)));
        let read = |row: &mut Columns| Some([(); 3].map(|()| row.parsed().unwrap_or(0)));
        let counts: Vec<[u64; 3]> = self.database.rows(queries.collect(), read).await?;
        Ok(std::array::from_fn(|kind| counts.iter().map(|count| count[kind]).sum()))
    }

    /// Erases some of the traces, and takes them out. Gives nothing if there are none, or if an order is unsettled: it
    /// first takes in what has been decided since, under the pool's lock.
    pub async fn erase_some(&self, traces: &mut Traces) -> Result<Option<Entry>> {
        // Most of that, without keeping others waiting.
        self.follow(traces, self.state(None).await?.head.seq).await?;
        let locked = Box::new(self.begin(None).await?);
        let state = locked.state.clone().running()?;
        self.follow(traces, state.head.seq).await?;
        if traces.is_empty() || traces.unsettled().next().is_some() {
            return locked.roll_back().await.map(|()| None);
        }
        let orders = std::iter::from_fn(|| Some(traces.orders.pop_first()?.0)).take(ORDERS_AT_ONCE).collect();
        let erasure = Decision::Erasure(Erasure { orders, lost: std::mem::take(&mut traces.lost) });
        let entry = Entry::new(Head { seq: state.head.seq + 1, hash: Hash::random() }, state.now, None, erasure);
        locked.commit(&Addition { entries: vec![entry.clone()], ..Addition::default() }).await?;
        Ok(Some(entry))
    }
}
