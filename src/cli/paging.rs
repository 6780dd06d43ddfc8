/// The options of a list that goes back through the ledger.
#[derive(clap::Args)]
pub struct Paging {
    /// The most rows on a page
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    limit: u16,
    /// Show the page that follows this seq
    #[arg(long, value_name = "SEQ")]
    pub before: Option<u64>,
}

impl Paging {
    pub fn before(&self) -> u64 {
        self.before.unwrap_or(u64::MAX)
    }

    /// One row more than is shown tells whether another page follows.
    pub fn wanted(&self) -> usize {
        usize::from(self.limit) + 1
    }

    /// Cuts the rows to a page. Returns what to give `--before`, if there are more.
    pub fn cut<T>(&self, rows: &mut Vec<T>, seq: impl Fn(&T) -> u64) -> Option<u64> {
        rows.drain(rows.len().min(self.limit.into())..).next()?;
        rows.last().map(seq)
    }
}
