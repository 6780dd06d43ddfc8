//! A Cluster announces its nodes by IP address, and their certificates may name only hosts. This finds a name that each
//! certificate has, so that the client checks that name while it dials the address.

use std::{
    collections::{HashMap, HashSet},
    net::SocketAddr,
    time::Duration,
};

use futures_util::future::{OptionFuture, join_all};
use redis::{
    ConnectionAddr, FromRedisValue, RedisFuture, RedisResult, Value,
    cluster::{ClusterClientBuilder, NodeAddress},
    cluster_routing::Slot,
    io::AsyncDNSResolver,
};

/// For a node that is not needed yet, which must not use up a call's time if it hangs.
const SPARE_TIMEOUT: Duration = Duration::from_millis(500);

/// Many nodes may share a name and a port, and those are all that the client tells its resolver. So the client is given
/// an alias for each node: the name, with the node's place in this list as the port.
#[derive(Clone, Default)]
pub struct NodeNames(Vec<(SocketAddr, String)>);

/// As `CLUSTER SLOTS` announces it.
#[derive(PartialEq, Eq, Hash)]
struct Node {
    address: SocketAddr,
    hostname: Option<String>,
}

impl NodeNames {
    /// Tries each node's address, then the host name that it announces, then `hosts`. It fails only for the master that
    /// holds `key`, of which the client would say no more than `MOVED`.
    pub async fn find<F: Future<Output = RedisResult<()>>>(
        slots: &[Vec<Value>],
        key: &str,
        hosts: &[&str],
        connect: impl Fn(ConnectionAddr, Self) -> F,
    ) -> RedisResult<Self> {
        let name = async |Node { address, hostname }| {
            let mut others = Vec::from_iter(hostname.as_deref().into_iter().chain(hosts.iter().copied())).into_iter();
            let mut name = address.ip().to_string();
            loop {
                let alias = ConnectionAddr::TcpTls { host: name.clone(), port: 0, insecure: false, tls_params: None };
                match (connect(alias, Self(vec![(address, name.clone())])).await, others.next()) {
                    (Err(error), Some(next)) if error.to_string().contains("not valid for name") => name = next.into(),
                    (tried, _) => return tried.map(|()| (address, name)),
                }
            }
        };
        let holder = slots.iter().find_map(|range| holder_of(key, range));
        let nodes = slots.iter().flat_map(|range| range.iter().skip(2)).filter_map(Node::read);
        let spares = HashSet::<_>::from_iter(nodes.filter(|node| Some(node) != holder.as_ref()));
        let spares = join_all(spares.into_iter().map(|node| tokio::time::timeout(SPARE_TIMEOUT, name(node))));
        let (holder, spares) = tokio::join!(OptionFuture::from(holder.map(&name)), spares);
        Ok(Self(holder.transpose()?.into_iter().chain(spares.into_iter().flatten().flatten()).collect()))
    }

    pub fn teach(self, builder: ClusterClientBuilder) -> ClusterClientBuilder {
        let aliases = self.0.iter().zip(0..=u16::MAX).map(|((address, name), place)| {
            (NodeAddress::new(address.ip().to_string(), address.port()), NodeAddress::new(name, place))
        });
        builder.node_address_map(aliases.collect()).async_dns_resolver(self)
    }
}

fn holder_of(key: &str, range: &[Value]) -> Option<Node> {
    let [first, last, master, ..] = range else { return None };
    let (mut slots, slot) =
        (u16::from_redis_value_ref(first).ok()?..=u16::from_redis_value_ref(last).ok()?, Slot::for_key(key));
    Node::read(master).filter(|_| slots.any(|number| Slot::new(number) == Some(slot)))
}

impl Node {
    /// `None` if it is announced by name, which needs no help.
    fn read(node: &Value) -> Option<Self> {
        let [ip, port, rest @ ..] = node.as_sequence()? else { return None };
        let ip = String::from_redis_value_ref(ip).ok()?.parse().ok()?;
        let address = SocketAddr::new(ip, u16::from_redis_value_ref(port).ok()?);
        let details = rest.get(1).and_then(|details| HashMap::<String, String>::from_redis_value_ref(details).ok());
        Some(Self { address, hostname: details.unwrap_or_default().remove("hostname") })
    }
}

impl AsyncDNSResolver for NodeNames {
    fn resolve<'a, 'b: 'a>(
        &'a self,
        host: &'b str,
        port: u16,
    ) -> RedisFuture<'a, Box<dyn Iterator<Item = SocketAddr> + Send + 'a>> {
        Box::pin(async move {
            let addresses = match self.0.get(usize::from(port)) {
                Some((address, name)) if name == host => vec![*address],
                _ => tokio::net::lookup_host((host, port)).await?.collect(),
            };
            Ok(Box::new(addresses.into_iter()) as _)
        })
    }
}
