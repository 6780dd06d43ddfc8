//! HTTP clients that each send their next request as soon as they have an answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use crate::support::block_on;
use crate::support::http::Client;

pub const CHECKOUT_TOKEN: &str = "bench";

pub enum Request {
    /// It must be reserved. Its time includes sending it again after a 503.
    Order(String),
    Read(String),
}

pub struct Answers {
    pub per_second: f64,
    /// How long each took, sorted.
    pub micros: Vec<i64>,
}

/// Loads a worker for as long as `meanwhile` takes. `request` is given 0, 1, 2 and so on.
pub fn during(
    address: &str,
    clients: usize,
    request: impl Fn(u64) -> Request + Send + Sync + 'static,
    meanwhile: impl FnOnce(),
) -> Answers {
    let (shared, started) = (Arc::new((request, AtomicU64::new(0), AtomicBool::new(false))), Instant::now());
    let start = |_| {
        let (shared, address) = (shared.clone(), address.to_owned());
        tokio::spawn(async move {
            let ((request, count, is_over), mut micros) = (&*shared, Vec::new());
            let mut client = None;
            while !is_over.load(Relaxed) {
                let (request, sent) = (request(count.fetch_add(1, Relaxed)), Instant::now());
                request.send(client.get_or_insert_with(|| Client::new(&address, request.token()))).await;
                micros.push(sent.elapsed().as_micros() as i64);
            }
            micros
        })
    };
    let tasks = block_on(async { Vec::from_iter((0..clients).map(start)) });
    meanwhile();
    shared.2.store(true, Relaxed);
    let mut micros = block_on(futures_util::future::try_join_all(tasks)).unwrap().concat();
    let per_second = micros.len() as f64 / started.elapsed().as_secs_f64();
    micros.sort_unstable();
    Answers { per_second, micros }
}

impl Answers {
    pub fn percentile_millis(&self, percent: usize) -> f64 {
        self.micros[(self.micros.len() - 1) * percent / 100] as f64 / 1_000.0
    }
}

impl Request {
    fn token(&self) -> &'static str {
        if matches!(self, Self::Order(_)) { CHECKOUT_TOKEN } else { "" }
    }

    async fn send(&self, client: &mut Client) {
        let (reply, proof) = match self {
            Self::Order(event) => (client.post_until_decided(event).await, r#""status":"reserved""#),
            Self::Read(path) => (client.get(path).await.unwrap(), r#""unknown":[]"#),
        };
        assert!(reply.status == 200 && reply.body.contains(proof), "{reply:?}");
    }
}
