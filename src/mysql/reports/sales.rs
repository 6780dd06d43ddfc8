//! Units sold and put back, by day and item.

use jiff::{civil::Date, tz::TimeZone};
use serde::Serialize;

use super::Reports;
use crate::{
    domain::{Id, Timestamp},
    error::Result,
    mysql::{
        blocks::Search,
        columns::Columns,
        facts::Fact,
        sql::{ID_COLUMN, List, sql},
    },
};

/// An item's day.
#[derive(Serialize)]
pub struct Sales {
    pub day: String,
    pub sku: Id,
    pub location: Id,
    pub sold: i64,
    pub put_back: i64,
    /// The sum of `sold_delta`.
    pub net: i64,
}

impl Reports<'_> {
    /// Hands each row to `take` as it arrives, by day and then by item. They come from one statement, and so from one
    /// moment of a busy pool.
    pub async fn sales(
        &self,
        from: Timestamp,
        before: Timestamp,
        zone: &TimeZone,
        mut take: impl FnMut(Sales),
    ) -> Result<()> {
        let search = Search { key: None, from: Some(from), before: Some(before) };
        let spans = self.store.spans(&search, 0..u64::MAX).await?;
        let Some((last, first)) = spans.first().zip(spans.last()) else { return Ok(()) };
        let entries =
            sql!("pool_id = ? AND seq >= ? AND seq < ? AND ?", self.pool, first.start, last.end, search.condition());

        let mut connection = self.database.connect_to_scan().await?;
        let query = sql!("SELECT MIN(decided_ms), MAX(decided_ms) FROM stockd_entries e WHERE ?", entries);
        let times = connection.row(query, |row| Some(row.time().zip(row.time()))).await?;
        let (days, starts): (Vec<_>, Vec<_>) = times.into_iter().flat_map(|(a, b)| days(a, b, zone)).unzip();
        // The reader may be a person at a pager.
        let query = sql!(
            "SET net_write_timeout = 21600; \
             SELECT INTERVAL(decided_ms, ?) - 1 AS day, sku, location, SUM(GREATEST(delta, 0)), -SUM(LEAST(delta, 0)) \
             FROM stockd_entries e FORCE INDEX (PRIMARY), JSON_TABLE(?, '$[*]' COLUMNS ( \
               sku ? PATH '$[0]', location ? PATH '$[1]', delta BIGINT PATH '$[5]')) movements \
             WHERE ? AND delta <> 0 GROUP BY day, sku, location ORDER BY day, sku, location",
            List(&starts),
            Fact::Movements,
            ID_COLUMN,
            ID_COLUMN,
            entries
        );
        let read = |row: &mut Columns| {
            let (day, sku, location) = (days.get(row.parsed::<usize>()?)?.to_string(), row.parsed()?, row.parsed()?);
            let (sold, put_back) = (row.parsed()?, row.parsed()?);
            take(Sales { day, sku, location, sold, put_back, net: sold - put_back });
            Some(())
        };
        connection.rows(query, read).await.map(drop)
    }
}

/// The zone's days from one time to another, each with its first moment. MySQL's own zones are often not installed.
fn days(first: Timestamp, last: Timestamp, zone: &TimeZone) -> impl Iterator<Item = (Date, Timestamp)> {
    let first = jiff::Timestamp::from_millisecond(first.0).map(|time| zone.to_datetime(time).date());
    let days = std::iter::successors(first.ok(), |day| day.tomorrow().ok());
    let starts = days.map_while(|day| Some((day, day.to_zoned_datetime(zone.clone()).ok()?.timestamp().into())));
    starts.take_while(move |(_, start)| *start <= last)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_starts_when_the_zones_clocks_say() {
        let starts = |zone, first: &str, last: &str| {
            let zone = TimeZone::get(zone).unwrap();
            let days = days(first.parse().unwrap(), last.parse().unwrap(), &zone);
            Vec::from_iter(days.map(|(day, start)| format!("{day} {start}")))
        };
        assert_eq!(
            starts("Europe/Berlin", "2026-03-28T23:00:00Z", "2026-03-29T22:00:00Z"),
            ["2026-03-29 2026-03-28T23:00:00.000Z", "2026-03-30 2026-03-29T22:00:00.000Z"]
        );
        // That day had no midnight.
        assert_eq!(
            starts("America/Sao_Paulo", "2018-11-04T02:59:59Z", "2018-11-04T03:00:00Z"),
            ["2018-11-03 2018-11-03T03:00:00.000Z", "2018-11-04 2018-11-04T03:00:00.000Z"]
        );
    }
}
