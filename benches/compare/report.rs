//! Collects the figures, prints them, and writes them to target/bench/ as each section ends.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use crate::alternatives::Design;
use crate::backlog::CATALOGUE;
use crate::chart;
use crate::pairs::Pairs;
use crate::published::Rates;
use crate::workload::Workload;

pub const STOCKD: &str = "stockd";
pub const LIMIT: &str = "MySQL's limit (bare inserts)";

/// One design's events a second on one workload.
pub struct Rate {
    pub design: &'static str,
    pub workload: &'static str,
    pub per_second: f64,
}

pub struct Report {
    dir: PathBuf,
    rates: Vec<Rate>,
    sellouts: Table,
    targets: Table,
    longest_script_millis: Option<f64>,
}

impl Report {
    pub fn new() -> Self {
        let dir = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).with_file_name("bench");
        std::fs::create_dir_all(&dir).unwrap();
        let sellouts = Table::new([
            "design",
            "units",
            "holds a second",
            "rejections a second",
            "oversold",
            "oversold when Redis loses writes",
        ]);
        let targets = Table::new(["what", "target", "measured", "met"]);
        Self { dir, rates: Vec::new(), sellouts, targets, longest_script_millis: None }
    }

    pub fn write(&self, file: &str, title: &str, table: &Table) {
        if table.has_rows() {
            let text = format!("### {title}\n\n{table}");
            println!("{text}");
            std::fs::write(self.dir.join(format!("{file}.md")), text).unwrap();
        }
    }

    pub fn rate(&mut self, design: &'static str, workload: Workload, per_second: f64) {
        self.rates.push(Rate { design, workload: workload.name(), per_second });
        std::fs::write(self.dir.join("throughput.svg"), chart::bars(&self.rates)).unwrap();
    }

    /// Units oversold are those of the worst run, since a median could hide them.
    pub fn sellout(&mut self, design: &str, units: u64, healthy: &[Rates], lossy: &[Rates]) {
        let oversold = |runs: &[Rates]| runs.iter().map(|run| run.orders_held.saturating_sub(units)).max().unwrap();
        let (holds, rejections) = (median(healthy, |run| run.holds), median(healthy, |run| run.rejections));
        let figures = [units as f64, holds, rejections, oversold(healthy) as f64, oversold(lossy) as f64];
        self.sellouts.row([design.to_owned()].into_iter().chain(figures.map(whole)));
        assert!(design != STOCKD || oversold(healthy) + oversold(lossy) == 0, "stockd oversold");
    }

    pub fn script_call(&mut self, millis: f64) {
        self.longest_script_millis = Some(self.longest_script_millis.unwrap_or(0.0).max(millis));
    }

    pub fn target(&mut self, what: &str, target: &str, measured: String, met: bool) {
        self.targets.row([what, target, &measured, if met { "yes" } else { "no" }]);
    }

    pub fn ratio(&mut self, what: &str, pairs: &Pairs, wanted: RangeInclusive<f64>) {
        let target = match (wanted.start(), wanted.end()) {
            (0.0, most) => format!("{most} times or less"),
            (least, _) => format!("{least} times or more"),
        };
        let measured = format!("{:.2} times ({})", pairs.ratio(), pairs.spread());
        self.target(what, &target, measured, wanted.contains(&pairs.ratio()));
    }

    /// Writes the tables that draw on several sections.
    pub fn finish(mut self) {
        self.write("sellout", "One SKU that sells out", &self.sellouts);
        for (workload, other, least) in [
            (Workload::Hot, Design::ConditionalUpdate.name(), 20.0),
            (CATALOGUE, Design::LuaPerEvent.name(), 8.0),
            (CATALOGUE, LIMIT, 0.4),
        ] {
            let find =
                |design| self.rates.iter().find(|rate| (rate.design, rate.workload) == (design, workload.name()));
            let (Some(ours), Some(theirs)) = (find(STOCKD), find(other)) else { continue };
            let ratio = ours.per_second / theirs.per_second;
            let show = |ratio| if least < 1.0 { format!("{:.0}%", ratio * 100.0) } else { format!("{ratio:.1} times") };
            let what = format!("{}, against {other}", workload.name());
            self.target(&what, &format!("{} or more", show(least)), show(ratio), ratio >= least);
        }
        if let Some(millis) = self.longest_script_millis {
            self.target("longest script call", "under 20 ms", format!("{millis:.1} ms"), millis < 20.0);
        }
        self.write("targets", "Targets", &self.targets);
    }
}

/// A Markdown table whose first row is its header.
pub struct Table(Vec<Vec<String>>);

impl Table {
    pub fn new<'a>(header: impl IntoIterator<Item = &'a str>) -> Self {
        Self(vec![header.into_iter().map(String::from).collect()])
    }

    fn has_rows(&self) -> bool {
        self.0.len() > 1
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<String>>) {
        self.0.push(cells.into_iter().map(Into::into).collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| self.0.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let rule = (0..self.0[0].len()).map(|column| "-".repeat(width(column))).collect();
        for row in [&self.0[0], &rule].into_iter().chain(&self.0[1..]) {
            for (column, cell) in row.iter().enumerate() {
                write!(out, "| {cell:0$} ", width(column))?;
            }
            writeln!(out, "|")?;
        }
        Ok(())
    }
}

pub fn median<T>(runs: &[T], figure: impl Fn(&T) -> f64) -> f64 {
    let mut figures: Vec<_> = runs.iter().map(figure).collect();
    figures.sort_by(f64::total_cmp);
    figures[(figures.len() - 1) / 2].midpoint(figures[figures.len() / 2])
}

/// Rounded, with thousands separators.
pub fn whole(value: f64) -> String {
    if value.is_nan() { "-".to_owned() } else { indicatif::HumanCount(value.round() as u64).to_string() }
}
