//! One connection to a server, a Sentinel's master or a Cluster. After any failure it is made anew, from the
//! configured addresses, which is all that following a failover takes.

use std::{sync::Mutex, time::Duration};

use async_trait::async_trait;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionInfo, ErrorKind, RedisError, RedisResult, ServerErrorKind,
    TlsCertificates, TlsMode, Value,
    aio::MultiplexedConnection,
    cluster::ClusterClientBuilder,
    cluster_async::ClusterConnection,
    cluster_routing::{Route, RoutingInfo, SingleNodeRoutingInfo, SlotAddr},
    sentinel::{SentinelClientBuilder, SentinelServerType},
};

use super::{
    RunsLua,
    address::{Address, tcp_settings},
    node_names::NodeNames,
    script::Script,
    tls,
};
use crate::{
    error::{Error, Result, Server},
    settings::RedisSettings,
};

/// For a whole call, connecting included. It is shorter than MySQL lets a transaction idle, as one may be waiting.
const CALL_TIMEOUT: Duration = Duration::from_secs(3);
/// For one node, so that a dead one leaves time to try the next.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Connector {
    address: Address,
    settings: RedisSettings,
    current: Mutex<Option<Connection>>,
}

#[derive(Clone)]
enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Connector {
    pub fn new(settings: &RedisSettings) -> Result<Self> {
        let address = Address::parse(settings.url.expose()).ok_or(Error::Setup(
            "redis.url is not valid; write it like redis://user:password@host:6379 or \
             redis+sentinel://host:26379,host:26380/master, with special characters in the password percent-encoded"
                .into(),
        ))?;
        if tls::certificates(settings).map_err(Error::Setup)?.is_some() && !address.uses_tls() {
            let problem = "redis.ca_file or redis.cert_file is set, but redis.url does not start with rediss";
            return Err(Error::Setup(problem.into()));
        }
        Ok(Self { address, settings: settings.clone(), current: Mutex::default() })
    }

    pub async fn command(&self, key: &str, command: &Cmd) -> Result<Value> {
        self.within_time(async { self.connection(key).await?.send(key, command).await }).await
    }

    async fn within_time(&self, call: impl Future<Output = RedisResult<Value>>) -> Result<Value> {
        let error = match tokio::time::timeout(CALL_TIMEOUT, call).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => self.explain(&error),
            Err(_) => Server::Redis.outage(format!("no answer from {} in {CALL_TIMEOUT:?}", self.address.hosts())),
        };
        self.current.lock().unwrap().take();
        Err(error)
    }

    fn explain(&self, error: &RedisError) -> Error {
        let cause = format!("{} ({})", error.to_string().replace(['\r', '\n'], " "), self.address.hosts());
        let denied = matches!(error.kind(), ErrorKind::AuthenticationFailed | ErrorKind::InvalidClientConfig)
            || matches!(error.code(), Some("NOAUTH" | "WRONGPASS" | "NOPERM"))
            || cause.contains("invalid peer certificate");
        let unfit = |advice| Error::Unfit(Server::Redis, format!("{cause}; {advice}"));
        match error.code() {
            _ if denied => Error::Denied(Server::Redis, cause),
            _ if cause.contains("received fatal alert") => {
                Error::Denied(Server::Redis, format!("{cause}, as for a missing or wrong redis.cert_file"))
            }
            Some("OOM") => unfit("it is too small for what it holds, so raise maxmemory"),
            Some("READONLY") => unfit("point redis.url at the master"),
            // A script failed, or a limit was met. The pool can still fall back.
            Some("ERR" | "WRONGTYPE" | "MISCONF" | "NOREPLICAS") => unfit("run `stockd doctor`"),
            _ => Error::Outage(Server::Redis, cause),
        }
    }

    async fn connection(&self, key: &str) -> RedisResult<Connection> {
        if let Some(connection) = self.current.lock().unwrap().clone() {
            return Ok(connection);
        }
        // Read each time, as certificates are renewed under a running worker.
        let unreadable = |cause| RedisError::from((ErrorKind::InvalidClientConfig, "TLS", cause));
        let certificates = tls::certificates(&self.settings).map_err(unreadable)?;
        let connection = match &self.address.sentinel_master {
            Some(master) => Connection::Single(self.connect_through_sentinel(master, &certificates).await?),
            None => self.connect_directly(key, &certificates).await?,
        };
        Ok(self.current.lock().unwrap().insert(connection).clone())
    }

    async fn connect_directly(&self, key: &str, certificates: &Option<TlsCertificates>) -> RedisResult<Connection> {
        let greetings = self.address.nodes.iter().map(|node| Box::pin(greet(node.clone(), certificates)));
        match futures_util::future::select_ok(greetings).await?.0 {
            (seed, true) => Ok(Connection::Cluster(self.connect_to_cluster(seed, key, certificates).await?)),
            (connection, false) => Ok(Connection::Single(connection)),
        }
    }

    async fn connect_to_cluster(
        &self,
        mut seed: MultiplexedConnection,
        key: &str,
        certificates: &Option<TlsCertificates>,
    ) -> RedisResult<ClusterConnection> {
        let mut builder = ClusterClientBuilder::new(self.address.nodes.clone())
            .connection_timeout(CONNECT_TIMEOUT)
            .response_timeout(CALL_TIMEOUT)
            .min_retry_wait(10)
            .max_retry_wait(200)
            .tcp_settings(tcp_settings())
            .retries(4);
        if let Some(certificates) = certificates {
            builder = builder.certs(certificates.clone());
        }
        if self.address.uses_tls() {
            let slots: Vec<Vec<Value>> = redis::cmd("CLUSTER").arg("SLOTS").query_async(&mut seed).await?;
            let try_name = |alias, names| {
                let node = self.address.nodes[0].clone().set_addr(alias);
                async move { connect(node, certificates, timeouts().set_dns_resolver(names)).await.map(drop) }
            };
            builder = NodeNames::find(&slots, key, &self.address.tls_names(), try_name).await?.teach(builder);
        }
        builder.build()?.get_async_connection().await
    }

    async fn connect_through_sentinel(
        &self,
        master: &str,
        certificates: &Option<TlsCertificates>,
    ) -> RedisResult<MultiplexedConnection> {
        let login = self.address.nodes[0].redis_settings();
        let sentinels = self.shuffled_nodes().into_iter().map(|node| node.addr().clone());
        let mut builder = SentinelClientBuilder::new(sentinels, master, SentinelServerType::Master)?
            .set_client_to_redis_tcp_settings(tcp_settings())
            .set_client_to_redis_db(login.db());
        if let Some(username) = login.username() {
            builder = builder.set_client_to_redis_username(username);
        }
        if let Some(password) = login.password() {
            builder = builder.set_client_to_redis_password(password);
        }
        if let Some(username) = &self.settings.sentinel_username {
            builder = builder.set_client_to_sentinel_username(username.expose());
        }
        if let Some(password) = &self.settings.sentinel_password {
            builder = builder.set_client_to_sentinel_password(password.expose());
        }
        if self.address.uses_tls() {
            builder =
                builder.set_client_to_redis_tls_mode(TlsMode::Secure).set_client_to_sentinel_tls_mode(TlsMode::Secure);
        }
        if let Some(certificates) = certificates {
            builder = builder
                .set_client_to_redis_certificates(certificates.clone())
                .set_client_to_sentinel_certificates(certificates.clone());
        }
        builder.build()?.get_async_connection_with_config(&timeouts()).await
    }

    /// So that a node that hangs is not tried first every time.
    fn shuffled_nodes(&self) -> Vec<ConnectionInfo> {
        let mut nodes = self.address.nodes.clone();
        fastrand::shuffle(&mut nodes);
        nodes
    }
}

