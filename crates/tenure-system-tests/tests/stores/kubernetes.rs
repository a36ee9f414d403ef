//! The Kubernetes store, as an account that has only the RBAC that the project ships.

use std::ffi::OsString;
use std::fs;
use std::net::SocketAddr;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;
use tenure::{Error, Role, State, Store, Timing};
use tenure_system_tests::kubernetes::Kubernetes;
use tenure_system_tests::proxy::Proxy;
use tenure_system_tests::server::{Server, without_settings};
use tenure_system_tests::{need_program, need_root};
use tenure_testkit::{LONG, eventually, json, project};

use crate::conformance::library::{await_held, state};
use crate::fixture::{Fixture, Remote, job, short};

pub static CLUSTER: LazyLock<Kubernetes> = LazyLock::new(Kubernetes::start);

pub struct Namespace {
    pub name: String,
    pub token: String,
    kubeconfig: NamedTempFile,
}

impl Namespace {
    fn reached_at(address: SocketAddr, name: &str, token: &str) -> Self {
        let kubeconfig = NamedTempFile::new().unwrap();
        CLUSTER.write_kubeconfig(kubeconfig.path(), address, name, token);
        Self {
            name: name.into(),
            token: token.into(),
            kubeconfig,
        }
    }

    pub fn control(&self, arguments: &[&str]) -> String {
        CLUSTER.control(&self.name, arguments)
    }

    /// Makes the server believe that the role's Lease was last written long ago.
    fn backdate(&self) {
        let shown = [
            "get",
            "lease",
            "job",
            "--output=json",
            "--show-managed-fields",
        ];
        let mut notes = json(&self.control(&shown))["metadata"]["managedFields"].take();
        for note in notes.as_array_mut().unwrap() {
            note["time"] = "2001-01-01T00:00:00Z".into();
        }
        // A change to nothing but these times would be passed over, and this writer's own is renewed.
        let labels = serde_json::json!({"edit": fastrand::u32(..).to_string()});
        let changes = serde_json::json!({"metadata": {"managedFields": notes, "labels": labels}});
        let patch = format!("--patch={changes}");
        self.control(&[
            "patch",
            "lease",
            "job",
            "--type=merge",
            "--field-manager=clock",
            &patch,
        ]);
    }

    fn patch(&self, changes: serde_json::Value) {
        self.control(&[
            "patch",
            "lease",
            "job",
            "--type=merge",
            "-p",
            &changes.to_string(),
        ]);
    }

    fn lease(&self) -> serde_json::Value {
        json(&self.control(&["get", "lease", "job", "--output=json"]))
    }
}

impl Fixture for Namespace {
    fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let name = format!("test-{}", NEXT.fetch_add(1, Ordering::Relaxed));
        Self::reached_at(CLUSTER.address, &name, &CLUSTER.make_namespace(&name))
    }

    fn open(&self) -> Store {
        tenure_kubernetes::open_with_kubeconfig("k8s://", &self.kubeconfig).unwrap()
    }

    fn variables(&self) -> Vec<(&'static str, OsString)> {
        vec![("KUBECONFIG", self.kubeconfig.path().into())]
    }

    fn allow_pruning(&self) {
        let add = r#"[{"op": "add", "path": "/rules/0/verbs/-", "value": "delete"}]"#;
        self.control(&["patch", "role", "tenure", "--type=json", "-p", add]);
        let account = format!("--as=system:serviceaccount:{}:tenure", self.name);
        eventually("deleting is allowed", || {
            let rights = self.control(&["auth", "can-i", "--list", &account]);
            rights
                .lines()
                .any(|it| it.contains("leases") && it.contains("delete"))
        });
    }

    fn delete(&self, role: &Role) {
        self.control(&["delete", "lease", role.as_str()]);
    }

    fn damage(&self, role: &Role) {
        let damage = "tenure.record=not a record";
        self.control(&["annotate", "--overwrite", "lease", role.as_str(), damage]);
    }

    fn copy_at(&self, place: &str) -> String {
        let name = place.strip_prefix("the key ").unwrap();
        let lease = json(&self.control(&["get", "lease", name, "--output=json"]));
        let copy = &lease["metadata"]["annotations"]["tenure.value"];
        assert_eq!(
            &self.lease()["metadata"]["annotations"]["tenure.damaged"],
            copy
        );
        copy.as_str().unwrap().into()
    }
}

