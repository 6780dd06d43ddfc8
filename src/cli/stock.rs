//! `stockd stock`: one item at a time. Files are in `import` and `export`.

use anyhow::{Context, Result, bail};

use super::{
    export, import,
    terminal::{self, Table, say},
};
use crate::{
    domain::{Action, Amount, Change, ChangeEntry, ChangeRequest, Hash, Id, Item, MAX_ON_HAND, Outcome, Reason},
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
    Get {
        sku: Id,
        /// Only this location
        #[arg(long)]
        location: Option<Id>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Read stock from a spreadsheet
    Import(import::Args),
    /// Print all stock as CSV
    Export(export::Args),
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
        Command::Set { sku, on_hand, options } => change(sku, Amount::Set(on_hand), options, settings).await,
        Command::Adjust { sku, delta, options } => change(sku, Amount::Adjust(delta), options, settings).await,
        Command::Get { sku, location, json } => get(&sku, location, json, settings).await,
        Command::Import(args) => import::run(args, settings).await,
        Command::Export(args) => export::run(args, settings).await,
    }
}

async fn change(sku: Id, amount: Amount, options: ChangeOptions, settings: &Settings) -> Result<()> {
    let pool = Pool::open_to_write(settings).await?;
    let id = options.id.map_or_else(|| format!("cli-{}", Hash::random()).parse(), Ok)?;
    let item = Item { sku, location: options.location };
    let change = Change { id: id.clone(), item, request: ChangeRequest { amount, expected_on_hand: options.expected } };

    // A call that fails may still have run.
    let unsure = || format!("the change may not have been made, and is safe to try again with --id {id}");
    let outcomes = pool.engine.submit(&[Action::Change(change).into()]).await.with_context(unsure)?;
    if let [Outcome::Conflict(conflict)] = outcomes[..] {
        bail!("nothing was changed: the {conflict}");
    }
    let entry = pool.reports().change(&id).await?.with_context(unsure)?;
    let Some(ChangeEntry { change, reason, on_hand, on_hand_delta, .. }) = entry.decision.change() else {
        bail!("entry {} is not a stock change; run `stockd reconcile --deep`", entry.seq);
    };
    if options.json {
        terminal::json(&output::result(&settings.pool, &entry))?;
    }
    let item = &change.item;
    match reason {
        Some(Reason::Stale) => bail!("refused as stale: on_hand of {item} was {on_hand}, not what was expected"),
        Some(_) => bail!("refused as out_of_range: on_hand of {item} was {on_hand}, and must stay from 0 to 10^15"),
        None if options.json => Ok(()),
        None if outcomes == [Outcome::Repeat] => {
            say!("already made, at {}; it left {item} with {on_hand} on hand", entry.decided_at)
        }
        None => say!("{item}: {on_hand} on hand ({on_hand_delta:+})"),
    }
}

async fn get(sku: &Id, location: Option<Id>, json: bool, settings: &Settings) -> Result<()> {
    let mut stock = Pool::open(settings).await?.reports().stock(sku).await?;
    stock.retain(|stock| location.as_ref().is_none_or(|location| *location == stock.location));
    if stock.is_empty() {
        bail!("there is no stock of {sku}{}", location.map_or(String::new(), |location| format!(" at {location}")));
    }
    terminal::show(json, &stock, || {
        let mut table = Table::new(&["sku", "location", ">on hand", ">reserved", ">available", ">sold"]);
        for at in &stock {
            table.row(&[&at.sku, &at.location, &at.on_hand, &at.reserved, &at.available, &at.sold]);
        }
        table.print()
    })
}
