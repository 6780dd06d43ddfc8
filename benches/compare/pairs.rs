//! Ratios from runs that alternate, so that the machine's drift falls on both sides.

use crate::Plan;
use crate::report::{median, whole};

/// Each is the baseline's figure, and that of what is compared with it.
pub struct Pairs(Vec<(f64, f64)>);

impl Pairs {
    /// `measure` is told whether to run the baseline.
    pub fn run(plan: &Plan, mut measure: impl FnMut(bool) -> f64) -> Self {
        let runs = plan.alternate(&[true, false], |is_baseline| measure(*is_baseline));
        Self::of(&runs[0], &runs[1], |figure| *figure)
    }

    pub fn of<T>(baseline: &[T], own: &[T], figure: impl Fn(&T) -> f64) -> Self {
        Self(baseline.iter().map(&figure).zip(own.iter().map(&figure)).collect())
    }

    /// The median of the pairs' ratios.
    pub fn ratio(&self) -> f64 {
        median(&self.0, |(baseline, own)| own / baseline)
    }

    /// The range of the pairs' ratios.
    pub fn spread(&self) -> String {
        let ratios = || self.0.iter().map(|(baseline, own)| own / baseline);
        let [least, most] = [f64::min, f64::max].map(|pick| ratios().fold(f64::NAN, pick));
        format!("{least:.2} to {most:.2}")
    }

    /// The two medians, the ratio, and its spread.
    pub fn cells(&self) -> [String; 4] {
        let (baseline, own) = (whole(median(&self.0, |pair| pair.0)), whole(median(&self.0, |pair| pair.1)));
        [baseline, own, format!("{:.2}", self.ratio()), self.spread()]
    }
}
