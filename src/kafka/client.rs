//! Making librdkafka clients, hearing why they fail, and getting rid of them.

use std::{fmt::Display, ops::Deref, sync::Mutex};

use rdkafka::{
    ClientConfig, ClientContext,
    admin::AdminClient,
    client::Client,
    config::{FromClientConfigAndContext, RDKafkaLogLevel},
    consumer::{BaseConsumer, Consumer, ConsumerContext},
    error::{KafkaError, RDKafkaErrorCode as Code},
    producer::{Producer, ProducerContext, ThreadedProducer},
};

use super::token::{self, Subscription};
use crate::{
    error::{Error, Result, Server},
    settings::KafkaSettings,
};

/// Properties that the promises depend on, or that have a setting of their own, under all their names.
const REFUSED: &[&str] = &[
    "acks",
    "allow.auto.create.topics",
    "auto.commit.enable",
    "auto.offset.reset",
    "bootstrap.servers",
    "delivery.report.only.error",
    "delivery.timeout.ms",
    "enable.auto.commit",
    "enable.auto.offset.store",
    "enable.gapless.guarantee",
    "enable.idempotence",
    "enable.partition.eof",
    "group.id",
    "group.protocol",
    "isolation.level",
    "message.max.bytes",
    "message.send.max.retries",
    "message.timeout.ms",
    "metadata.broker.list",
    "partition.assignment.strategy",
    "partitioner",
    "queuing.strategy",
    "request.required.acks",
    "retries",
    "transactional.id",
];

/// Errors about a record or a request, which would only come again.
const LASTING: &[Code] = &[
    Code::BadCompression,
    Code::BadMessage,
    Code::InvalidDifferentRecord,
    Code::InvalidRecord,
    Code::InvalidTimestamp,
    Code::MessageBatchTooLarge,
    Code::MessageSizeTooLarge,
    Code::NotImplemented,
    Code::PolicyViolation,
    Code::UnsupportedCompressionType,
    Code::UnsupportedFeature,
    Code::UnsupportedForMessageFormat,
    Code::UnsupportedVersion,
];

/// How librdkafka begins when OIDC gives it no token.
const NO_TOKEN: &str = "Failed to acquire SASL OAUTHBEARER token";
/// These tell a token server that refuses us, by the errors of RFC 6749 or by its certificate, from one that is away.
const TOKEN_REFUSALS: &[&str] = &["invalid_", "unauthorized", "unsupported_grant", "access_denied", "certificate"];

pub fn config(settings: &KafkaSettings) -> Result<ClientConfig> {
    // Left to librdkafka, OpenSSL would free its state at exit, under the threads that are still closing clients.
    openssl_sys::init();
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", &settings.brokers).set("client.id", "stockd");
    config.set("allow.auto.create.topics", "false").set("socket.nagle.disable", "true");
    config.set("socket.keepalive.enable", "true").set("reconnect.backoff.max.ms", "1000");
    // By default, a connection that has gone silent holds everything up for a minute.
    config.set("socket.timeout.ms", "10000");
    // No client may have a smaller `fetch.max.bytes`. Larger records still come, and producers have their own limit.
    config.set("message.max.bytes", "1000");
    for (name, value) in &settings.properties {
        if REFUSED.contains(&name.trim_start_matches("topic.")) {
            return Err(Error::Setup(format!("kafka.properties: stockd must choose {name} itself; remove it")));
        }
        config.set(name, value.expose());
    }
    check_source_of_tokens(&config, settings.token_command.is_some()).map(|()| config)
}

/// Without a token, librdkafka would only time out.
fn check_source_of_tokens(config: &ClientConfig, has_command: bool) -> Result<()> {
    let is = |name, values: &[&str]| config.get(name).is_some_and(|set| values.contains(&&*set.to_lowercase()));
    let wants_tokens = is("security.protocol", &["sasl_ssl", "sasl_plaintext"])
        && (is("sasl.mechanism", &["oauthbearer"]) || is("sasl.mechanisms", &["oauthbearer"]));
    let gets_its_own =
        is("sasl.oauthbearer.method", &["oidc"]) || is("enable.sasl.oauthbearer.unsecure.jwt", &["true", "t", "1"]);
    let problem = match (wants_tokens, has_command) {
        (false, true) => {
            "kafka.token_command needs security.protocol = \"sasl_ssl\" and sasl.mechanism = \"OAUTHBEARER\" \
             in kafka.properties"
        }
        (true, _) if has_command == gets_its_own => {
            "OAUTHBEARER needs either kafka.token_command, or sasl.oauthbearer.method = \"oidc\" in kafka.properties"
        }
        _ => return Ok(()),
    };
    Err(Error::Setup(problem.into()))
}

