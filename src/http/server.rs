//! Takes connections, within limits that no client can use to shut out another. `axum::serve` sets none.

use std::{collections::VecDeque, time::Duration};

use axum::{Router, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, task::JoinHandle};

/// Well under the usual limit of 1,024 files, which the servers' connections need too.
const MAX_CONNECTIONS: usize = 256;
/// For a request's head, and so also between requests.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 128 << 10;

pub async fn serve(mut listener: TcpListener, routes: Router) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    let mut open = VecDeque::<JoinHandle<_>>::new();
    loop {
        let (stream, _) = Listener::accept(&mut listener).await;
        open.retain(|connection| !connection.is_finished());
        // The oldest gives way. To refuse the newest would be to refuse the probes.
        if open.len() == MAX_CONNECTIONS {
            open.pop_front().inspect(JoinHandle::abort);
        }
        let service = TowerToHyperService::new(routes.clone());
        open.push_back(tokio::spawn(http.serve_connection(TokioIo::new(stream), service)));
    }
}
