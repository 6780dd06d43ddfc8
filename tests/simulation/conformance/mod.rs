//! One suite for each port, run against the simulation's server and against the real one, to keep the first honest.

#[path = "../../support/servers.rs"]
mod addresses;

mod decider;
mod events;
mod log;
mod store;

use std::sync::Arc;

use fastrand::Rng;
use rdkafka::admin::{AdminClient, AdminOptions};
use sqlx::{AssertSqlSafe, Connection};

use super::{process::Process, world::World};
use crate::{
    domain::{Hash, Offsets},
    kafka::Kafka,
    mysql::{Mysql, Setup},
    ports::{Ages, Ports, ThisHost},
    redis::Redis,
    settings::Settings,
};

/// A new pool with no checkpoints, whose topics have two partitions.
fn settings() -> Settings {
    let (name, mut mysql) =
        (format!("conformance_{}", Hash::random()), url::Url::parse(&addresses::mysql_url()).unwrap());
    mysql.set_path(&name);
    let text = format!(
        "pool = '{name}'
         kafka.brokers = '{}'
         redis = {{ url = '{}', idle_expiry = '1m' }}
         mysql.url = '{mysql}'
         topics = {{ results = '{name}', partitions = 2 }}",
        addresses::kafka_brokers(),
        addresses::redis_url()
    );
    Settings::parse(&text, []).unwrap()
}

async fn in_memory(suite: impl AsyncFnOnce(Ports, &Settings)) {
    let settings = Settings::parse("topics.partitions = 2", []).unwrap();
    let process = Process::new(1, &World::new(Rng::with_seed(1), &settings), 0);
    suite(process.connect(&settings).await.unwrap(), &settings).await;
}

async fn on_servers(suite: impl AsyncFnOnce(Ports, &Settings)) {
    let settings = settings();
    let (kafka, topic) = (Arc::new(Kafka::new(&settings).unwrap()), settings.topics.results.as_str());
    kafka.create_missing([topic], &settings.topics).await.unwrap();
    let setup = Setup::migrate(&settings.mysql).await.unwrap();
    setup.register(&settings.pool, None, &Offsets::new(), &Ages::new()).await.unwrap();
    let store = Arc::new(Mysql::open(&settings).await.unwrap());
    let decider = Arc::new(Redis::new(&settings, store.identity).unwrap());

    suite(Ports { store, decider, input: kafka.clone(), output: kafka, host: Arc::new(ThisHost) }, &settings).await;

    let admin: AdminClient<_> =
        rdkafka::ClientConfig::new().set("bootstrap.servers", &settings.kafka.brokers).create().unwrap();
    admin.delete_topics(&[topic], &AdminOptions::new()).await.unwrap();
    let mut mysql = sqlx::MySqlConnection::connect(settings.mysql.url.expose()).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(format!("DROP DATABASE {}", settings.pool))).execute(&mut mysql).await.unwrap();
}

macro_rules! on_both {
    ($($port:ident::$suite:ident),+ $(,)?) => {$(
        mod $suite {
            #[tokio::test(start_paused = true)]
            async fn in_memory() {
                super::in_memory(super::$port::$suite).await;
            }

            #[tokio::test]
            async fn on_servers() {
                super::on_servers(super::$port::$suite).await;
            }
        }
    )+};
}

on_both! {
    store::a_commit_moves_all_that_derives_from_it,
    store::a_commit_that_presumes_wrongly_adds_nothing,
    store::a_recall_gives_the_latest_version_of_a_long_life_with_gaps,
    store::a_commit_fails_unless_what_it_took_to_be_unused_is,
    store::the_lock_keeps_others_from_the_pools_row,
    store::epochs_modes_and_stops,
    store::checkpoints_move_only_under_an_entry_that_is_held,
    store::the_lease_and_the_timer,
    store::a_dead_letter_is_kept_once_until_it_is_sent,
    decider::the_lua_decides_as_the_rust_rules_do,
    decider::an_order_is_taken_up_to_each_limit_and_no_further,
    decider::the_script_refuses_what_could_be_wrong,
    log::a_panic_in_the_reader_is_no_outage,
    log::what_is_sent_is_read_back,
}
