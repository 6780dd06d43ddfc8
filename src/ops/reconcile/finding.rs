use std::fmt;

use super::Drift;
use crate::{
    domain::{Id, Level},
    mysql::Difference,
};

/// A difference in words.
#[derive(serde::Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub subject: String,
    pub found: String,
    pub expected: String,
}

impl From<&Drift> for Finding {
    fn from(drift: &Drift) -> Self {
        let level = |level: &Option<Level>, absent: &str| {
            level.map_or(absent.into(), |Level { on_hand, reserved }| format!("on_hand {on_hand}, reserved {reserved}"))
        };
        let (kind, subject, found, expected) = match drift {
            Drift::Level { item, redis, mysql } => {
                ("redis_level", item.to_string(), level(redis, "not a level"), level(mysql, "no such item"))
            }
            Drift::Journal { redis, mysql } => ("redis_journal", "head".into(), redis.to_string(), mysql.to_string()),
            Drift::EpochAhead { redis, mysql } => ("redis_epoch", "epoch".into(), redis.to_string(), mysql.to_string()),
            Drift::LostCommit(head) => (
                "lost_commit",
                format!("entry {}", head.seq),
                "not in MySQL; run `stockd recover`".into(),
                head.to_string(),
            ),
        };
        Self { kind, subject, found, expected }
    }
}

impl From<&Difference> for Finding {
    fn from(difference: &Difference) -> Self {
        let counts = |counts: &Option<[i64; 3]>| match counts {
            Some([on_hand, reserved, sold]) => format!("on_hand {on_hand}, reserved {reserved}, sold {sold}"),
            None => "no such item".into(),
        };
        let (kind, subject, found, expected) = match difference {
            Difference::Level { item, table, ledger } => ("level", item.to_string(), counts(table), counts(ledger)),
            Difference::Status { seq, order, in_table, in_ledger } => {
                let listed = format!("as of entry {seq}");
                let (found, expected) = match (in_table, in_ledger) {
                    (true, true) => ("listed with another status or deadline".into(), listed),
                    (true, false) => (listed, "as of its last entry".into()),
                    (false, _) => ("not listed".into(), listed),
                };
                ("status", order.as_ref().map_or("no order".into(), Id::to_string), found, expected)
            }
            Difference::UnindexedChange { id, seq } => {
                ("change_id", id.to_string(), "not indexed".into(), format!("entry {seq}"))
            }
            Difference::Count { entries, head, .. } => {
                ("ledger", "entries".into(), entries.to_string(), head.to_string())
            }
        };
        Self { kind, subject, found, expected }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} is {}, and should be {}", self.kind, self.subject, self.found, self.expected)
    }
}
