//! `stockd stock history`: how a SKU came to have its stock, and who holds it now.

use anyhow::Result;
use serde_json::json;

use super::{
    paging::Paging,
    stock::{self, Shown},
    terminal::{self, Table, or_dash, say},
};
use crate::{
    domain::{Amount, ChangeEntry, Entry},
    mysql::Holder,
    ops::Pool,
    output,
    settings::Settings,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  stockd stock history TEA\n  stockd stock history TEA --location north --limit 10")]
pub struct Args {
    #[command(flatten)]
    shown: Shown,
    #[command(flatten)]
    paging: Paging,
}

pub async fn run(Args { shown, paging }: Args, settings: &Settings) -> Result<()> {
    let pool = Pool::open(settings).await?;
    let (reports, sku, location) = (pool.reports(), &shown.sku, shown.location.as_ref());
    let (mut changes, mut holders) = tokio::try_join!(
        reports.changes_of(sku, location, paging.before(), paging.wanted()),
        reports.holders(sku, location, paging.before(), paging.wanted()),
    )?;
    let levels = shown.levels(&pool).await?;
    // A refused change is history too, though it makes no item.
    anyhow::ensure!(!(levels.is_empty() && changes.is_empty()), shown.unknown());
    let (more_changes, more_holders) = (paging.cut(&mut changes, |it| it.seq), paging.cut(&mut holders, |it| it.seq));
    if shown.json {
        let changes = Vec::from_iter(changes.iter().map(|entry| output::result(&settings.pool, entry)));
        let next = json!({"changes": more_changes, "holders": more_holders});
        return terminal::json(&json!({"levels": levels, "changes": changes, "holders": holders, "next": next}));
    }

    stock::print_levels(&levels)?;
    let before = paging.before.map_or(String::new(), |seq| format!(" before seq {seq}"));
    say!("\nChanges{before}:{}", if changes.is_empty() { " none" } else { "" })?;
    print_changes(&changes)?;
    more_changes.inspect(|seq| eprintln!("For earlier changes, add --before {seq}"));
    say!("\nHolders{before}:{}", if holders.is_empty() { " none" } else { "" })?;
    print_holders(&holders)?;
    more_holders.inspect(|seq| eprintln!("For more holders, add --before {seq}"));
    Ok(())
}

fn print_changes(entries: &[Entry]) -> Result<()> {
    let mut table = Table::new(&[">seq", "decided at", "location", "change", ">moved", ">on hand", "refused", "id"]);
    for (entry, decided) in entries.iter().filter_map(|entry| Some((entry, entry.decision.change()?))) {
        let ChangeEntry { change, on_hand, on_hand_delta, reason, .. } = decided;
        let request = match change.request.amount {
            Amount::Set(units) => format!("set to {units}"),
            Amount::Adjust(delta) => format!("adjusted by {delta:+}"),
            Amount::Count { on_shelf, as_of: None } => format!("counted {on_shelf}"),
            Amount::Count { on_shelf, as_of: Some(time) } => format!("counted {on_shelf} as of {time}"),
        };
        let (moved, reason, at) = (format!("{on_hand_delta:+}"), or_dash(*reason), &change.item.location);
        table.row(&[&entry.seq, &entry.decided_at, at, &request, &moved, on_hand, &reason, &change.id]);
    }
    table.print()
}

fn print_holders(holders: &[Holder]) -> Result<()> {
    let mut table = Table::new(&[">seq", "order", "customer", "location", ">quantity", "expires"]);
    for Holder { seq, order_id, customer_id, expires_at, items } in holders {
        let (customer, expires) = (or_dash(customer_id.as_ref()), or_dash(*expires_at));
        items.iter().for_each(|held| table.row(&[seq, order_id, &customer, &held.location, &held.quantity, &expires]));
    }
    table.print()
}
