//! Makes one message of the requests that are ready together, with one commit, and divides its answer.
//! There is no I/O here.

use std::time::Duration;

use crate::failure::Failure;
use crate::statements::{DURABLY, HURRIEDLY, transaction};
use crate::wire::{Answer, Row};

/// What one call asks of the server.
#[derive(Clone, Debug, Default)]
pub(crate) struct Request {
    /// Writes go in the order of their keys, so that two processes' messages do not deadlock.
    pub(crate) key: String,
    /// One statement each. The rows of the last are the answer.
    pub(crate) writes: Vec<String>,
    /// One statement, which runs after the commit.
    pub(crate) read: Option<String>,
    /// A crash of the server may lose its writes.
    pub(crate) is_hurried: bool,
}

impl Request {
    pub(crate) fn reading(statement: String) -> Self {
        Self {
            read: Some(statement),
            ..Self::default()
        }
    }
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Rows {
    pub(crate) written: Vec<Row>,
    /// `None` if only the writes were carried out.
    pub(crate) read: Option<Vec<Row>>,
}

pub(crate) struct Batch {
    pub(crate) sql: String,
    /// For each request, the numbers of its last write and of its read among the statements.
    places: Vec<(Option<usize>, Option<usize>)>,
    /// Once so many statements have ended, the writes are committed.
    committed_after: usize,
}

impl Batch {
    pub(crate) fn of(requests: &[&Request], lock_timeout: Duration) -> Self {
        let mut writers = Vec::from_iter(
            requests
                .iter()
                .enumerate()
                .filter(|it| !it.1.writes.is_empty()),
        );
        writers.sort_by_key(|it| &it.1.key);
        let mut places = vec![(None, None); requests.len()];
        let (beginning, has_reads) = (
            transaction(lock_timeout),
            requests.iter().any(|it| it.read.is_some()),
        );
        let mut statements = Vec::<&str>::new();
        if !writers.is_empty() {
            statements.extend(beginning.iter().map(String::as_str));
            statements.push(if writers.iter().all(|it| it.1.is_hurried) {
                HURRIEDLY
            } else {
                DURABLY
            });
            for (index, request) in writers {
                statements.extend(request.writes.iter().map(String::as_str));
                places[index].0 = Some(statements.len() - 1);
            }
            if has_reads {
                // With the BEGIN so late, an error before it leaves no transaction open.
                statements.extend(["BEGIN", "COMMIT"]);
            }
        }
        let committed_after = if has_reads {
            statements.len()
        } else {
            usize::MAX
        };
        if has_reads {
            statements.extend(beginning.iter().map(String::as_str));
        }
        for (place, request) in places.iter_mut().zip(requests) {
            place.1 = request.read.as_ref().map(|_| statements.len());
            statements.extend(request.read.as_deref());
        }
        Self {
            sql: statements.join("; "),
            places,
            committed_after,
        }
    }

    /// What each request has come to. With an error from the server, none of its writes has landed.
    pub(crate) fn divide(
        &self,
        Answer {
            mut results,
            failure,
        }: Answer,
    ) -> Vec<Result<Rows, Failure>> {
        let is_committed = results.len() >= self.committed_after;
        let mut take = |at: Option<usize>| results.get_mut(at?).map(std::mem::take);
        let rows = |&(write, read): &(Option<usize>, Option<usize>)| match &failure {
            Some(failure) if !is_committed || write.is_none() => Err(failure.again()),
            None if write.max(read).is_none() => Ok(Rows::default()),
            _ => match (take(write), take(read)) {
                (None, None) => Err(Failure::not_understood()),
                (written, read) => Ok(Rows {
                    written: written.unwrap_or_default(),
                    read,
                }),
            },
        };
        self.places.iter().map(rows).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_follow_the_one_commit_and_an_error_among_them_undoes_no_write() {
        let write = |key: &str| Request {
            key: key.into(),
            writes: vec![format!("write {key}")],
            ..Request::default()
        };
        let requests = [&write("b"), &Request::reading("read".into()), &write("a")];
        let batch = Batch::of(&requests, Duration::ZERO);
        let statements = Vec::from_iter(batch.sql.split("; "));
        assert_eq!(statements[3..7], ["write a", "write b", "BEGIN", "COMMIT"]);
        let echo = |it: &&str| vec![vec![Some(it.to_string())]];
        let divided = |ended: usize| {
            let failure = (ended < statements.len()).then(Failure::read_only);
            let answer = Answer {
                results: statements[..ended].iter().map(echo).collect(),
                failure,
            };
            let first = |it: Rows| {
                [it.written, it.read.unwrap_or_default()]
                    .concat()
                    .concat()
                    .remove(0)
            };
            Vec::from_iter(
                batch
                    .divide(answer)
                    .into_iter()
                    .map(|it| it.ok().and_then(first).unwrap_or_default()),
            )
        };
        assert_eq!(divided(10), ["write b", "read", "write a"]);
        assert_eq!(divided(7), ["write b", "", "write a"]);
        assert_eq!(divided(6), ["", "", ""]);
    }
}
