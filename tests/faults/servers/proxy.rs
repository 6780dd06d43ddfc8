//! A loopback TCP proxy that misbehaves on request.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Healthy,
    /// Requests reach the server, which acts on them, but its replies never arrive.
    LosingReplies,
    /// Nothing passes either way, and nobody is told.
    BlackHole,
    /// Connections are closed at once.
    Refusing,
    /// New connections are, and the open ones go on.
    Full,
}

/// Is shown the bytes of requests, until it says that it has changed some.
type Edit = Box<dyn Fn(&mut [u8]) -> bool + Send>;

struct State {
    server_port: u16,
    link: Link,
    /// Both ends of every connection.
    sockets: Vec<Arc<TcpStream>>,
    /// Connections opened before this was last raised pass nothing.
    generation: u32,
    edit: Option<Edit>,
    dropped: bool,
}

pub struct Proxy {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub fn to(server_port: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let state =
            State { server_port, link: Link::Healthy, sockets: Vec::new(), generation: 0, edit: None, dropped: false };
        let proxy = Self { port: listener.local_addr().unwrap().port(), state: Arc::new(Mutex::new(state)) };
        let state = proxy.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !state.lock().unwrap().dropped) {
                relay(client, &state);
            }
        });
        proxy
    }

    /// A URL like the given one that leads through this proxy.
    pub fn reroute(&self, url: &str) -> String {
        let mut url = url::Url::parse(url).unwrap();
        url.set_port(Some(self.port)).unwrap();
        url.into()
    }

    /// The end of a fault also ends every connection, since a stream that lost bytes cannot go on.
    pub fn set(&self, link: Link) {
        let mut state = self.state();
        if state.link != Link::Healthy || link == Link::Refusing {
            state.disconnect();
        }
        state.link = link;
    }

    /// As when a firewall forgets its flows: new connections work, and the open ones hang for ever.
    pub fn silence_open_connections(&self) {
        self.state().generation += 1;
    }

    pub fn edit_once(&self, edit: impl Fn(&mut [u8]) -> bool + Send + 'static) {
        self.state().edit = Some(Box::new(edit));
    }

    pub fn has_edited(&self) -> bool {
        self.state().edit.is_none()
    }

    pub fn point_at(&self, server_port: u16) {
        let mut state = self.state();
        if state.server_port != server_port {
            state.server_port = server_port;
            state.disconnect();
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.set(Link::Refusing);
        self.state().dropped = true;
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

impl State {
    fn disconnect(&mut self) {
        for socket in self.sockets.drain(..) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

fn relay(client: TcpStream, shared: &Arc<Mutex<State>>) {
    let mut state = shared.lock().unwrap();
    if matches!(state.link, Link::Refusing | Link::Full) {
        return;
    }
    let Ok(server) = TcpStream::connect((Ipv4Addr::LOCALHOST, state.server_port)) else { return };
    let (client, server) = (Arc::new(client), Arc::new(server));
    state.sockets.retain(|socket| Arc::strong_count(socket) > 1);
    state.sockets.extend([client.clone(), server.clone()]);
    let generation = state.generation;
    let passes_while = |links: &'static [Link]| {
        let shared = Arc::clone(shared);
        move || shared.lock().is_ok_and(|state| state.generation == generation && links.contains(&state.link))
    };
    let request_passes = passes_while(&[Link::Healthy, Link::Full, Link::LosingReplies]);
    let reply_passes = passes_while(&[Link::Healthy, Link::Full]);
    let shared = Arc::clone(shared);
    pump(client.clone(), server.clone(), move |request| {
        shared.lock().unwrap().edit.take_if(|edit| edit(request));
        request_passes()
    });
    pump(server, client, move |_| reply_passes());
}

fn pump(from: Arc<TcpStream>, to: Arc<TcpStream>, passes: impl Fn(&mut [u8]) -> bool + Send + 'static) {
    let _ = to.set_nodelay(true);
    thread::spawn(move || {
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(length @ 1..) = (&*from).read(&mut buffer) {
            if passes(&mut buffer[..length]) && (&*to).write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}
