//! `stockd stock export`: all stock as CSV, a page at a time.

use std::io::{self, IsTerminal};

use anyhow::Result;

use super::terminal;
use crate::{
    ops::{Pool, stock_file::Writer},
    settings::Settings,
};

const PAGE_ITEMS: usize = 5000;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  stockd stock export > stock.csv")]
pub struct Args {
    /// Start with a byte-order mark, by which Excel recognises UTF-8
    #[arg(long)]
    bom: bool,
}

pub async fn run(args: Args, settings: &Settings) -> Result<()> {
    let pool = Pool::open(settings).await?;
    let reports = pool.reports();
    let out = io::stdout();
    let _spinner = (!out.is_terminal()).then(|| terminal::progress("exporting", None));
    let mut writer = Writer::new(out, args.bom)?;
    let mut page = reports.levels_after(None, PAGE_ITEMS).await?;
    while let Some(last) = page.last() {
        for stock in &page {
            writer.write(&stock.item(), stock.level(), stock.sold)?;
        }
        page = reports.levels_after(Some(&last.item()), PAGE_ITEMS).await?;
    }
    Ok(writer.finish()?)
}
