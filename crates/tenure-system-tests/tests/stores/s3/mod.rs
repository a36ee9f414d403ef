//! The S3 store, on MinIO. Every store here has a loopback endpoint, and the metadata service is off.

mod addressing;
mod conditions;
mod connections;
mod costs;
mod credentials;
mod deployment;
mod faults;
mod limits;
mod mistakes;
mod policies;
mod profiles;
mod proxies;

use std::ffi::OsString;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use tenure::{Role, Store};
use tenure_system_tests::http_server::{HttpServer, Reply, Request};
use tenure_system_tests::minio::{BUCKET, Minio};
use tenure_system_tests::proxy::Proxy;
use tenure_testkit::Arena;

use crate::fixture::{Fixture, Remote};

static SERVER: LazyLock<Minio> = LazyLock::new(|| Minio::start(None));

type Variables = Vec<(&'static str, OsString)>;

/// For a store with no credentials. An empty variable is not set, so the caller's own are hidden.
fn variables_for(endpoint: &str) -> Variables {
    let hidden = [
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN",
        "AWS_ENDPOINT_URL_S3",
        "AWS_CA_BUNDLE",
        "AWS_PROFILE",
    ];
    let named = [
        ("AWS_ENDPOINT_URL", endpoint),
        ("AWS_REGION", "us-east-1"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_CONFIG_FILE", "/dev/null"),
        ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ("NO_PROXY", "*"),
    ];
    let all = hidden.map(|name| (name, "")).into_iter().chain(named);
    all.map(|(name, value)| (name, value.into())).collect()
}

fn set(arena: &mut Arena, variables: &[(&'static str, &str)]) {
    arena
        .variables
        .extend(variables.iter().map(|&(name, value)| (name, value.into())));
}

#[derive(Clone)]
pub struct Prefix {
    endpoint: SocketAddr,
    prefix: String,
}

impl Prefix {
    fn at(&self, endpoint: SocketAddr) -> Self {
        let prefix = self.prefix.clone();
        Self { endpoint, prefix }
    }

    /// The same store, reached through a server that `answer`s as it likes.
    fn behind(
        &self,
        answer: impl Fn(Request) -> Reply + Send + Sync + 'static,
    ) -> (Self, HttpServer) {
        let proxy = HttpServer::start(answer);
        (self.at(proxy.address()), proxy)
    }

    fn target(&self, key: &str) -> String {
        format!("/{}/{key}", self.prefix)
    }

    /// The keys without the prefix, each with the time of its last change.
    fn objects(&self) -> Vec<(String, String)> {
        let prefix = format!("{}/", self.prefix);
        let objects = SERVER.objects(&prefix).into_iter();
        objects
            .map(|(key, time)| (key[prefix.len()..].into(), time))
            .collect()
    }

    fn keys_of(&self, role: &Role) -> Vec<String> {
        let keys = self.objects().into_iter().map(|it| it.0);
        keys.filter(|key| key.split('.').next() == Some(role.as_str()))
            .collect()
    }
}

impl Fixture for Prefix {
    fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self {
            endpoint: SERVER.address,
            prefix: format!("test/{}", NEXT.fetch_add(1, Ordering::Relaxed)),
        }
    }

    fn open(&self) -> Store {
        let url = format!("s3://{BUCKET}/{}", self.prefix);
        tenure_s3::open_with_variables(&url, self.variables()).unwrap()
    }

    fn variables(&self) -> Variables {
        let mut variables = variables_for(&format!("http://{}", self.endpoint));
        variables.push(("AWS_ACCESS_KEY_ID", (&SERVER.keys.0).into()));
        variables.push(("AWS_SECRET_ACCESS_KEY", (&SERVER.keys.1).into()));
        variables
    }

    fn delete(&self, role: &Role) {
        for key in self.keys_of(role) {
            SERVER.request("DELETE", &self.target(&key), None);
        }
    }

    fn damage(&self, role: &Role) {
        SERVER.request("PUT", &self.target(role.as_str()), Some("not a record"));
    }

    fn copy_at(&self, place: &str) -> String {
        let key = place.strip_prefix("the key ").unwrap();
        SERVER.request("GET", &self.target(key), None)
    }
}

impl Remote for Prefix {
    fn behind_proxy(&self) -> (Self, Proxy) {
        let proxy = Proxy::to(SERVER.address);
        (self.at(proxy.address()), proxy)
    }
}

conformance!(Prefix);
remote_conformance!(Prefix);

#[test]
fn it_works_inside_an_async_runtime() {
    let (fixture, runtime) = (
        Prefix::new(),
        tokio::runtime::Builder::new_current_thread().build(),
    );
    runtime.unwrap().block_on(async {
        let store = fixture.open();
        store
            .claim(&crate::fixture::job())
            .acquire()
            .unwrap()
            .release()
            .unwrap();
    });
}

#[test]
fn prefixes_are_apart_whatever_they_hold() {
    let outer = Prefix::new();
    let stores = ["", "0", "/job", "/Job", "/a b+c%2F&é=<1>"].map(|more| {
        let prefix = format!("{}x{more}", outer.prefix);
        Prefix {
            prefix,
            ..outer.clone()
        }
        .open()
    });
    let role = Role::new("backup").unwrap();
    let _leases = stores
        .each_ref()
        .map(|it| it.claim(&role).acquire().unwrap());
    for store in stores {
        let listed = Vec::from_iter(store.statuses().unwrap().into_iter().map(|it| it.role));
        assert_eq!(
            listed,
            std::slice::from_ref(&role),
            "{:?}",
            store.location()
        );
    }
}

#[test]
fn a_role_is_listed_without_those_that_begin_alike() {
    let (near, seen) = (Prefix::new(), Arc::new(Mutex::new(String::new())));
    SERVER.request("PUT", &near.target("job{-1,0,_a,s.history,~a}"), Some("x"));
    let _lease = near.open().claim(&crate::fixture::job()).acquire().unwrap();
    let log = seen.clone();
    let (far, _proxy) = near.behind(move |request| {
        let reply = proxies::pass(request);
        *log.lock().unwrap() += &String::from_utf8_lossy(&reply.0);
        reply
    });
    let status = far.open().status(&crate::fixture::job()).unwrap();
    assert_eq!(status.state, tenure::State::Held);
    let seen = seen.lock().unwrap();
    let is_part = |key: &str| key.starts_with(&format!("{}/job.", near.prefix));
    assert!(
        seen.contains("<ListBucketResult") && seen.split("<Key>").skip(1).all(is_part),
        "{seen}"
    );
}

/// Keys of no role come first, and fill more than the 1,000 places of a page.
#[test]
fn a_listing_follows_the_servers_pages() {
    let fixture = Prefix::new();
    SERVER.request("PUT", &fixture.target("a.other-[1-1001]"), Some("x"));
    let _lease = fixture
        .open()
        .claim(&crate::fixture::job())
        .acquire()
        .unwrap();
    assert_eq!(fixture.open().statuses().unwrap().len(), 1);
}
