use std::str::FromStr;

use crate::{domain::Timestamp, ports::Point, settings::parse_duration};

/// A moment on the command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Earliest,
    Latest,
    Time(Timestamp),
}

impl When {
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
