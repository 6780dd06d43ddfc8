//! Redis processes that fail over by themselves: Sentinel and Cluster.

use std::collections::HashMap;

use super::Redis;
use super::process::free_port;
use crate::support::wait_until;

/// A master, its replica and three Sentinels.
pub struct Sentinels {
    pub master: Redis,
    pub replica: Redis,
    sentinels: [Redis; 3],
}

impl Sentinels {
    pub fn start() -> Self {
        let (master, replica) = (Redis::start(), Redis::start());
        replica.follow(&master);
        let settings = format!(
            "sentinel monitor shop 127.0.0.1 {} 2\nsentinel auth-pass shop {}\n\
             sentinel down-after-milliseconds shop 2000\nsentinel failover-timeout shop 4000",
            master.port,
            Redis::PASSWORD
        );
        let sentinels = std::array::from_fn(|_| Redis::sentinel(&settings));
        for sentinel in &sentinels {
            wait_until("the Sentinel to know the others and the replica", || {
                let known: HashMap<String, String> = sentinel.query("SENTINEL MASTER shop");
                known["num-other-sentinels"] == "2" && known["num-slaves"] == "1"
            });
        }
        Self { master, replica, sentinels }
    }

    pub fn url(&self) -> String {
        format!("redis+sentinel://:{}@{}/shop", Redis::PASSWORD, addresses(&self.sentinels))
    }

    /// Has the Sentinels swap master and replica while both are alive.
    pub fn swap_roles(&mut self) {
        let mut sentinel = self.sentinels[0].connection();
        wait_until("Sentinel to start a failover", || {
            redis::cmd("SENTINEL").arg(&["FAILOVER", "shop"]).exec(&mut sentinel).is_ok()
        });
        wait_until("the roles to swap", || self.replica.is_master() && !self.master.is_master());
        std::mem::swap(&mut self.master, &mut self.replica);
        self.replica.wait_until_in_sync();
    }
}

/// Three masters, each with the replica of the same index.
pub struct Cluster {
    pub masters: [Redis; 3],
    pub replicas: [Redis; 3],
}

impl Cluster {
    pub fn start() -> Self {
        Self::with(|_| String::new())
    }

    /// `settings` gives lines of a redis.conf for each node, the masters first.
    pub fn with(settings: impl Fn(usize) -> String) -> Self {
        let buses: [u16; 6] = std::array::from_fn(|_| free_port());
        let node = |index: usize| {
            let (bus, more) = (buses[index], settings(index));
            Redis::with(&format!("cluster-enabled yes\ncluster-port {bus}\ncluster-node-timeout 2000\n{more}"))
        };
        let masters: [Redis; 3] = std::array::from_fn(node);
        let replicas: [Redis; 3] = std::array::from_fn(|index| node(3 + index));
        for (epoch, (master, slots)) in (1..).zip(masters.iter().zip(["0 5460", "5461 10922", "10923 16383"])) {
            master.run(&format!("CLUSTER SET-CONFIG-EPOCH {epoch}"));
            master.run(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
        }
        let nodes = || masters.iter().chain(&replicas);
        for node in nodes().skip(1) {
            node.run(&format!("CLUSTER MEET 127.0.0.1 {} {}", masters[0].port, buses[0]));
        }
        for (master, replica) in masters.iter().zip(&replicas) {
            let id = node_id(master);
            wait_until("the replica to know its master", || replica.query::<String>("CLUSTER NODES").contains(&id));
            replica.run(&format!("CLUSTER REPLICATE {id}"));
        }
        replicas.iter().for_each(Redis::wait_until_in_sync);
        for node in nodes() {
            wait_until("the node to know the whole Cluster", || {
                node.query::<String>("CLUSTER INFO").contains("cluster_state:ok")
                    && node.query::<String>("CLUSTER NODES").matches("slave").count() == 3
            });
        }
        Self { masters, replicas }
    }

    pub fn url(&self) -> String {
        format!("redis://:{}@{}", Redis::PASSWORD, addresses(&self.masters))
    }

    /// The index of the master that holds the pool's key.
    pub fn owner(&self) -> usize {
        self.masters.iter().position(|master| master.pool_key().is_some()).expect("a master holds the pool's key")
    }

    /// Moves the pool's slot as a resharding does. `midway` runs while clients are answered with `ASK`.
    pub fn move_slot(&self, to: usize, midway: impl FnOnce()) {
        let (from, to) = (&self.masters[self.owner()], &self.masters[to]);
        let key = from.pool_key().unwrap();
        let slot: u16 = from.query(&format!("CLUSTER KEYSLOT {key}"));
        to.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", node_id(from)));
        from.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", node_id(to)));
        from.run(&format!("MIGRATE 127.0.0.1 {} {key} 0 10000 AUTH {}", to.port, Redis::PASSWORD));
        midway();
        for master in [to, from] {
            master.run(&format!("CLUSTER SETSLOT {slot} NODE {}", node_id(to)));
        }
    }
}

fn node_id(node: &Redis) -> String {
    node.query("CLUSTER MYID")
}

fn addresses(nodes: &[Redis]) -> String {
    nodes.iter().map(|node| format!("127.0.0.1:{}", node.port)).collect::<Vec<_>>().join(",")
}
