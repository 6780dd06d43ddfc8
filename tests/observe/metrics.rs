//! `/metrics`.

use std::collections::BTreeMap;

use crate::site::Site;
use crate::support::events::{created, paid};
use crate::support::pool::Pool;
use crate::support::{now, wait_until};

/// Each series, without the label that all of them have.
pub fn scrape(site: &Site, pool: &Pool) -> BTreeMap<String, f64> {
    let (body, label) = (site.get("/metrics").body, format!("pool=\"{}\"", pool.name));
    assert!(body.ends_with("\n# EOF\n"), "{body}");
    let samples = body.lines().filter(|line| !line.starts_with('#')).map(|line| {
        let (series, value) = line.rsplit_once(' ').unwrap();
        assert!(series.contains(&label), "{series}");
        (series.replace(&label, "").replace("{,", "{").replace("{}", ""), value.parse().unwrap())
    });
    samples.collect()
}

#[test]
fn metrics_count_a_sale_and_cover_the_alerts_and_the_manual() {
    let pool = Pool::new("metrics").init();
    pool.stock("TEA", 5);
    let site = Site::open(&pool);
    let events = [created("A1", "TEA", 2), created("A1", "TEA", 2), created("A2", "TEA", 9), paid("A3")];
    pool.send_in_order(events.iter().map(ToString::to_string).chain(["not JSON".into()]));

    let lag = format!("stockd_lag_events{{topic=\"{}\"}}", pool.topics.mixed);
    let format = &pool.database.rows("SELECT MAX(version) DIV 1000 AS format FROM stockd_migrations")[0]["format"];
    let build = format!(r#"stockd_build_info{{version="{}",format="{format}"}}"#, env!("CARGO_PKG_VERSION"));
    for (series, want) in [
        ("stockd_ledger_entries", 4),
        (r#"stockd_events_total{outcome="repeat"}"#, 1),
        (r#"stockd_entries_total{type="stock.reserved"}"#, 1),
        (r#"stockd_entries_total{type="stock.rejected"}"#, 1),
        (r#"stockd_dead_letters_total{code="malformed"}"#, 1),
        ("stockd_event_to_result_seconds_count", 3),
        ("stockd_results_published_total", 4),
        ("stockd_unpublished_results", 0),
        ("stockd_open_holds", 1),
        ("stockd_awaiting_orders", 1),
        ("stockd_open_dead_letters", 1),
        (r#"stockd_mode{mode="redis"}"#, 1),
        (r#"stockd_mode{mode="mysql"}"#, 0),
        (r#"stockd_server_up{server="kafka"}"#, 1),
        ("stockd_ready", 1),
        ("stockd_leading", 1),
        ("stockd_catching_up", 0),
        ("stockd_expiry_paused_until_seconds", 0),
        (&lag, 0),
        (&build, 1),
    ] {
        wait_until(&format!("{series} to be {want}"), || scrape(&site, &pool).get(series) == Some(&want.into()));
    }
    let all = scrape(&site, &pool);
    for series in ["stockd_redis_memory_bytes", "stockd_redis_connections", "stockd_epoch", "stockd_batch_events_sum"] {
        assert!(all[series] > 0.0, "{series}");
    }
    assert!(all.keys().all(|series| !series.contains("TEA") && !series.contains("A1")), "{all:?}");

    pool.ok(&["expiry", "pause", "--for", "1h"]);
    let pause_left = || scrape(&site, &pool)["stockd_expiry_paused_until_seconds"] as i64 - now() / 1000;
    wait_until("the pause to show", || (3_500..=3_600).contains(&pause_left()));

    let served = Vec::from_iter(all.keys().map(|series| series.split('{').next().unwrap()));
    let names = |text: &'static str| {
        Vec::from_iter(
            text.split(|c: char| !c.is_ascii_lowercase() && c != '_').filter(|word| word.starts_with("stockd_")),
        )
    };
    for name in names(include_str!("../../config/alerts.yml")) {
        assert!(served.contains(&name), "an alert uses {name}, which is not served");
    }
    let documented = names(include_str!("../../docs/monitoring.md"));
    for name in served {
        let family = ["_bucket", "_sum", "_count"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name);
        assert!(documented.contains(&family), "{name} is not documented");
    }
}
