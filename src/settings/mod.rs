//! The settings, checked. `config/stockd.toml` documents them and holds their defaults.

pub mod input;
mod layers;
mod secret;
mod values;

use std::{collections::BTreeMap, net::SocketAddr, path::Path, path::PathBuf, time::Duration};

pub use secret::Secret;
use serde::{Deserialize, Deserializer, de::Error as _};
pub use values::parse_duration;

use crate::{
    domain::EventType,
    error::{Error, Result},
};

/// The longest hold, whether it comes from the settings or from an order.
pub const MAX_HOLD: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub pool: String,
    pub kafka: KafkaSettings,
    pub topics: Topics,
    pub input: input::InputSettings,
    pub redis: RedisSettings,
    pub mysql: MysqlSettings,
    pub holds: Holds,
    pub shipping: Shipping,
    pub fallback: Fallback,
    pub reconcile: Reconcile,
    pub http: HttpSettings,
    pub log: Log,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KafkaSettings {
    pub brokers: String,
    pub group: String,
    pub token_command: Option<String>,
    #[serde(deserialize_with = "values::properties")]
    pub properties: BTreeMap<String, Secret>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Topics {
    /// Those that carry one type each, under the type's name.
    #[serde(flatten, deserialize_with = "Topics::by_type")]
    typed: BTreeMap<EventType, Vec<String>>,
    pub mixed: Vec<String>,
    pub stock: String,
    pub results: String,
    pub dead_letters: String,
    /// Empty is off.
    levels: String,
    pub partitions: i32,
    pub replication: i32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RedisSettings {
    pub url: Secret,
    #[serde(deserialize_with = "values::duration")]
    pub idle_expiry: Duration,
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    pub sentinel_username: Option<Secret>,
    pub sentinel_password: Option<Secret>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MysqlSettings {
    pub url: Secret,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Holds {
    #[serde(deserialize_with = "values::duration")]
    pub duration: Duration,
    #[serde(deserialize_with = "values::duration")]
    pub grace: Duration,
    #[serde(deserialize_with = "values::duration")]
    pub recovery_grace: Duration,
    #[serde(deserialize_with = "values::duration")]
    pub dead_letter_grace: Duration,
    pub timeout_reasons: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shipping {
    pub tracked: bool,
    #[serde(deserialize_with = "values::duration")]
    pub overdue_after: Duration,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fallback {
    #[serde(deserialize_with = "values::duration_or_never")]
    pub after: Option<Duration>,
    #[serde(deserialize_with = "values::duration")]
    pub return_after: Duration,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reconcile {
    #[serde(deserialize_with = "values::duration_or_never")]
    pub every: Option<Duration>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HttpSettings {
    #[serde(deserialize_with = "values::address_or_off")]
    pub listen: Option<SocketAddr>,
    pub token: Option<Secret>,
    pub stock_token: Option<Secret>,
    pub checkout_token: Option<Secret>,
    pub allow_unauthenticated: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Log {
    pub format: LogFormat,
    #[serde(deserialize_with = "values::level")]
    pub level: tracing::Level,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Text,
    Json,
}

impl Settings {
    /// The defaults, then `file` over them, then the `STOCKD_` variables among `variables` over that.
    pub fn load(file: Option<&Path>, variables: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        let unreadable = |cause| Error::Setup(format!("cannot read the settings in {cause}"));
        let text = file.map(layers::read).transpose().map_err(unreadable)?;
        Self::parse(text.as_deref().unwrap_or_default(), variables)
    }

    /// As [`Settings::load`], from the text of a file.
    pub fn parse(text: &str, variables: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        let settings: Self = layers::merge(text, variables).map_err(Error::Setup)?;
        settings.check().map_err(Error::Setup)?;
        Ok(settings)
    }

    /// The topics on which a payment, an acceptance or an amendment may come. A jq program can give one on any.
    pub fn payment_topics(&self) -> impl Iterator<Item = &str> {
        let may_pay =
            |topic: &&str| self.input.has_jq() || self.topics.type_of(topic).is_none_or(EventType::may_keep_a_hold);
        self.topics.orders().filter(may_pay)
    }

    fn check(&self) -> Result<(), String> {
        let second = Duration::from_secs(1);
        let exposed = self.http.listen.is_some_and(|address| !address.ip().is_loopback());
        let rules = [
            (is_name(&self.pool, 64), "pool must be 1 to 64 letters, digits, \"_\", \".\" or \"-\""),
            (!self.kafka.brokers.trim().is_empty(), "kafka.brokers is empty; give host:port"),
            (!self.kafka.group.is_empty(), "kafka.group is empty"),
            (self.topics.partitions > 0, "topics.partitions must be at least 1"),
            (self.topics.replication > 0 || self.topics.replication == -1, "topics.replication must be -1 or above 0"),
            ((second..=MAX_HOLD).contains(&self.holds.duration), "holds.duration must be from 1s to 30d"),
            (self.redis.idle_expiry >= second, "redis.idle_expiry must be at least 1s"),
            (self.reconcile.every != Some(Duration::ZERO), "reconcile.every must be above 0, or \"never\""),
            (
                !exposed || self.http.token.is_some() || self.http.allow_unauthenticated,
                "http.listen is beyond loopback, and orders hold customer data; \
                 set http.token, or http.allow_unauthenticated = true",
            ),
        ];
        match rules.into_iter().find(|(kept, _)| !kept) {
            Some((_, broken)) => Err(broken.into()),
            None => self.http.check().and(self.topics.check()).and(self.input.check()),
        }
    }
}

impl HttpSettings {
    fn check(&self) -> Result<(), String> {
        let named =
            [("token", &self.token), ("stock_token", &self.stock_token), ("checkout_token", &self.checkout_token)];
        let tokens =
            Vec::from_iter(named.into_iter().filter_map(|(name, token)| Some((name, token.as_ref()?.expose()))));
        for (index, (name, token)) in tokens.iter().enumerate() {
            if token.is_empty() {
                return Err(format!("http.{name} is empty"));
            }
            if let Some((other, _)) = tokens[..index].iter().find(|(_, other)| other.trim_ascii() == token.trim_ascii())
            {
                return Err(format!("http.{name} is the same as http.{other}, and so would open its routes too"));
            }
        }
        Ok(())
    }
}

impl Topics {
    /// Takes the keys that no field has. An error's path cannot name those, so its message does.
    fn by_type<'de, D: Deserializer<'de>>(rest: D) -> Result<BTreeMap<EventType, Vec<String>>, D::Error> {
        let read = |(key, topics): (String, toml::Value)| {
            let unknown = |_| D::Error::custom(format!("unknown key `{key}`; config/stockd.toml has them all"));
            let kind = toml::Value::from(key.as_str()).try_into().map_err(unknown)?;
            Ok((kind, topics.try_into().map_err(|_| D::Error::custom(format!("{key} must be a list of topics")))?))
        };
        toml::Table::deserialize(rest)?.into_iter().map(read).collect()
    }

    pub fn type_of(&self, topic: &str) -> Option<EventType> {
        self.typed.iter().find(|(_, topics)| topics.iter().any(|name| name == topic)).map(|(kind, _)| *kind)
    }

    fn of(&self, wanted: fn(EventType) -> bool) -> impl Iterator<Item = &str> {
        self.typed.iter().filter(move |(kind, _)| wanted(**kind)).flat_map(|(_, topics)| topics).map(String::as_str)
    }

    /// The topics that carry order events, in the order of an order's life.
    pub fn orders(&self) -> impl Iterator<Item = &str> {
        let (first, later) = (self.of(|kind| kind == EventType::Created), self.of(|kind| kind != EventType::Created));
        first.chain(self.mixed.iter().map(String::as_str)).chain(later)
    }

    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        [self.stock.as_str()].into_iter().chain(self.orders())
    }

    pub fn levels(&self) -> Option<&str> {
        Some(self.levels.as_str()).filter(|name| !name.is_empty())
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.inputs().chain([self.results.as_str(), self.dead_letters.as_str()]).chain(self.levels())
    }

    /// For a `--topic` that must be one of the inputs.
    pub fn require_input(&self, topic: &str) -> Result<()> {
        if self.inputs().any(|input| input == topic) {
            return Ok(());
        }
        let inputs = self.inputs().collect::<Vec<_>>().join(", ");
        Err(Error::Setup(format!("the topic {topic:?} is not one that stockd reads: {inputs}")))
    }

    pub fn check_name(topic: &str) -> Result<(), String> {
        let problem = || format!("{topic:?} must be 1 to 249 letters, digits, \"_\", \".\" or \"-\"");
        is_name(topic, 249).then_some(()).ok_or_else(problem)
    }

    fn check(&self) -> Result<(), String> {
        for (index, topic) in self.all().enumerate() {
            Self::check_name(topic).map_err(|problem| format!("topics: {problem}"))?;
            if self.all().take(index).any(|earlier| earlier == topic) {
                return Err(format!(
                    "topics: {topic:?} is given twice; a topic with several types goes in topics.mixed"
                ));
            }
        }
        Ok(())
    }
}

fn is_name(name: &str, longest: usize) -> bool {
    (1..=longest).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

#[cfg(test)]
mod tests;
