//! Reads `redis.url`, which may name several hosts and so is not quite a URL.

use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo, io::tcp::TcpSettings};

#[derive(Debug)]
pub struct Address {
    /// At least one. With Sentinel these are the sentinels, though the credentials are the master's.
    pub nodes: Vec<ConnectionInfo>,
    pub sentinel_master: Option<String>,
}

impl Address {
    pub fn parse(url: &str) -> Option<Self> {
        let (scheme, rest) = url.trim().split_once("://")?;
        let (credentials, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (scheme, sentinel_master, path) = match scheme.split_once('+') {
            None => (scheme, None, path),
            Some((scheme, "sentinel")) => {
                let (master, database) = path.split_once('/').unwrap_or((path, ""));
                (scheme, Some(Some(master).filter(|name| !name.is_empty())?.to_owned()), database)
            }
            Some(_) => return None,
        };
        // Unescaped, these would make part of the password pass for the host, which errors do show.
        if credentials.contains(['/', '?', '#']) {
            return None;
        }
        let node = |host| {
            let node = format!("{scheme}://{credentials}{host}/{path}").into_connection_info().ok()?;
            Some(node.set_tcp_settings(tcp_settings()))
        };
        Some(Self { nodes: hosts.split(',').map(node).collect::<Option<_>>()?, sentinel_master })
    }

    pub fn uses_tls(&self) -> bool {
        matches!(self.nodes[0].addr(), ConnectionAddr::TcpTls { .. })
    }

    /// Without their ports, and only with TLS.
    pub fn tls_names(&self) -> Vec<&str> {
        let names = self.nodes.iter().filter_map(|node| match node.addr() {
            ConnectionAddr::TcpTls { host, .. } => Some(host.as_str()),
            _ => None,
        });
        names.collect()
    }

    pub fn hosts(&self) -> String {
        self.nodes.iter().map(|node| node.addr().to_string()).collect::<Vec<_>>().join(",")
    }
}

/// With Nagle's algorithm, the end of a large call waits for an acknowledgement.
pub fn tcp_settings() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentinel_url_gives_its_hosts_master_and_credentials() {
        let address = Address::parse("rediss+sentinel://shop:p%2F@ss@a:26379,[::1]:26380/main/2").unwrap();
        let master = address.nodes[1].redis_settings();
        assert_eq!((address.nodes.len(), address.sentinel_master.as_deref()), (2, Some("main")));
        assert_eq!((master.username(), master.password(), master.db()), (Some("shop"), Some("p/@ss"), 2));
        assert!(address.uses_tls());
    }

    #[test]
    fn other_text_is_refused() {
        for url in ["localhost:6379", "http://host", "redis+sentinel://host:26379", "redis://u:12/34@host", "redis://"]
        {
            assert!(Address::parse(url).is_none(), "{url}");
        }
    }
}
