use std::str::FromStr;

use crate::{domain::Timestamp, error::Error, ports::Point, settings::parse_duration};

/// A moment on the command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Earliest,
    Latest,
    Time(Timestamp),
}

impl When {
    pub fn time(self) -> Timestamp {
        match self {
            Self::Earliest => Timestamp(i64::MIN),
            Self::Latest => Timestamp(i64::MAX),
            Self::Time(time) => time,
        }
    }

    pub fn point(self) -> Point {
        match self {
            Self::Earliest => Point::Earliest,
            Self::Latest => Point::Stable,
            Self::Time(time) => Point::Time(time),
        }
    }
}

impl FromStr for When {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim() {
            "earliest" => Ok(Self::Earliest),
            "latest" => Ok(Self::Latest),
            // A time of day alone, such as 08:00:00, would pass for an age.
            text if text.contains(':') || text.contains('-') => {
                let time = text.parse::<jiff::Timestamp>().map(|time| Self::Time(time.into()));
                time.map_err(|_| "a time needs a date and a zone, like 2026-12-25T08:00:00Z or 2026-12-25T09:00+01:00")
            }
            text => parse_duration(text)
                .map(|age| Self::Time(Timestamp::now() - age))
                .ok_or("give earliest, latest, a time like 2026-12-25T08:00:00Z, or an age like 2h"),
        }
    }
}

#[derive(clap::Args)]
pub struct Period {
    /// From this time on: earliest, latest, a time such as 2026-12-25T08:00:00Z, or an age such as 2h
    #[arg(long, value_name = "WHEN")]
    pub from: Option<When>,
    /// Up to just before this time
    #[arg(long, value_name = "WHEN")]
    pub to: Option<When>,
}

impl Period {
    /// Its start and end, where it has them.
    pub fn times(&self) -> Result<(Option<Timestamp>, Option<Timestamp>), Error> {
        match (self.from.map(When::time), self.to.map(When::time)) {
            (Some(from), Some(to)) if from > to => Err(Error::Setup("--from is later than --to".into())),
            times => Ok(times),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_never_guessed() {
        assert_eq!("1970-01-01T01:00:01+01:00".parse(), Ok(When::Time(Timestamp(1000))));
        for unclear in ["2026-12-25", "2026-12-25T08:00:00", "08:00:00", "-2h", "2", "yesterday", ""] {
            assert!(unclear.parse::<When>().is_err(), "{unclear}");
        }
    }
}
