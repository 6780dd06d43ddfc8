//! How a pool is doing: the one report behind `stockd status`, the status page and the gauges of `/metrics`.

mod lag;
mod observer;
mod problems;

pub use lag::{Ages, TopicLag};
pub use observer::{Lock, Observer, Pulse};
pub use problems::{Health, Problem, age};
use serde::Serialize;
use strum::VariantArray;

use crate::{
    error::{Result, Server},
    mysql::{Backlog, Overview},
    redis::Usage,
    settings::{Settings, input::Format},
};

/// What a server that is away would have told is left out.
#[derive(Debug, Serialize)]
pub struct Status {
    pub pool: String,
    pub health: Health,
    /// The worst first.
    pub problems: Vec<Problem>,
    pub servers: Vec<ServerState>,
    #[serde(flatten)]
    pub overview: Option<Overview>,
    #[serde(flatten)]
    pub backlog: Option<Backlog>,
    pub lag: Option<Vec<TopicLag>>,
    pub catching_up: Option<bool>,
    pub redis: Option<Usage>,
}

#[derive(Debug, Serialize)]
pub struct ServerState {
    pub name: Server,
    pub up: bool,
}

impl Status {
    pub fn new(settings: &Settings, pulse: Pulse, ages: &Ages, backlog: Option<Result<Backlog>>) -> Self {
        let lag = pulse.lag.as_ref().map(|lag| lag.by_topic(ages));
        let known = pulse.lag.as_ref().zip(pulse.overview.as_ref());
        let catching_up = known.map(|(lag, overview)| overview.worker_running && lag.is_behind());
        let mut problems = problems::of_pulse(&pulse);
        problems.extend(lag.as_deref().and_then(|lag| problems::of_lag(lag, catching_up == Some(true))));
        problems.extend(backlog.iter().flat_map(|backlog| problems::of_backlog(backlog, &settings.topics)));
        problems.sort_by_key(|problem| std::cmp::Reverse(problem.severity));
        let servers = Server::VARIANTS.iter().filter(|server| match server {
            Server::Kafka | Server::Mysql => true,
            Server::Redis => pulse.uses_redis,
            Server::Registry => settings.input.format != Format::Json,
        });
        Self {
            pool: settings.pool.clone(),
            health: problems.first().map_or(Health::Ok, |worst| worst.severity),
            problems,
            servers: servers.map(|&name| ServerState { name, up: pulse.is_up(name) }).collect(),
            overview: pulse.overview,
            backlog: backlog.and_then(Result::ok),
            lag,
            catching_up,
            redis: pulse.redis,
        }
    }
}
