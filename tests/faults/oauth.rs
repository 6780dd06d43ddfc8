//! Kafka's OAUTHBEARER. The broker ends a connection when its token expires, so a client that misses a renewal stops.

use std::fs;
use std::thread;
use std::time::{Duration, Instant};

use crate::servers::{Kafka, Link, Proxy, TokenServer, heavy_turn};
use crate::support::events::created;
use crate::support::pool::Pool;
use crate::support::process::{Output, Worker};
use crate::support::servers::Servers;
use crate::support::wait_until;

/// librdkafka renews after four fifths, and a busy machine needs some seconds for that.
const TOKEN_LIFE: Duration = Duration::from_secs(20);

fn with_oauth(pool: Pool, brokers: &str) -> Pool {
    pool.with("kafka.brokers", brokers)
        .with("kafka.properties.security_protocol", "sasl_plaintext")
        .with("kafka.properties.sasl_mechanism", "OAUTHBEARER")
}

fn with_oidc(pool: Pool, url: &str, secret: &str) -> Pool {
    pool.with("kafka.properties.sasl_oauthbearer_method", "oidc")
        .with("kafka.properties.sasl_oauthbearer_token_endpoint_url", url)
        .with("kafka.properties.sasl_oauthbearer_client_id", TokenServer::CLIENT)
        .with("kafka.properties.sasl_oauthbearer_client_secret", secret)
}

#[track_caller]
fn assert_no_secret(Output { stdout, stderr, .. }: &Output) {
    let shown = format!("{stdout}{stderr}");
    assert!(!shown.contains(TokenServer::TOKENS_START) && !shown.contains("s3cret"), "{shown}");
}

fn sell(pool: &Pool, order: &str) {
    pool.send([created(order, "TEA", 1)]);
    wait_until("the order's result", || pool.results().iter().any(|result| result["order_id"] == order));
}

/// Sells until the first tokens have expired, and then uses the clients that were idle meanwhile.
fn outlive_tokens(pool: &Pool) -> Worker {
    assert_no_secret(&pool.ok(&["init"]));
    pool.stock("TEA", 100_000);
    let doctor = pool.run(&["doctor"]);
    assert!(doctor.stdout.contains("errors: 0"), "{doctor:?}");

    let (worker, started) = (pool.leader(), Instant::now());
    for order in (0..).take_while(|_| started.elapsed() < TOKEN_LIFE * 5 / 4) {
        sell(pool, &format!("A{order}"));
    }
    pool.send_in_order(["not JSON"]);
    wait_until("the dead letter", || pool.dead_letters().len() == 1);
    let logs = worker.logs();
    assert!(!logs.contains("Kafka is unavailable") && !logs.contains("uthentication error"), "{logs}");
    worker
}

#[test]
fn tokens_from_oidc_and_from_a_command_are_renewed_under_a_sale() {
    let _turn = heavy_turn();
    let (kafka, tokens) = (Kafka::with_oauth(), TokenServer::start(TOKEN_LIFE));
    let pool = |label| {
        let pool = Pool::on(Servers { kafka: kafka.brokers(), ..Servers::shared() }, label).with_levels();
        with_oauth(pool, &kafka.proxied_brokers()).with("log.level", "debug").with("http.listen", "127.0.0.1:0")
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            let pool = with_oidc(pool("oidc"), &tokens.url(), TokenServer::SECRET);
            assert_no_secret(&outlive_tokens(&pool).stop());
        });

        let command = format!("test ! -e broken || {{ echo No credentials >&2; exit 3; }}; {}", tokens.command());
        let pool = pool("token-command").with("kafka.token_command", &command);
        let mut worker = outlive_tokens(&pool);

        let (broken, cause) =
            (pool.dir.path().join("broken"), "kafka.token_command ended with exit status: 3 (No cred");
        fs::write(&broken, "").unwrap();
        worker.wait_for_log(cause);
        sell(&pool, "on-the-last-token");
        worker.wait_for_log(&format!("Kafka is unavailable: {cause}"));
        fs::remove_file(&broken).unwrap();
        sell(&pool, "on-a-new-token");
        assert_no_secret(&worker.stop());
    });
}

#[test]
fn each_way_of_having_no_token_is_named() {
    let (tokens, away) = (TokenServer::start(TOKEN_LIFE), Proxy::to(0));
    away.set(Link::Refusing);
    let nowhere = format!("127.0.0.1:{}", away.port);
    let pool = || with_oauth(Pool::new("no-token"), &nowhere);
    let by_command = |command: &str| pool().with("kafka.token_command", command);
    let leak = format!("echo refused: $({}) >&2; exit 1", tokens.command());
    let cases = [
        (pool(), 2, "OAUTHBEARER needs either kafka.token_command, or"),
        (Pool::new("no-token").with("kafka.token_command", "true"), 2, "needs security.protocol"),
        (by_command("no-such-program"), 2, "not found"),
        (by_command("echo Your token is s3cret"), 2, "must print a token, and nothing else"),
        (by_command(&leak), 1, "kafka.token_command ended with exit status: 1 (refused: "),
        (by_command("sleep 60"), 1, "kafka.token_command did not finish in 15s"),
        (with_oidc(pool(), &tokens.url(), "wrong-s3cret"), 2, "invalid_client"),
        (with_oidc(pool(), &format!("http://{nowhere}/"), TokenServer::SECRET), 1, "unavailable: Failed to acquire"),
    ];
    let started = cases.each_ref().map(|(pool, ..)| pool.spawn(pool.command(&["init"])));
    for (init, (_, code, message)) in started.into_iter().zip(&cases) {
        let output = init.wait().expect_code(*code);
        assert_no_secret(&output);
        assert!(output.stderr.lines().count() == 1 && output.stderr.contains(message), "{}", output.stderr);
    }
}
