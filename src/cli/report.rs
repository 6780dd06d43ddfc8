//! `stockd report`.

use std::{
    io::{self, BufWriter, Stdout, Write},
    str::FromStr,
};

use anyhow::{Result, ensure};
use jiff::{civil::Date, fmt::temporal::DateTimeParser, tz::TimeZone};

use super::{terminal::LongTable, when::When};
use crate::{
    domain::Timestamp,
    error::Error,
    mysql::Sales,
    ops::{
        Pool,
        stock_file::{Writer, as_text},
    },
    settings::Settings,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the units sold and put back, by day and item
    Sales(Args),
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  stockd report sales --from 24h
  stockd report sales --from 2026-12-14 --to 2026-12-20 --zone Europe/Berlin --csv > sales.csv")]
pub struct Args {
    /// From this date or time on: 2026-12-14, 2026-12-14T08:00:00Z, an age such as 7d, or earliest
    #[arg(long, value_name = "WHEN")]
    from: Bound,
    /// Up to the end of this date, or to just before this time
    #[arg(long, value_name = "WHEN", default_value = "latest")]
    to: Bound,
    /// The time zone whose days these are, such as Europe/Berlin or +05:30
    #[arg(long, default_value = "UTC", value_parser = zone, allow_hyphen_values = true)]
    zone: TimeZone,
    /// Print CSV, in which a spreadsheet takes each SKU for text
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Start the CSV with a byte-order mark, by which Excel recognises UTF-8
    #[arg(long, requires = "csv")]
    bom: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Only here does a date mean anything, as there is a zone to go with it.
#[derive(Clone, Copy)]
enum Bound {
    Day(Date),
    Moment(When),
}

enum Output {
    Table(LongTable),
    Csv(Box<Writer<Stdout>>),
    /// With what goes before the next row.
    Json(BufWriter<Stdout>, &'static str),
}

pub async fn run(Command::Sales(args): Command, settings: &Settings) -> Result<()> {
    let (from, before) = (args.from.time(0, &args.zone), args.to.time(1, &args.zone));
    let is_in_order = from < before || from == before && matches!(args.to, Bound::Moment(_));
    ensure!(is_in_order, Error::Setup("--from is later than --to".into()));
    let pool = Pool::open(settings).await?;

    let (mut output, mut written, mut sold, mut put_back) = (Output::new(&args)?, Ok(()), 0, 0);
    let take = |row: Sales| {
        (sold, put_back) = (sold + row.sold, put_back + row.put_back);
        if written.is_ok() {
            written = output.write(&row);
        }
    };
    pool.reports().sales(from, before, &args.zone, take).await?;
    written.and_then(|()| output.finish())?;
    if !(args.csv || args.json) {
        eprintln!("In all: {sold} sold, {put_back} put back, {} net.", sold - put_back);
    }
    Ok(())
}

fn zone(name: &str) -> Result<TimeZone, &'static str> {
    // The parser alone would take UTC+8 as POSIX means it, which is 8 hours behind.
    let zone =
        if name.starts_with(['+', '-']) { DateTimeParser::new().parse_time_zone(name) } else { TimeZone::get(name) };
    zone.map_err(|_| "there is no such time zone; give a name such as Europe/Berlin, or an offset such as +05:30")
}

impl FromStr for Bound {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let day = Date::strptime("%F", text.trim()).map(Self::Day);
        day.or_else(|_| text.parse().map(Self::Moment)).map_err(|how| format!("{how}; or a date like 2026-12-25"))
    }
}

impl Bound {
    /// Of a date, it is the start of the day that is so many later.
    fn time(self, days_later: i32, zone: &TimeZone) -> Timestamp {
        match self {
            Self::Moment(when) => when.time(),
            Self::Day(day) => {
                match day.saturating_add(jiff::Span::new().days(days_later)).to_zoned_datetime(zone.clone()) {
                    Ok(start) => start.timestamp().into(),
                    // It is the calendar's first or last day.
                    Err(_) => Timestamp(i64::from(day.year().signum()) * i64::MAX),
                }
            }
        }
    }
}

impl Output {
    fn new(args: &Args) -> Result<Self> {
        Ok(if args.csv {
            let headings = ["day", "sku", "location", "sold", "put_back", "net"];
            Self::Csv(Writer::with_headings(io::stdout(), &headings, args.bom)?.into())
        } else if args.json {
            let mut out = BufWriter::new(io::stdout());
            out.write_all(b"[")?;
            Self::Json(out, "")
        } else {
            Self::Table(LongTable::new(&["day", "sku", "location", ">sold", ">put back", ">net"]))
        })
    }

    fn write(&mut self, row @ Sales { day, sku, location, sold, put_back, net }: &Sales) -> Result<()> {
        match self {
            Self::Table(table) => table.row(&[day, sku, location, sold, put_back, net])?,
            Self::Csv(csv) => csv.put((day, as_text(sku.as_str()), as_text(location.as_str()), sold, put_back, net))?,
            Self::Json(out, start) => write!(out, "{}{}", std::mem::replace(start, ","), serde_json::to_string(row)?)?,
        }
        Ok(())
    }

    fn finish(self) -> Result<()> {
        match self {
            Self::Table(table) => table.finish()?,
            Self::Csv(csv) => csv.finish()?,
            Self::Json(mut out, _) => writeln!(out, "]").and_then(|()| out.flush())?,
        }
        Ok(())
    }
}
