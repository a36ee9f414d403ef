//! One connection, and the simple query protocol.
//!
//! A simple query is one message and one transaction. So it needs no session state, and a client
//! that is frozen halfway through a request holds no lock.

use std::io::{self, ErrorKind, Read, Write};
use std::process;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::{DataRowBody, Header, Message};
use postgres_protocol::message::frontend;
use rustls::ClientConnection;

use super::socket::Socket;
use crate::failure::Failure;

/// Of one answer, or of a login. It is far above any value, and above a page of a listing.
const MAX_ANSWER_MIB: usize = 16;
/// What a message or a column is counted for beyond its bytes, since it takes memory and time too.
const OVERHEAD: usize = 64;
/// For the rest of a message that has begun to arrive unasked.
const TO_CATCH_UP: Duration = Duration::from_millis(250);
const TO_SAY_GOODBYE: Duration = Duration::from_millis(1);

/// Each column as text. Null is `None`.
pub(crate) type Row = Vec<Option<String>>;

/// What came of a message.
pub(crate) struct Answer {
    /// The rows of each statement that has ended well.
    pub(crate) results: Vec<Vec<Row>>,
    pub(crate) failure: Option<Failure>,
}

impl Answer {
    pub(crate) fn rows(self) -> Result<Vec<Row>, Failure> {
        self.failure
            .map_or_else(|| Ok(self.results.into_iter().flatten().collect()), Err)
    }
}

pub(crate) struct Connection {
    socket: Socket,
    tls: Option<Box<ClientConnection>>,
    input: BytesMut,
    /// How much more the present answer may have.
    allowance: usize,
    /// The payloads that have come and were not taken yet.
    notifications: Vec<String>,
    pub(crate) is_listening: bool,
    /// A forked child must leave its parent's session alone.
    pid: u32,
    /// Whether a pooler stands between it and the server.
    pub(crate) is_pooled: bool,
    pub(crate) last_answer: Instant,
}

impl Connection {
    pub(super) fn new(socket: Socket, tls: Option<ClientConnection>) -> Self {
        Self {
            socket,
            tls: tls.map(Box::new),
            input: BytesMut::new(),
            allowance: MAX_ANSWER_MIB << 20,
            notifications: Vec::new(),
            is_listening: false,
            pid: process::id(),
            is_pooled: false,
            last_answer: Instant::now(),
        }
    }

    pub(super) fn server_certificate(&self) -> Option<&[u8]> {
        Some(self.tls.as_ref()?.peer_certificates()?.first()?)
    }