impl Remote for Namespace {
    fn behind_proxy(&self) -> (Self, Proxy) {
        let proxy = Proxy::to(CLUSTER.address);
        (
            Self::reached_at(proxy.address(), &self.name, &self.token),
            proxy,
        )
    }
}

conformance!(Namespace);
remote_conformance!(Namespace);

#[test]
fn all_that_the_first_release_stored_opens() {
    crate::conformance::releases::all_that_the_first_release_stored_opens::<Namespace>();
}

#[test]
fn kubectl_shows_the_holder_and_a_label_does_not_disturb_it() {
    let fixture = Namespace::new();
    let mut lease = fixture
        .open()
        .claim(&job())
        .owner("ada@pod")
        .acquire()
        .unwrap();
    assert!(fixture.control(&["get", "lease"]).contains("ada@pod"));
    fixture.control(&["label", "lease", "job", "team=ops"]);
    await_held(&mut lease);
    assert_eq!(fixture.lease()["metadata"]["labels"]["team"], "ops");
}

#[test]
fn relabelling_is_not_a_pulse() {
    let fixture = Namespace::new();
    let arena = fixture.arena();
    drop(arena.holder("--ttl 6s", "work A"));
    let _standby = arena.standby();
    let mut labels = 0..;
    eventually("the standby takes over", || {
        let label = format!("synced={}", labels.next().unwrap());
        fixture.control(&["label", "--overwrite", "lease", "job", &label]);
        arena.count("B") > 0
    });
}

#[test]
fn tenure_and_client_go_exclude_each_other_in_both_directions() {
    need_program("kube-scheduler");
    let fixture = Namespace::new();
    let (store, arena) = (fixture.open(), fixture.arena());
    let mut holder = arena.holder("--ttl 4s", "work A");
    let first_epoch = store.status(&job()).unwrap().holder.unwrap().epoch.unwrap();
    let mut scheduler = Server::start(|_| {
        let mut scheduler = without_settings("kube-scheduler");
        scheduler
            .arg("--kubeconfig")
            .arg(CLUSTER.admin_kubeconfig());
        scheduler.arg(format!(
            "--leader-elect-resource-namespace={}",
            fixture.name
        ));
        scheduler.args([
            "--secure-port=0",
            "--leader-elect-resource-name=job",
            "-v=4",
        ]);
        scheduler.args([
            "--leader-elect-lease-duration=4s",
            "--leader-elect-renew-deadline=3s",
        ]);
        scheduler.arg("--leader-elect-retry-period=400ms");
        scheduler
    });
    let logged = |server: &Server, text| server.log().to_lowercase().matches(text).count();
    // Fifteen tries outlast the TTL.
    scheduler.await_ready(|| logged(&scheduler, "failed to acquire lease") >= 15);
    assert_eq!(logged(&scheduler, "successfully acquired"), 0);

    arena.expect(0, "stop job");
    holder.assert_exit(143);
    scheduler.await_ready(|| logged(&scheduler, "successfully acquired") == 1);
    let identity = fixture.lease()["spec"]["holderIdentity"].clone();
    let refusal = json(&arena.expect(75, "run job --json --wait=6s -- true").stderr);
    assert_eq!(refusal["holder"]["owner"], identity);
    assert!(
        refusal["holder"]["hint"]
            .to_string()
            .contains("another program")
    );
    assert!(
        arena
            .expect(75, "stop job")
            .stderr
            .contains("cannot be asked")
    );

    scheduler.kill();
    assert!(store.claim(&job()).wait().acquire().unwrap().epoch() > first_epoch);
}

#[test]
fn the_epoch_grows_past_another_programs_tenure_whatever_the_clock_says() {
    let fixture = Namespace::new();
    let store = fixture.open();
    drop(store.claim(&job()).acquire().unwrap());
    let record = &fixture.lease()["metadata"]["annotations"]["tenure.record"];
    let (mut record, ahead) = (json(record.as_str().unwrap()), 1_u64 << 62);
    record["epoch"] = ahead.into();
    let taken = serde_json::json!({
        "metadata": {"annotations": {"tenure.record": record.to_string()}},
        "spec": {"holderIdentity": "other", "leaseDurationSeconds": 1},
    });
    fixture.patch(taken);
    assert!(store.claim(&job()).wait().acquire().unwrap().epoch() > ahead);
}

