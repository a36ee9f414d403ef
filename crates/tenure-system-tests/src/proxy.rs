//! A TCP proxy on loopback that fails as networks do. It knows no protocol, so TLS passes through.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crate::server::free_address;

/// What the network does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// It works.
    Up,
    /// Every connection is closed at once.
    Down,
    /// Connections stay open, and nothing arrives.
    Silent,
    /// Requests arrive, and replies do not.
    Deaf,
    /// Each reply comes this long after its request.
    Slow(Duration),
}

/// A way to a server. A connection that has lost bytes stays silent for good.
pub struct Proxy {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

struct State {
    link: Link,
    is_closed: bool,
    sockets: Vec<TcpStream>,
    sent: Vec<u8>,
    /// Asked before each reply, until it has had one lost.
    doomed: Option<Box<dyn Fn() -> bool + Send>>,
}

impl Proxy {
    /// Starts forwarding to `server`.
    pub fn to(server: SocketAddr) -> Self {
        let address = free_address();
        let listener = TcpListener::bind(address).unwrap();
        let state = Arc::new(Mutex::new(State {
            link: Link::Up,
            is_closed: false,
            sockets: Vec::new(),
            sent: Vec::new(),
            doomed: None,
        }));
        let shared = state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if shared.lock().unwrap().is_closed {
                    break;
                }
                let _ = connect(client, server, &shared);
            }
        });
        Self { address, state }
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Changes what the network does from now on.
    pub fn set(&self, link: Link) {
        let mut state = self.state.lock().unwrap();
        state.link = link;
        if link == Link::Down {
            for socket in state.sockets.drain(..) {
                let _ = socket.shutdown(Shutdown::Both);
            }
        }
    }

    /// Loses the first reply at whose arrival `is_doomed` holds.
    pub fn lose_first_reply_when(&self, is_doomed: impl Fn() -> bool + Send + 'static) {
        self.state.lock().unwrap().doomed = Some(Box::new(is_doomed));
    }

    /// Holds up every reply until `act` has returned.
    pub fn before_each_reply(&self, act: impl Fn() + Send + 'static) {
        self.lose_first_reply_when(move || {
            act();
            false
        });
    }

    /// How often `text` occurs in all that reached the server.
    pub fn count(&self, text: &str) -> usize {
        let state = self.state.lock().unwrap();
        String::from_utf8_lossy(&state.sent).matches(text).count()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.set(Link::Down);
        self.state.lock().unwrap().is_closed = true;
        let _ = TcpStream::connect(self.address);
    }
}

fn connect(client: TcpStream, to: SocketAddr, state: &Arc<Mutex<State>>) -> std::io::Result<()> {
    let mut locked = state.lock().unwrap();
    if locked.link == Link::Down {
        return Ok(());
    }
    let server = TcpStream::connect(to)?;
    let losing = Arc::new(Mutex::new(Losing::default()));
    for (from, to, is_request) in [(&client, &server, true), (&server, &client, false)] {
        to.set_nodelay(true)?;
        let (mut from, mut to) = (from.try_clone()?, to.try_clone()?);
        let (state, losing) = (state.clone(), losing.clone());
        thread::spawn(move || {
            let mut buffer = [0; 16 * 1024];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                let bytes = &buffer[..length];
                let (passes, due) = {
                    let (mut state, mut losing) = (state.lock().unwrap(), losing.lock().unwrap());
                    let passes = state.passes(&mut losing, is_request, bytes);
                    (passes, losing.reply_due.filter(|_| !is_request))
                };
                if let Some(due) = due {
                    thread::sleep(due.saturating_duration_since(Instant::now()));
                }
                if passes && to.write_all(bytes).is_err() {
                    break;
                }
            }
            if is_request || !losing.lock().unwrap().replies {
                let _ = to.shutdown(Shutdown::Both);
            }
        });
    }
    locked.sockets.extend([client, server]);
    Ok(())
}

/// The directions in which a connection has gone silent, and how late its next reply is.
#[derive(Default)]
struct Losing {
    requests: bool,
    replies: bool,
    reply_due: Option<Instant>,
}

impl State {
    fn passes(&mut self, losing: &mut Losing, is_request: bool, bytes: &[u8]) -> bool {
        losing.replies |= !matches!(self.link, Link::Up | Link::Slow(_));
        losing.requests |= self.link == Link::Silent;
        if !is_request {
            losing.replies |= self.doomed.take_if(|is_doomed| is_doomed()).is_some();
            return !losing.replies;
        }
        if let Link::Slow(delay) = self.link {
            losing.reply_due = Some(Instant::now() + delay);
        }
        if !losing.requests {
            self.sent.extend_from_slice(bytes);
        }
        !losing.requests
    }
}