    fn await_answer(&mut self, deadline: Instant) {
        (self.socket.deadline, self.allowance) = (deadline, MAX_ANSWER_MIB << 20);
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Failure> {
        self.allowance = self.allowance.checked_sub(bytes).ok_or_else(too_long)?;
        Ok(())
    }

    /// The rows of all the statements in `sql`.
    pub(crate) fn query(&mut self, sql: &str, deadline: Instant) -> Result<Vec<Row>, Failure> {
        self.ask(sql, deadline).rows()
    }

    /// The same, for each statement by itself.
    pub(crate) fn ask(&mut self, sql: &str, deadline: Instant) -> Answer {
        let mut results = Vec::new();
        self.await_answer(deadline);
        Answer {
            failure: self.exchange(sql, &mut results).err(),
            results,
        }
    }

    fn exchange(&mut self, sql: &str, results: &mut Vec<Vec<Row>>) -> Result<(), Failure> {
        self.send(|buffer| frontend::query(sql, buffer))?;
        let (mut rows, mut failure) = (Vec::new(), None);
        loop {
            match self.receive() {
                Ok(Message::DataRow(row)) => {
                    let row = columns(&row)?;
                    self.spend(row.len() * OVERHEAD)?;
                    rows.push(row);
                }
                Ok(Message::CommandComplete(_)) => results.push(std::mem::take(&mut rows)),
                Ok(Message::ErrorResponse(body)) => failure = Some(Failure::of_response(&body)),
                Ok(Message::ReadyForQuery(_)) => break,
                Ok(_) => {}
                Err(failure @ Failure::Unsupported(_)) => return Err(failure),
                // A server that hangs up says why first.
                Err(broken) => {
                    let said = failure.map(|it| io::Error::other(it.to_string()).into());
                    return Err(said.unwrap_or(broken));
                }
            }
        }
        self.last_answer = Instant::now();
        failure.map_or(Ok(()), Err)
    }

    /// Reads what the server has sent unasked, and says whether the connection is still open.
    pub(crate) fn catch_up(&mut self) -> bool {
        self.await_answer(Instant::now() + TO_CATCH_UP);
        let has_decrypted = |tls: &mut ClientConnection| {
            tls.process_new_packets()
                .map_or(true, |it| it.plaintext_bytes_to_read() > 0)
        };
        while !self.input.is_empty()
            || self.tls.as_deref_mut().is_some_and(has_decrypted)
            || self.socket.awaits_input(Duration::ZERO)
        {
            if matches!(self.receive(), Err(_) | Ok(Message::ErrorResponse(_))) {
                return false;
            }
        }
        true
    }

    pub(crate) fn take_notifications(&mut self) -> Vec<String> {
        // One that came in the same read as an answer would wake no listener.
        if self.is_listening {
            self.catch_up();
        }
        std::mem::take(&mut self.notifications)
    }

    /// For waiting, while another thread may use the connection.
    pub(crate) fn socket(&self) -> Socket {
        self.socket.clone()
    }

    pub(super) fn send(
        &mut self,
        encode: impl FnOnce(&mut BytesMut) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut bytes = BytesMut::new();
        encode(&mut bytes)?;
        let Some(tls) = &mut self.tls else {
            return self.socket.write_all(&bytes);
        };
        let mut stream = rustls::Stream::new(&mut **tls, &mut self.socket);
        stream.write_all(&bytes).and_then(|()| stream.flush())
    }

    pub(super) fn receive(&mut self) -> Result<Message, Failure> {
        loop {
            let header = Header::parse(&self.input).map_err(|_| Failure::not_understood())?;
            let length = header.map_or(0, |it| it.len().unsigned_abs() as usize);
            if length > self.allowance {
                // The text of another protocol reads as a great length.
                return Err(
                    match self.input[1..5].iter().all(|it| it.is_ascii() && *it != 0) {
                        true => Failure::not_understood(),
                        false => too_long(),
                    },
                );
            }
            let Some(message) = Message::parse(&mut self.input)? else {
                self.read_more()?;
                continue;
            };
            self.spend(length + OVERHEAD)?;
            if let Message::NotificationResponse(body) = &message {
                self.notifications.extend(body.message().map(str::to_owned));
            }
            return Ok(message);
        }
    }

    fn read_more(&mut self) -> io::Result<()> {
        let mut buffer = [0; 16 << 10];
        let read = match &mut self.tls {
            Some(tls) => rustls::Stream::new(&mut **tls, &mut self.socket).read(&mut buffer),
            None => self.socket.read(&mut buffer),
        };
        match read {
            Ok(length @ 1..) => self.input.extend_from_slice(&buffer[..length]),
            Err(cause) if cause.kind() != ErrorKind::UnexpectedEof => return Err(cause),
            _ => return Err(io::Error::other("it closed the connection")),
        }
        Ok(())
    }
}

impl Drop for Connection {
    /// Without a goodbye, the server would log an error.
    fn drop(&mut self) {
        if self.pid == process::id() {
            self.socket.deadline = Instant::now() + TO_SAY_GOODBYE;
            let _ = self.send(|buffer| {
                frontend::terminate(buffer);
                Ok(())
            });
        }
    }
}

fn too_long() -> Failure {
    Failure::Unsupported(format!(
        "its answer is over the limit of {MAX_ANSWER_MIB} MiB: check the port, and look for a huge value in tenure_entries"
    ))
}

fn columns(row: &DataRowBody) -> io::Result<Row> {
    let text = |range: std::ops::Range<usize>| {
        Some(String::from_utf8_lossy(row.buffer().get(range)?).into_owned())
    };
    row.ranges().map(|range| Ok(range.and_then(text))).collect()
}
