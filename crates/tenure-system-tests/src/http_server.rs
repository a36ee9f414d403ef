//! An HTTP server on loopback that a closure answers for. With [`Request::forward`] it is a proxy.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::server::free_address;

/// A running server. It takes one request on each connection.
pub struct HttpServer {
    address: SocketAddr,
    seen: Arc<Mutex<Vec<String>>>,
    is_closed: Arc<AtomicBool>,
}

/// A request, as it arrived.
#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `PUT`.
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// Their names are in lower case.
    pub headers: Vec<(String, String)>,
    /// Its content.
    pub body: Vec<u8>,
}

/// All that is sent back. An empty one just closes the connection.
#[derive(Default)]
pub struct Reply(pub Vec<u8>);

impl HttpServer {
    /// Starts answering, each request on a thread of its own.
    pub fn start(answer: impl Fn(Request) -> Reply + Send + Sync + 'static) -> Self {
        let server = Self {
            address: free_address(),
            seen: Arc::default(),
            is_closed: Arc::default(),
        };
        let (listener, answer) = (TcpListener::bind(server.address).unwrap(), Arc::new(answer));
        let (seen, is_closed) = (server.seen.clone(), server.is_closed.clone());
        thread::spawn(move || {
            let clients = listener.incoming().flatten();
            for mut client in clients.take_while(|_| !is_closed.load(Ordering::SeqCst)) {
                let (answer, seen) = (answer.clone(), seen.clone());
                thread::spawn(move || {
                    let request = Request::read(&client)?;
                    let line = format!("{} {}", request.method, request.target);
                    seen.lock().unwrap().push(line);
                    client.write_all(&answer(request).0)
                });
            }
        });
        server
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The method and the target of each request since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

impl Request {
    fn read(client: &TcpStream) -> io::Result<Self> {
        let (mut client, mut head) = (BufReader::new(client), Vec::new());
        // TLS does not begin with a letter.
        if !client
            .fill_buf()?
            .first()
            .is_some_and(u8::is_ascii_alphabetic)
        {
            return Err(io::ErrorKind::InvalidData.into());
        }
        while !head.ends_with(b"\r\n\r\n") {
            if client.read_until(b'\n', &mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).map_err(io::Error::other)?;
        let text = |it: &httparse::Header| {
            (
                it.name.to_lowercase(),
                String::from_utf8_lossy(it.value).into(),
            )
        };
        let mut request = Self {
            method: parsed.method.unwrap().into(),
            target: parsed.path.unwrap().into(),
            headers: parsed.headers.iter().map(text).collect(),
            body: Vec::new(),
        };
        let length = request
            .header("content-length")
            .map_or(0, |it| it.parse().unwrap());
        request.body.resize(length, 0);
        client.read_exact(&mut request.body)?;
        Ok(request)
    }

    /// The value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|it| it.0 == name).map(|it| &*it.1)
    }

    /// The same request without a header.
    pub fn without(mut self, name: &str) -> Self {
        self.headers.retain(|it| it.0 != name);
        self
    }

    /// Has another server answer it.
    pub fn forward(&self, to: SocketAddr) -> Reply {
        let mut head = format!("{} {} HTTP/1.1\r\n", self.method, self.target);
        for (name, value) in &self.headers {
            head += &format!("{name}: {value}\r\n");
        }
        let (mut server, mut reply) = (TcpStream::connect(to).unwrap(), Vec::new());
        let request = [head.as_bytes(), b"connection: close\r\n\r\n", &self.body].concat();
        server.write_all(&request).unwrap();
        server.read_to_end(&mut reply).unwrap();
        Reply(reply)
    }
}

impl Reply {
    /// A reply with no headers of note.
    pub fn new(status: u16, body: &str) -> Self {
        let head = format!(
            "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}",
            body.len()
        );
        Self(format!("{head}\r\n\r\n{body}").into())
    }

    /// The same reply, with this header in place of any of its name.
    pub fn with(self, name: &str, value: &str) -> Self {
        let end = self.0.windows(4).position(|it| it == b"\r\n\r\n").unwrap();
        let (head, rest) = self.0.split_at(end);
        let start = format!("{name}:");
        let lines = str::from_utf8(head).unwrap().split("\r\n");
        let kept = Vec::from_iter(lines.filter(|it| !it.to_lowercase().starts_with(&start)));
        Self(
            [
                format!("{}\r\n{start} {value}", kept.join("\r\n")).as_bytes(),
                rest,
            ]
            .concat(),
        )
    }

    /// The value of a header.
    pub fn header(&self, name: &str) -> Option<String> {
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut parsed = httparse::Response::new(&mut headers);
        parsed.parse(&self.0).unwrap();
        let found = parsed
            .headers
            .iter()
            .find(|it| it.name.eq_ignore_ascii_case(name));
        found.map(|it| String::from_utf8_lossy(it.value).into())
    }
}
