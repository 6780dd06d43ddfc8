//! Runs a design between Kafka and Kafka. Its results are smaller than stockd's and it stores no offsets, both of which
//! favour it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use rdkafka::consumer::{Consumer, StreamConsumer};
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use rdkafka::{Message, Offset, TopicPartitionList};
use redis::Commands;
use sqlx::{Connection, MySqlConnection};
use tokio::sync::mpsc;

use super::designs::{CREATE_TABLES, Design, Handler, OrderEvent};
use crate::published::{self, Rates, Reader, Status};
use crate::rollback::lose_recent_writes;
use crate::support::pool::{Pool, Topics};
use crate::support::{PATIENCE, block_on, now};
use crate::workload::{Upstream, Workload, sku};

/// A run ends after so many events or so much time, whichever comes first.
#[derive(Clone, Copy)]
pub struct Trial {
    pub design: Design,
    pub concurrency: usize,
    pub stock: Workload,
    pub events: u64,
    pub time: Duration,
    pub lose_writes: bool,
}

/// An input topic that every trial reads from its beginning, and connections that they share.
pub struct Rig {
    pool: Pool,
    consumer: StreamConsumer,
    output: Arc<Output>,
    idle_connections: Vec<MySqlConnection>,
}

struct Output {
    producer: ThreadedProducer<DefaultProducerContext>,
    topic: String,
    count: AtomicU64,
}

impl Rig {
    pub fn new(workload: Workload, events: u64) -> Self {
        let pool = Pool::new("alternative");
        pool.database.create().unwrap();
        pool.database.rows(CREATE_TABLES);
        published::create_topic(&pool);
        pool.kafka.create_topic(&pool.topics.mixed, 1, &[]);
        // These designs know nothing of a payment that overtakes its order, so both come through one partition.
        let one = || pool.topics.mixed.clone();
        let topics = Topics { created: one(), paid: one(), ..pool.topics.clone() };
        Upstream::new(&pool.kafka.producer_config(), &topics, workload).send_all(&workload.events(0, events));

        // Prefetching more than a trial can use would only take CPU from it.
        let mut config = pool.kafka.consumer_config(&pool.name);
        config.set("queued.min.messages", "5000").set("fetch.wait.max.ms", "100");
        let consumer = block_on(async { config.create().unwrap() });
        let producer = pool.kafka.producer_config().create().unwrap();
        let output = Arc::new(Output { producer, topic: pool.topics.results.clone(), count: AtomicU64::new(0) });
        Self { pool, consumer, output, idle_connections: Vec::new() }
    }

    pub fn run(&mut self, trial: Trial) -> Rates {
        let mut reader = Reader::new();
        reader.skip(&self.pool);
        self.restock(trial);
        let handlers = block_on(self.handlers(trial));

        let (started, connections) = std::thread::scope(|scope| {
            if let (true, Workload::Sellout { units }) = (trial.lose_writes, trial.stock) {
                let (rig, key) = (&*self, self.key_prefix() + &sku(0));
                scope.spawn(move || lose_recent_writes(&rig.pool, &key, units, || rig.output.sent()));
            }
            block_on(self.consume(trial, handlers))
        });
        self.idle_connections.extend(connections);
        self.output.producer.flush(PATIENCE).unwrap();

        let mut by_seq = HashMap::new();
        reader.read(&self.pool, 0, &mut by_seq);
        let results: Vec<_> = by_seq.into_values().collect();
        let orders = results.iter().filter(|result| result.status != Some(Status::Confirmed)).count();
        assert_eq!(results.len() as u64, self.output.sent(), "every decision has a result");
        assert_eq!(self.pool.database.rows("SELECT COUNT(*) n FROM orders")[0]["n"], orders);
        Rates::of(&results, started)
    }

    /// Under the pool's prefix, so that the keys are removed with it.
    fn key_prefix(&self) -> String {
        format!("stockd:{{{}}}:", self.pool.name)
    }

