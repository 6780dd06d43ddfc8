//! A one-node Kafka in KRaft mode.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer};
use tempfile::TempDir;

use super::process::{Process, free_port, run, tools};
use super::{Certificates, Proxy};

pub struct Kafka {
    port: u16,
    /// Leads to a listener that advertises the proxy's own port, so its clients never bypass it.
    pub proxy: Proxy,
    process: Process,
}

impl Kafka {
    pub const USER: &str = "shop";
    pub const PASSWORD: &str = "kafka-s3cret";

    pub fn start() -> Self {
        Self::with("PLAINTEXT", "")
    }

    /// The listener behind the proxy demands SASL/PLAIN over TLS.
    pub fn with_sasl_ssl(certificates: &Certificates) -> Self {
        let keystore = &certificates.key_and_certificate;
        let settings = format!("ssl.keystore.type=PEM\nssl.keystore.location={keystore}\n{}", Self::login());
        Self::with("SASL_SSL", &settings)
    }

    /// The listener behind the proxy demands OAUTHBEARER, and ends a connection whose token has expired.
    pub fn with_oauth() -> Self {
        let settings = "sasl.enabled.mechanisms=OAUTHBEARER\nconnections.max.reauth.ms=3600000\n\
             listener.name.proxied.oauthbearer.sasl.jaas.config=\
             org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;";
        Self::with("SASL_PLAINTEXT", settings)
    }

    /// Behind the proxy, `USER` logs in with SASL/PLAIN and may do only what `allow` grants.
    #[allow(dead_code, reason = "tests/observe uses it")]
    pub fn with_acls() -> Self {
        let authorizer = "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer";
        Self::with("SASL_PLAINTEXT", &format!("{authorizer}\nsuper.users=User:ANONYMOUS\n{}", Self::login()))
    }

    /// Takes the arguments of `kafka-acls.sh` that name operations and resources.
    #[allow(dead_code, reason = "tests/observe uses it")]
    pub fn allow(&self, arguments: &str) {
        let mut command = java("org.apache.kafka.tools.AclCommand");
        command.args(["--bootstrap-server", &self.brokers(), "--add", "--allow-principal"]);
        run(command.arg(format!("User:{}", Self::USER)).args(arguments.split_whitespace()));
    }

    fn login() -> String {
        format!(
            "sasl.enabled.mechanisms=PLAIN\nlistener.name.proxied.plain.sasl.jaas.config=\
             org.apache.kafka.common.security.plain.PlainLoginModule required user_{}=\"{}\";",
            Self::USER,
            Self::PASSWORD
        )
    }

    fn with(proxied_protocol: &str, settings: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let [port, controller, proxied] = std::array::from_fn(|_| free_port());
        let proxy = Proxy::to(proxied);
        let direct = format!("PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}");
        // After a crash, the broker may not rejoin until its old session has timed out.
        let properties = format!(
            "process.roles=broker,controller
             node.id=1
             controller.quorum.bootstrap.servers=127.0.0.1:{controller}
             controller.listener.names=CONTROLLER
             listeners={direct},PROXIED://127.0.0.1:{proxied}
             advertised.listeners={direct},PROXIED://127.0.0.1:{}
             listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,PROXIED:{proxied_protocol}
             log.dirs=data
             auto.create.topics.enable=false
             group.initial.rebalance.delay.ms=0
             offsets.topic.num.partitions=1
             offsets.topic.replication.factor=1
             transaction.state.log.num.partitions=1
             transaction.state.log.replication.factor=1
             transaction.state.log.min.isr=1
             broker.heartbeat.interval.ms=500
             broker.session.timeout.ms=4000
             {settings}",
            proxy.port
        );
        std::fs::write(dir.path().join("server.properties"), properties).unwrap();
        let format = ["format", "--standalone", "--cluster-id", "c3RvY2tkLWZhdWx0LXRlcw", "-c", "server.properties"];
        run(java("kafka.tools.StorageTool").args(format).current_dir(&dir));
        let mut command = java("kafka.Kafka");
        command.arg("server.properties");
        let mut kafka = Self { port, proxy, process: Process::new(command, dir) };
        kafka.restart();
        kafka
    }

    pub fn kill(&mut self) {
        self.process.kill();
    }

    pub fn restart(&mut self) {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", self.brokers()).set("reconnect.backoff.max.ms", "200");
        let client: BaseConsumer = config.set_log_level(RDKafkaLogLevel::Emerg).create().unwrap();
        self.process.start(|| {
            client.fetch_metadata(None, Duration::from_millis(500)).is_ok_and(|metadata| !metadata.brokers().is_empty())
        });
    }

    /// The next batch for the topic that passes the proxy is refused for now, as by a broker that does not yet lead.
    pub fn refuse_next_batch(&self, topic: &str) {
        const PRODUCE: [u8; 2] = [0, 0];
        let topic = topic.as_bytes().to_vec();
        self.proxy.edit_once(move |request| {
            let Some(name) = request.windows(topic.len()).position(|bytes| bytes == topic) else { return false };
            let is_batch = request[4..6] == PRODUCE;
            if is_batch {
                // The broker then knows no such topic, which is an error that passes.
                request[name] = b'_';
            }
            is_batch
        });
    }

    /// The file with the records of the topic's first partition.
    pub fn log_file(&self, topic: &str) -> PathBuf {
        self.process.dir().join(format!("data/{topic}-0/{:020}.log", 0))
    }

    pub fn brokers(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn proxied_brokers(&self) -> String {
        format!("127.0.0.1:{}", self.proxy.port)
    }
}

fn java(class: &str) -> Command {
    let installed = tools().join("java/bin/java");
    let mut command = Command::new(if installed.exists() { installed } else { "java".into() });
    // These JVMs are short-lived, so a quick start matters more than peak speed.
    command.args(["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]);
    command.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn");
    command.arg("-cp").arg(tools().join("kafka/libs/*")).arg(class);
    command
}
