//! What one test machine cannot be: an old server, a cluster of brokers, a wrong clock.

use std::time::Duration;

use super::{Report, Verdict, clocks, clocks::Lead, kafka, mysql, redis};
use crate::{
    error::Server,
    kafka::{Cluster, Presence, Topic},
    mysql::Variables,
    redis::Greeting,
    settings::Settings,
};

fn findings(judge: impl FnOnce(&mut Report)) -> Vec<(&'static str, Verdict)> {
    let mut report = Report::new(Server::Mysql);
    judge(&mut report);
    report.checks.iter().filter(|check| check.verdict != Verdict::Ok).map(|check| (check.name, check.verdict)).collect()
}

#[test]
fn versions_compare_as_numbers() {
    for (version, usable) in [("8.0.18", false), ("8.0.19-log", true), ("10.1.0", true), ("11.4.2-MariaDB", false)] {
        let variables = Variables {
            version: version.into(),
            account: "shop@%".into(),
            read_only: false,
            innodb_read_only: false,
            flush_log_at_commit: 1,
            log_bin: true,
            sync_binlog: 1,
            binlog_format: "ROW".into(),
            max_allowed_packet: 64 << 20,
        };
        assert_eq!(findings(|report| mysql::judge(report, &variables)).is_empty(), usable, "{version}");
    }
    for (version, usable) in [("6.2.14", false), ("7.0.0", true), ("10.0.1", true)] {
        let greeting = Greeting { server: "redis".into(), version: version.into(), replica: false };
        let found = findings(|report| assert_eq!(redis::judge_greeting(report, &greeting), usable));
        assert_eq!(found.is_empty(), usable, "{version}");
    }
}

#[test]
fn skew_counts_only_beyond_what_the_network_explains() {
    let grace = Duration::from_secs(5);
    for (ms, doubt_ms, want) in [
        (1000, 0, None),
        (-1001, 0, Some(Verdict::Warning)),
        (1500, 600, None),
        (5000, 0, Some(Verdict::Warning)),
        (5001, 0, Some(Verdict::Error)),
        (-5001, 0, Some(Verdict::Error)),
    ] {
        let found = findings(|report| clocks::judge(report, Lead::default(), Some(Lead { ms, doubt_ms }), grace));
        assert_eq!(found, Vec::from_iter(want.map(|verdict| ("clock", verdict))), "{ms}");
    }
    let ahead = Lead { ms: 60_000, doubt_ms: 1 };
    assert_eq!(findings(|report| clocks::judge(report, ahead, Some(ahead), grace)), [("clock", Verdict::Warning)]);
}

#[test]
fn a_replicated_cluster_is_judged_by_its_weakest_partition() {
    let settings = Settings::parse("", []).unwrap();
    let topic = |in_sync, leaderless, min_in_sync: &str, format: &str| {
        let settings = [("min.insync.replicas", min_in_sync), ("message.format.version", format)];
        let settings = settings.map(|(name, value)| (name.into(), value.into())).into();
        Topic { rights: None, replicas: 3, in_sync, leaderless, settings }
    };
    for (topic, want) in [
        (topic(3, false, "2", "3.0-IV1"), None),
        (topic(2, false, "2", "3.0-IV1"), Some(("replication", Verdict::Warning))),
        (topic(3, false, "1", "3.0-IV1"), Some(("replication", Verdict::Warning))),
        (topic(3, true, "2", "3.0-IV1"), Some(("replication", Verdict::Error))),
        (topic(3, false, "2", "0.10.2-IV0"), Some(("version", Verdict::Error))),
    ] {
        let topics = settings.topics.all().map(|name| (name.into(), Presence::Present(topic.clone()))).collect();
        let cluster = Cluster { brokers: 3, group_rights: None, topics };
        assert_eq!(findings(|report| kafka::judge(report, &cluster, &settings)), Vec::from_iter(want), "{topic:?}");
    }
}
