//! A loopback proxy that makes a server a millisecond further away.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use url::Url;

const DELAY: Duration = Duration::from_millis(1);

/// The same URL by way of a new proxy, which lasts as long as the process.
pub fn delayed(url: &str) -> String {
    let mut url = Url::parse(url).unwrap();
    let server = url.socket_addrs(|| None).expect("a URL with a port");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    url.set_host(Some("127.0.0.1")).unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(&*server).unwrap();
            thread::spawn(move || relay(&client, &server));
        }
    });
    url.into()
}

/// Each request is held from the moment that it arrives, so pipelined ones are late together, as on a network.
fn relay(mut client: &TcpStream, mut server: &TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (hold, held) = mpsc::channel::<(Instant, Vec<u8>)>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let mut buffer = vec![0; 256 * 1024];
            while let Ok(length @ 1..) = client.read(&mut buffer) {
                let _ = hold.send((Instant::now() + DELAY, buffer[..length].to_vec()));
            }
        });
        scope.spawn(move || {
            let _ = io::copy(&mut server, &mut client);
            client.shutdown(Shutdown::Both)
        });
        let sent = held.into_iter().try_for_each(|(due, bytes)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            server.write_all(&bytes)
        });
        server.shutdown(Shutdown::Both).and(sent)
    })
}
