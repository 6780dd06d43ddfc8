//! `stockd stock`: one item at a time. Files are in `import` and `export`.

use anyhow::{Context, Result, bail, ensure};

use super::{
    changes, export, import, stock_history,
    terminal::{self, Table, say},
};
use crate::{
    domain::{Action, Amount, Change, ChangeEntry, ChangeRequest, Id, Item, MAX_ON_HAND, Outcome, Timestamp},
    mysql::Stock,
    ops::Pool,
    output,
    settings::Settings,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Set an item's on_hand: the units not yet sold, held ones included
    #[command(
        after_help = "Examples:\n  stockd stock set TEA 100\n  stockd stock set TEA 95 --expected 97 --location north"
    )]
    Set {
        sku: Id,
        #[arg(value_parser = clap::value_parser!(i64).range(0..=MAX_ON_HAND), allow_negative_numbers = true)]
        on_hand: i64,
        #[command(flatten)]
        options: ChangeOptions,
    },
    /// Say how many units are on the shelf, sold but unshipped ones included; needs shipping.tracked
    #[command(
        after_help = "Examples:\n  stockd stock count TEA 100\n  stockd stock count TEA 100 --as-of 2h --location north"
    )]
    Count {
        sku: Id,
        #[arg(value_parser = clap::value_parser!(i64).range(0..=MAX_ON_HAND), allow_negative_numbers = true)]
        on_shelf: i64,
        /// When it was counted, at most 48 hours ago: a time such as 2026-12-25T08:00:00Z, or an age such as 2h
        #[arg(long, value_name = "WHEN", value_parser = changes::as_of)]
        as_of: Option<Timestamp>,
        #[command(flatten)]
        options: ChangeOptions,
    },
    /// Add units to an item, or take some away
    #[command(after_help = "Examples:\n  stockd stock adjust TEA 24 --id delivery-4\n  stockd stock adjust TEA -3")]
    Adjust {
        sku: Id,
        #[arg(allow_negative_numbers = true)]
        delta: i64,
        #[command(flatten)]
        options: ChangeOptions,
    },
    /// Show a SKU's stock at each location
    #[command(after_help = "Example:\n  stockd stock get TEA")]
    Get(Shown),
    /// Show a SKU's sets, counts and adjustments, and the orders that hold it now
    History(stock_history::Args),
    /// Read stock from a spreadsheet
    Import(import::Args),
    /// Print all stock as CSV
    Export(export::Args),
}