#[async_trait]
impl RunsLua for Connector {
    async fn evaluate(&self, script: &'static Script, key: &str, arguments: &[&[u8]]) -> Result<Value> {
        let mut call = redis::cmd("EVALSHA");
        call.arg(&script.sha).arg(1).arg(key).arg(arguments);
        self.within_time(async {
            let mut connection = self.connection(key).await?;
            let unknown = |reply: &RedisResult<Value>| {
                reply.as_ref().is_err_and(|error| error.kind() == ErrorKind::Server(ServerErrorKind::NoScript))
            };
            let mut reply = connection.send(key, &call).await;
            if unknown(&reply) {
                connection.send(key, redis::cmd("SCRIPT").arg("LOAD").arg(script.source)).await?;
                reply = connection.send(key, &call).await;
            }
            if unknown(&reply) {
                // While the slot moves, the key is on a node that only a command with the key is sent on to.
                reply =
                    connection.send(key, redis::cmd("EVAL").arg(script.source).arg(1).arg(key).arg(arguments)).await;
            }
            reply
        })
        .await
    }

    async fn unlink(&self, key: &str) -> Result<()> {
        self.command(key, redis::cmd("UNLINK").arg(key)).await.map(drop)
    }
}

async fn connect(
    node: ConnectionInfo,
    certificates: &Option<TlsCertificates>,
    config: AsyncConnectionConfig,
) -> RedisResult<MultiplexedConnection> {
    let client = match certificates {
        Some(certificates) => Client::build_with_tls(node, certificates.clone())?,
        None => Client::open(node)?,
    };
    client.get_multiplexed_async_connection_with_config(&config).await
}

/// Connects to a node, and asks whether it is part of a Cluster.
async fn greet(
    node: ConnectionInfo,
    certificates: &Option<TlsCertificates>,
) -> RedisResult<(MultiplexedConnection, bool)> {
    let mut connection = connect(node, certificates, timeouts()).await?;
    // Unlike INFO, HELLO is open to every ACL user.
    let hello: std::collections::HashMap<String, Value> = redis::cmd("HELLO").query_async(&mut connection).await?;
    Ok((connection, hello.get("mode") == Some(&Value::BulkString(b"cluster".into()))))
}

fn timeouts() -> AsyncConnectionConfig {
    AsyncConnectionConfig::new().set_connection_timeout(Some(CONNECT_TIMEOUT)).set_response_timeout(None)
}

impl Connection {
    async fn send(&mut self, key: &str, command: &Cmd) -> RedisResult<Value> {
        match self {
            Self::Single(connection) => command.query_async(connection).await,
            Self::Cluster(connection) => {
                let node = SingleNodeRoutingInfo::SpecificNode(Route::with_key(key, SlotAddr::Master));
                connection.route_command(command.clone(), RoutingInfo::SingleNode(node)).await?.extract_error()
            }
        }
    }
}