    fn restock(&self, trial: Trial) {
        self.output.count.store(0, Ordering::Relaxed);
        self.pool.database.rows("TRUNCATE orders");
        if trial.design == Design::ConditionalUpdate {
            let rows: Vec<_> = trial.stock.stock().map(|(sku, units)| format!("('{sku}', {units})")).collect();
            self.pool.database.rows(&format!("REPLACE INTO stock VALUES {}", rows.join(",")));
        }
        let levels: Vec<_> = trial.stock.stock().map(|(sku, units)| (self.key_prefix() + &sku, units)).collect();
        let mut redis = self.pool.redis().unwrap();
        redis.del::<_, ()>(self.key_prefix() + "orders").unwrap();
        redis.mset::<_, _, ()>(&levels).unwrap();
    }

    async fn handlers(&mut self, Trial { design, concurrency, .. }: Trial) -> Vec<Handler> {
        while self.idle_connections.len() < concurrency {
            self.idle_connections.push(MySqlConnection::connect(&self.pool.database.url).await.unwrap());
        }
        let client = redis::Client::open(self.pool.servers.redis.as_str()).unwrap();
        let patient = redis::AsyncConnectionConfig::new().set_response_timeout(Some(PATIENCE));
        let redis = client.get_multiplexed_async_connection_with_config(&patient).await.unwrap();
        let key_prefix = self.key_prefix();
        let handler = |mysql| Handler { design, key_prefix: key_prefix.clone(), redis: redis.clone(), mysql };
        self.idle_connections.drain(..concurrency).map(handler).collect()
    }

    /// Deals events out by order, so that each order's stay in sequence. The clock starts at the first.
    async fn consume(&self, trial: Trial, handlers: Vec<Handler>) -> (i64, Vec<MySqlConnection>) {
        let mut assignment = TopicPartitionList::new();
        assignment.add_partition_offset(&self.pool.topics.mixed, 0, Offset::Beginning).unwrap();
        self.consumer.assign(&assignment).unwrap();
        let next = async || -> OrderEvent {
            serde_json::from_slice(self.consumer.recv().await.unwrap().payload().unwrap()).unwrap()
        };
        let mut first = Some(next().await);
        let (started, deadline) = (now(), Instant::now() + trial.time);

        let start = |handler| {
            let (queue, events) = mpsc::channel(16);
            (queue, tokio::spawn(work(handler, events, self.output.clone(), deadline)))
        };
        let (queues, tasks): (Vec<_>, Vec<_>) = handlers.into_iter().map(start).unzip();
        for _ in 0..trial.events {
            let event = if let Some(event) = first.take() { event } else { next().await };
            let queue = &queues[usize::from_str_radix(&event.order_id[..8], 16).unwrap() % queues.len()];
            if queue.send(event).await.is_err() {
                break;
            }
        }
        drop(queues);
        let connections = futures_util::future::try_join_all(tasks).await.unwrap();
        self.consumer.unassign().unwrap();
        (started, connections)
    }
}

async fn work(
    mut handler: Handler,
    mut events: mpsc::Receiver<OrderEvent>,
    output: Arc<Output>,
    deadline: Instant,
) -> MySqlConnection {
    while let Some(event) = events.recv().await {
        output.publish(&event.order_id, handler.handle(&event).await.unwrap());
        if Instant::now() > deadline {
            break;
        }
    }
    handler.mysql
}

impl Output {
    /// Does not wait for Kafka, so that results are batched.
    fn publish(&self, order_id: &str, status: &str) {
        let seq = self.count.fetch_add(1, Ordering::Relaxed) + 1;
        let result = format!(r#"{{"seq":{seq},"order_id":"{order_id}","status":"{status}","items":[]}}"#);
        self.producer.send(BaseRecord::to(&self.topic).key(order_id).payload(&result)).unwrap();
    }

    fn sent(&self) -> u64 {
        self.count.load(Ordering::Relaxed)
    }
}
