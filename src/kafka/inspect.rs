//! What `doctor` asks Kafka.

use std::collections::BTreeMap;

use rdkafka::{
    admin::{AdminClient, AdminOptions, ResourceSpecifier},
    consumer::Consumer,
    error::{KafkaError, RDKafkaErrorCode as Code},
    metadata::MetadataPartition,
};

use super::{
    Kafka, Rights,
    client::{self, Detached, LastError},
    describe,
    topics::CALL_TIMEOUT,
};
use crate::error::Result;

#[derive(Debug)]
pub struct Cluster {
    pub brokers: usize,
    /// `None` if the broker does not tell.
    pub group_rights: Option<Rights>,
    pub topics: Vec<(String, Presence)>,
}

#[derive(Debug)]
pub enum Presence {
    Missing,
    /// The user may not even know whether it exists.
    Forbidden,
    Present(Topic),
}

#[derive(Clone, Debug, Default)]
pub struct Topic {
    pub rights: Option<Rights>,
    /// The fewest that any partition has.
    pub replicas: usize,
    pub in_sync: usize,
    pub leaderless: bool,
    /// Empty if the user may not see them.
    pub settings: BTreeMap<String, String>,
}

impl Kafka {
    pub async fn describe(&self, names: impl IntoIterator<Item = &str>) -> Result<Cluster> {
        let mut cluster = Cluster { brokers: 0, group_rights: None, topics: Vec::new() };
        for name in Vec::from_iter(names) {
            let (brokers, presence) = self.describe_topic(name.into()).await?;
            cluster.brokers = brokers;
            cluster.topics.push((name.into(), presence));
        }
        let group = self.0.group.clone();
        let asked =
            self.inspect(false, move |client| Ok(describe::group_rights(client.client(), &group, CALL_TIMEOUT)));
        cluster.group_rights = match asked.await? {
            Err(Code::GroupAuthorizationFailed) => Some(Rights::default()),
            answer => answer.ok().flatten(),
        };

        let admin: Detached<AdminClient<_>> = client::create(&self.config(), LastError::default())?;
        let options = AdminOptions::new().request_timeout(Some(CALL_TIMEOUT));
        for (name, presence) in &mut cluster.topics {
            let Presence::Present(topic) = presence else { continue };
            let described = admin.describe_configs(&[ResourceSpecifier::Topic(name)], &options).await;
            let described = described.map_err(|error| admin.inner().context().explain(&error))?;
            let entries = described.into_iter().flatten().flat_map(|resource| resource.entries);
            topic.settings = entries.filter_map(|entry| Some((entry.name, entry.value?))).collect();
        }
        Ok(cluster)
    }

    /// Also gives the number of brokers.
    async fn describe_topic(&self, name: String) -> Result<(usize, Presence)> {
        self.inspect(false, move |client| {
            let metadata = client.fetch_metadata(Some(&name), CALL_TIMEOUT)?;
            let presence =
                match metadata.topics().first().map(|topic| (topic.error().map(Code::from), topic.partitions())) {
                    None | Some((Some(Code::UnknownTopicOrPartition), _)) => Presence::Missing,
                    Some((Some(Code::TopicAuthorizationFailed), _)) => Presence::Forbidden,
                    Some((Some(code), _)) => return Err(KafkaError::MetadataFetch(code)),
                    Some((None, partitions)) => {
                        let fewest =
                            |of: fn(&MetadataPartition) -> &[i32]| partitions.iter().map(|at| of(at).len()).min();
                        Presence::Present(Topic {
                            rights: describe::topic_rights(client.client(), &name, CALL_TIMEOUT).ok().flatten(),
                            replicas: fewest(MetadataPartition::replicas).unwrap_or(0),
                            in_sync: fewest(MetadataPartition::isr).unwrap_or(0),
                            leaderless: partitions.iter().any(|partition| partition.leader() < 0),
                            settings: BTreeMap::new(),
                        })
                    }
                };
            Ok((metadata.brokers().len(), presence))
        })
        .await
    }
}
