//! A command that has little memory, or can start no thread.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::thread;

use tenure_system_tests::need_program;
use tenure_system_tests::proxy::{Link, Proxy};
use tenure_system_tests::server::free_address;
use tenure_testkit::{Arena, Run, eventually};

use crate::names::{isolate_names, set_resolves};

/// Runs `tenure` with 150 MB of memory, and asserts that it refuses with these words.
#[track_caller]
pub fn assert_refused_under_cap(arena: &Arena, words: &str, expected: &str) {
    let capped = format!(r#"exec prlimit --data=150000000 "$TENURE" {words}"#);
    let said = arena.expect_of(74, &capped).stderr;
    assert!(said.contains(expected), "{said}");
}

/// A server whose answers have this status, and no end.
pub fn endless_server(status: u16) -> SocketAddr {
    let listener = TcpListener::bind(free_address()).unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let _ = client.read(&mut [0; 4096]);
            let _ = write!(client, "HTTP/1.1 {status} -\r\nconnection: close\r\n\r\n");
            thread::spawn(move || io::copy(&mut io::repeat(b' '), &mut client));
        }
    });
    address
}

/// The arena's store must be reached through the proxy, by the name in the server's certificate.
pub fn assert_a_holder_without_threads_reconnects(arena: &Arena, proxy: &Proxy) {
    need_program("strace");
    isolate_names(arena);
    set_resolves(arena, true);
    let options = "--ttl 10m --pulse 200ms";
    let mut holder = Run::spawn(&mut arena.command("./resolving", options, "work A"));
    arena.await_word("A");
    let pid = holder.pid().as_raw_nonzero();
    let strace = "exec strace -f -e trace=clone,clone3,connect -e inject=clone,clone3:error=EAGAIN";
    let tracer = Run::spawn(&mut arena.shell(&format!("{strace} -p {pid}")));
    eventually("it is refused a thread", || {
        tracer.stderr().contains("EAGAIN")
    });
    proxy.set(Link::Down);
    eventually("it tries to connect", || {
        tracer.stderr().contains("connect(")
    });
    proxy.set(Link::Up);
    arena.await_work("A");
    let _stop = Run::spawn(&mut arena.shell(r#"exec ./resolving "$TENURE" stop job > /dev/null"#));
    holder.assert_exit(143);
}