pub fn create<T, C>(config: &ClientConfig, context: C) -> Result<Detached<T>>
where
    T: FromClientConfigAndContext<C> + HasClient<C> + Send,
    C: ClientContext,
{
    let client: T = config.create_with_context(context).map_err(|error| {
        Error::Setup(match error {
            // The value may be a password.
            KafkaError::ClientConfig(_, problem, name, value) => {
                format!("kafka.properties: {name}: {}", problem.replace(&format!("\"{value}\""), "given"))
            }
            other => format!("kafka.properties: {other}"),
        })
    })?;
    #[allow(unsafe_code)]
    // SAFETY: `Detached` drops the subscription first.
    let subscription = unsafe { Subscription::new(client.inner_client().native_ptr()) };
    Ok(Detached(Some((subscription, client))))
}

pub trait HasClient<C: ClientContext> {
    fn inner_client(&self) -> &Client<C>;
}

impl<C: ConsumerContext> HasClient<C> for BaseConsumer<C> {
    fn inner_client(&self) -> &Client<C> {
        self.client()
    }
}

impl<C: ProducerContext> HasClient<C> for ThreadedProducer<C> {
    fn inner_client(&self) -> &Client<C> {
        self.client()
    }
}

impl<C: ClientContext> HasClient<C> for AdminClient<C> {
    fn inner_client(&self) -> &Client<C> {
        self.inner()
    }
}

/// A client that is dropped on a thread of its own, as that can hang while the brokers are away.
pub struct Detached<T: Send + 'static>(Option<(Subscription, T)>);

impl<T: Send> Deref for Detached<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.as_ref().expect("it is taken only when dropped").1
    }
}

impl<T: Send> Drop for Detached<T> {
    fn drop(&mut self) {
        if let Some((subscription, client)) = self.0.take() {
            drop(subscription);
            std::thread::spawn(move || drop(client));
        }
    }
}

/// Keeps librdkafka's latest word on a connection. A failed call says only that it timed out; this says why.
#[derive(Default)]
pub struct LastError(Mutex<Option<(Code, String)>>);

impl LastError {
    pub fn forget(&self) {
        self.0.lock().unwrap().take();
    }

    pub fn explain(&self, error: &KafkaError) -> Error {
        match (self.0.lock().unwrap().as_ref(), error.rdkafka_error_code()) {
            (_, Some(code)) if LASTING.contains(&code) => classify(code, code),
            _ if let Some(failure) = token::failure() => failure,
            (Some((code, reason)), _) => classify(*code, reason),
            (None, Some(code)) => classify(code, code),
            (None, None) => Server::Kafka.outage(error),
        }
    }
}

pub fn classify(code: Code, cause: impl Display) -> Error {
    let cause = cause.to_string().replace(char::is_control, " ");
    match code {
        _ if cause.starts_with(NO_TOKEN) && !TOKEN_REFUSALS.iter().any(|word| cause.contains(word)) => {
            Error::Outage(Server::Kafka, cause)
        }
        Code::Authentication
        | Code::SaslAuthenticationFailed
        | Code::TopicAuthorizationFailed
        | Code::GroupAuthorizationFailed
        | Code::TransactionalIdAuthorizationFailed
        | Code::ClusterAuthorizationFailed => Error::Denied(Server::Kafka, cause),
        Code::SSL if cause.contains("certificate") => Error::Denied(Server::Kafka, cause),
        _ if LASTING.contains(&code) => Error::Unexpected(format!("Kafka gave an error: {cause}")),
        _ => Error::Outage(Server::Kafka, cause),
    }
}

/// Whether librdkafka gets over this by itself, with nothing skipped.
pub fn is_about_connection(error: &KafkaError) -> bool {
    matches!(
        error,
        KafkaError::MessageConsumption(
            Code::BrokerTransportFailure
                | Code::AllBrokersDown
                | Code::Resolve
                | Code::OperationTimedOut
                | Code::Authentication
                | Code::SSL
        )
    )
}

impl ClientContext for LastError {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, "librdkafka: {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if let Some(code) = error.rdkafka_error_code().filter(|code| *code != Code::AllBrokersDown) {
            *self.0.lock().unwrap() = Some((code, reason.into()));
        }
    }
}

impl ConsumerContext for LastError {}