#[derive(clap::Args)]
pub struct Shown {
    pub sku: Id,
    /// Only this location
    #[arg(long)]
    pub location: Option<Id>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct ChangeOptions {
    /// Where the item is kept
    #[arg(long, default_value_t = Id::DEFAULT_LOCATION)]
    location: Id,
    /// The change takes effect once under this id, however often it is given
    #[arg(long)]
    id: Option<Id>,
    /// Refuse the change unless on_hand is this now
    #[arg(long, value_name = "ON_HAND", value_parser = clap::value_parser!(i64).range(0..=MAX_ON_HAND))]
    expected: Option<i64>,
    /// Print the result as it is published
    #[arg(long)]
    json: bool,
}

pub async fn run(command: Command, settings: &Settings) -> Result<()> {
    match command {
        Command::Set { sku, on_hand, options } => {
            changes::warn_of_shelf(settings, "`stock set`", "`stockd stock count`");
            change(sku, Amount::Set(on_hand), options, settings).await
        }
        Command::Count { sku, on_shelf, as_of, options } => {
            changes::require_tracking(settings)?;
            change(sku, Amount::Count { on_shelf, as_of }, options, settings).await
        }
        Command::Adjust { sku, delta, options } => change(sku, Amount::Adjust(delta), options, settings).await,
        Command::Get(shown) => get(shown, settings).await,
        Command::History(args) => stock_history::run(args, settings).await,
        Command::Import(args) => import::run(args, settings).await,
        Command::Export(args) => export::run(args, settings).await,
    }
}

async fn change(sku: Id, amount: Amount, options: ChangeOptions, settings: &Settings) -> Result<()> {
    let pool = Pool::open_to_write(settings).await?;
    let id = options.id.unwrap_or_else(changes::new_id);
    let item = Item { sku, location: options.location };
    let change = Change { id: id.clone(), item, request: ChangeRequest { amount, expected_on_hand: options.expected } };

    // A call that fails may still have run.
    let unsure =
        || format!("the change may not have been made, and is safe to try again with {}", changes::retry(&id, amount));
    let outcomes = pool.engine.submit(&[Action::Change(change.clone()).into()]).await.with_context(unsure)?;
    let entry = pool.reports().change(&id).await?.with_context(unsure)?;
    if let [Outcome::Conflict(conflict)] = outcomes[..] {
        let advice = entry.decision.change().and_then(|first| other_time(&first.change, &change));
        bail!("nothing was changed: the {conflict}{}", advice.unwrap_or_default());
    }
    let Some(decided @ ChangeEntry { on_hand, on_hand_delta, .. }) = entry.decision.change() else {
        bail!("entry {} is not a stock change; run `stockd reconcile --deep`", entry.seq);
    };
    if options.json {
        terminal::json(&output::result(&settings.pool, &entry))?;
    }
    let item = &change.item;
    if let Some((reason, cause)) = changes::refusal(decided, entry.decided_at) {
        let again = if outcomes == [Outcome::Repeat] { "; that stands for this id, so try another" } else { "" };
        bail!("refused as {reason}: {item}: {cause}{again}");
    }
    match amount {
        _ if options.json => Ok(()),
        _ if outcomes == [Outcome::Repeat] => {
            say!("already made, at {}; it left {item} with {on_hand} on hand", entry.decided_at)
        }
        Amount::Count { on_shelf, as_of } => {
            let as_of = as_of.map(|time| format!(" as of {time}")).unwrap_or_default();
            let short = if *on_hand < 0 { "; more is sold than the shelf has" } else { "" };
            say!("{item}: {on_hand} on hand ({on_hand_delta:+}), from {on_shelf} on the shelf{as_of}{short}")
        }
        Amount::Set(_) | Amount::Adjust(_) => say!("{item}: {on_hand} on hand ({on_hand_delta:+})"),
    }
}

/// Advice for a count that differs from the first under its id only in `as_of`, as an age does on each run.
fn other_time(first: &Change, change: &Change) -> Option<String> {
    let Amount::Count { on_shelf, .. } = change.request.amount else { return None };
    let Amount::Count { as_of: as_of @ Some(_), .. } = first.request.amount else { return None };
    let request = ChangeRequest { amount: Amount::Count { on_shelf, as_of }, ..change.request };
    let advice = format!(", at another time; to repeat that count, use {}", changes::retry(&first.id, request.amount));
    (first.item == change.item && first.request == request).then_some(advice)
}

async fn get(shown: Shown, settings: &Settings) -> Result<()> {
    let levels = shown.levels(&Pool::open(settings).await?).await?;
    ensure!(!levels.is_empty(), shown.unknown());
    terminal::show(shown.json, &levels, || print_levels(&levels))
}

pub fn print_levels(levels: &[Stock]) -> Result<()> {
    let mut table = Table::new(&["sku", "location", ">on hand", ">reserved", ">available", ">sold", ">unshipped"]);
    for at in levels {
        table.row(&[&at.sku, &at.location, &at.on_hand, &at.reserved, &at.available, &at.sold, &at.unshipped]);
    }
    table.print()
}

impl Shown {
    pub async fn levels(&self, pool: &Pool) -> Result<Vec<Stock>> {
        let mut levels = pool.reports().stock(&self.sku).await?;
        levels.retain(|stock| stock.item().is_of(&self.sku, self.location.as_ref()));
        Ok(levels)
    }

    pub fn unknown(&self) -> String {
        let at = self.location.as_ref().map_or(String::new(), |location| format!(" at {location}"));
        format!("there is no stock of {}{at}", self.sku)
    }
}
