//! What stands before MinIO, to make it a worse server or a better one.

use std::collections::HashMap;
use std::sync::Mutex;

use tenure_system_tests::http_server::{Reply, Request};

use super::SERVER;

pub fn pass(request: Request) -> Reply {
    request.forward(SERVER.address)
}

pub fn s3_error(status: u16, code: &str) -> Reply {
    Reply::new(status, &format!("<Error><Code>{code}</Code></Error>"))
}

/// Whether it writes the record of the role `job`.
pub fn writes_record(request: &Request) -> bool {
    request.method == "PUT" && request.target.ends_with("/job")
}

/// A server that accepts a condition and ignores it.
pub fn stripping(header: &'static str) -> impl Fn(Request) -> Reply {
    move |request| pass(request.without(header))
}

/// Adds what AWS documents and MinIO lacks: `If-Match` fails on a missing object, and on a deletion
/// if `guards_deletion`. All changes must pass through it.
pub fn strict(guards_deletion: bool) -> impl Fn(Request) -> Reply {
    let tags = Mutex::new(HashMap::<String, String>::new());
    move |request| {
        let mut tags = tags.lock().unwrap();
        let is_deletion = request.method == "DELETE";
        let wanted = request
            .header("if-match")
            .filter(|_| guards_deletion || !is_deletion);
        match (wanted, tags.get(&request.target)) {
            (Some(_), None) => return s3_error(404, "NoSuchKey"),
            (Some(wanted), Some(tag)) if wanted.trim_matches('"') != tag.trim_matches('"') => {
                return s3_error(412, "PreconditionFailed");
            }
            _ => {}
        }
        let reply = request.forward(SERVER.address);
        if is_deletion {
            tags.remove(&request.target);
        } else if request.method == "PUT" && reply.0.starts_with(b"HTTP/1.1 200") {
            tags.insert(request.target, reply.header("etag").unwrap());
        }
        reply
    }
}