#[test]
fn only_pruning_needs_delete_and_one_roles_status_needs_no_list() {
    let fixture = Namespace::new();
    let arena = fixture.arena();
    arena.expect(0, "run job --slots 2 -- true");
    let allow = |verbs: &str| {
        let only = format!(r#"[{{"op": "replace", "path": "/rules/0/verbs", "value": {verbs}}}]"#);
        fixture.control(&["patch", "role", "tenure", "--type=json", "-p", &only]);
    };
    allow(r#"["get", "create", "patch"]"#);
    eventually("listing is forbidden", || {
        fixture.open().statuses().is_err()
    });
    arena.expect(3, "status job");
    allow(r#"["get", "list", "create", "patch", "delete"]"#);
    eventually("listing is allowed", || fixture.open().statuses().is_ok());
    arena.expect(0, "prune --older-than 0s");
    assert!(fixture.open().statuses().unwrap().is_empty());
}

#[test]
fn a_pod_uses_its_service_account_and_the_shipped_deployments_command() {
    need_root();
    let fixture = Namespace::new();
    let manifest = project("deploy/kubernetes/deployment.yaml");
    let made = fixture.control(&["create", "--output=json", "-f", manifest.to_str().unwrap()]);
    let container = &json(&made)["spec"]["template"]["spec"]["containers"][0];
    let words = container["command"].as_array().unwrap();
    let command = Vec::from_iter(words.iter().map(|it| it.as_str().unwrap())).join(" ");

    let mut arena = fixture.arena();
    arena.variables = vec![
        (
            "TENURE_STORE",
            container["env"][0]["value"].as_str().unwrap().into(),
        ),
        ("KUBECONFIG", "".into()),
        (
            "KUBERNETES_SERVICE_HOST",
            CLUSTER.address.ip().to_string().into(),
        ),
        (
            "KUBERNETES_SERVICE_PORT",
            CLUSTER.address.port().to_string().into(),
        ),
    ];
    fs::write(arena.path("token"), &fixture.token).unwrap();
    fs::write(arena.path("namespace"), &fixture.name).unwrap();
    fs::copy(CLUSTER.authority(), arena.path("ca.crt")).unwrap();
    arena.script("worker", "tenure check && echo $TENURE_STORE");
    arena.script(
        "pod",
        &format!(
            r#"mount -t tmpfs none /var/run; secrets=/var/run/secrets/kubernetes.io/serviceaccount
        mkdir -p $secrets; cp token namespace ca.crt $secrets
        PATH="$ARENA:$(dirname "$TENURE"):$PATH" exec {command}"#
        ),
    );
    let ran = arena.expect_of(0, "unshare --mount ./pod");
    assert_eq!(ran.stdout.trim(), format!("k8s://{}", fixture.name));
}

#[test]
fn a_watch_brings_a_request_to_stop_to_a_holder_that_does_not_pulse() {
    let fixture = Namespace::new();
    let arena = fixture.arena();
    let mut holder = arena.holder("--ttl 1h --pulse 20m", "work A");
    arena.expect(0, "stop job --timeout 1m");
    holder.assert_exit(143);
}

#[test]
fn the_server_accepts_the_shipped_migration() {
    let manifest = project("deploy/kubernetes/migration.yaml");
    let made =
        Namespace::new().control(&["create", "--output=json", "-f", manifest.to_str().unwrap()]);
    let container = &json(&made)["spec"]["template"]["spec"]["initContainers"][0];
    assert_eq!(container["command"][0], "tenure");
}

#[test]
fn a_wrong_namespace_token_or_certificate_is_named_and_no_secret_is() {
    let fixture = Namespace::new();
    let mut arena = fixture.arena();
    let good = fs::read_to_string(&fixture.kubeconfig).unwrap();
    arena.variables.push(("KUBECONFIG", "kubeconfig".into()));
    let stranger = "openssl req -x509 -newkey rsa -nodes -subj /CN=x -keyout key -out other.pem";
    arena.expect_of(0, stranger);
    let authority = CLUSTER.authority().display().to_string();
    let admin = fs::read_to_string(CLUSTER.admin_kubeconfig()).unwrap();
    for (kubeconfig, store, expected) in [
        (good.clone(), "k8s://default", "denied permission"),
        (admin, "k8s://nowhere", r#""nowhere" not found"#),
        (
            good.replace(&fixture.token, "hunter2"),
            "k8s://",
            "refused the credentials",
        ),
        (
            good.replace(&authority, "other.pem"),
            "k8s://",
            "certificate",
        ),
        ("users: [hunter2".into(), "k8s://", "KUBECONFIG"),
    ] {
        fs::write(arena.path("kubeconfig"), kubeconfig).unwrap();
        let said = arena
            .expect(74, &format!("run job --wait --store {store} -- true"))
            .stderr;
        assert!(
            said.contains(expected) && !said.contains("hunter2"),
            "{said}"
        );
    }
}

#[test]
fn the_calls_work_inside_an_async_runtime() {
    let fixture = Namespace::new();
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    runtime.unwrap().block_on(async {
        let store = fixture.open();
        let _lease = store.claim(&job()).timing(short()).acquire().unwrap();
        assert!(matches!(store.claim(&job()).acquire(), Err(Error::Held(_))));
    });
}

#[test]
fn a_pulse_is_one_request() {
    let fixture = Namespace::new();
    let arena = fixture.arena();
    let _holder = arena.holder(LONG, "work A");
    // A pulse that read first would also need `get`.
    let only_patch = r#"[{"op": "replace", "path": "/rules/0/verbs", "value": ["patch"]}]"#;
    fixture.control(&["patch", "role", "tenure", "--type=json", "-p", only_patch]);
    eventually("reading is forbidden", || {
        fixture.open().status(&job()).is_err()
    });
    let renewed = || fixture.lease()["spec"]["renewTime"].clone();
    let before = renewed();
    eventually("it still pulses", || renewed() != before);
}

#[test]
fn a_format_1_lease_is_read_and_its_epoch_is_followed() {
    let fixture = Namespace::new();
    let stored = project("crates/tenure-kubernetes/fixtures/format-1-lease.json");
    fixture.control(&["create", "-f", stored.to_str().unwrap()]);
    fixture.backdate();
    let store = fixture.open();
    assert_eq!(state(&store), State::Stale);
    let epoch = store.status(&job()).unwrap().holder.unwrap().epoch.unwrap();
    assert_eq!(store.claim(&job()).acquire().unwrap().epoch(), epoch + 1);
}

#[test]
fn a_pulse_that_looks_stale_is_so_only_if_it_is_tenures_and_the_server_agrees() {
    const LONG_AGO: &str = "2001-01-01T00:00:00.000000Z";
    let fixture = Namespace::new();
    let (store, arena) = (fixture.open(), fixture.arena());
    let hold_with_slow_clock = |ttl| {
        let timing = Timing::new(ttl, Duration::from_millis(100)).unwrap();
        let silent = store.claim(&job()).timing(timing).acquire().unwrap();
        let annotations = &fixture.lease()["metadata"]["annotations"];
        let mut record = json(annotations["tenure.record"].as_str().unwrap());
        record["lastPulse"] = LONG_AGO.into();
        let annotations = serde_json::json!({"tenure.record": record.to_string()});
        fixture.patch(serde_json::json!({"metadata": {"annotations": annotations}}));
        silent
    };
    let take_over = || arena.start("--wait", "true").assert_exit(0);
    let ttl = Duration::from_secs(6);

    let (began, _first) = (Instant::now(), hold_with_slow_clock(ttl));
    take_over();
    assert!(began.elapsed() >= ttl);

    let _second = hold_with_slow_clock(Duration::from_secs(900));
    fixture.backdate();
    take_over();

    let spec = serde_json::json!({"holderIdentity": "other", "leaseDurationSeconds": 6, "renewTime": LONG_AGO});
    fixture.patch(serde_json::json!({"spec": spec}));
    fixture.backdate();
    let began = Instant::now();
    take_over();
    assert!(began.elapsed() >= ttl);
}
