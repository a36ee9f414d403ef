//! Blocking connections whose every step has a deadline. `postgres-protocol` makes and reads the messages.

mod certificates;
mod connection;
mod login;
mod servers;
mod socket;
mod tls;

pub(crate) use connection::{Answer, Connection, Row};
pub(crate) use servers::Servers;
