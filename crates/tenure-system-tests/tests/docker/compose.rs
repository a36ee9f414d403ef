//! The Dockerfile and the Compose file that the project ships.

use tenure_system_tests::build::static_binary;
use tenure_testkit::{Arena, eventually, expect, project};

use crate::engine::{Image, docker};

struct Project<'a> {
    arena: &'a Arena,
    base: &'a Image,
}

impl Project<'_> {
    fn compose(&self, words: &str) -> std::process::Command {
        let base = &self.base.0;
        let compose = format!("cd docker; BASE={base} docker-compose -p {base} {words}");
        self.arena.shell(&compose)
    }
}

impl Drop for Project<'_> {
    fn drop(&mut self) {
        let _ = self.compose("down --rmi local --timeout 1").output();
    }
}

#[test]
fn one_of_two_replicas_works_and_is_healthy_and_stop_hands_over() {
    let arena = Arena::new();
    let base = Image::build(&arena);
    let mut copy = arena.shell(r#"cp -r "$0" docker; cp "$1" docker; mkdir docker/data"#);
    expect(0, copy.arg(project("deploy/docker")).arg(static_binary()));
    let project = Project {
        arena: &arena,
        base: &base,
    };
    expect(0, &mut project.compose("up --build -d"));
    let replicas = expect(0, &mut project.compose("ps -q")).stdout;
    assert_eq!(replicas.lines().count(), 2);

    let worker = || std::fs::read_to_string(arena.path("docker/data/worker")).unwrap_or_default();
    let health = |id: &str| docker(&["inspect", "--format={{.State.Health.Status}}", id]);
    let only_the_worker_is_healthy = || {
        let is_right = |id: &str| (health(id) == "healthy") == id.starts_with(worker().trim());
        !worker().is_empty() && replicas.lines().all(is_right)
    };
    eventually("one is healthy", only_the_worker_is_healthy);
    arena.expect(75, "run worker --store docker/data -- true");

    let first = worker();
    arena.expect(0, "stop worker --store docker/data");
    eventually("the standby works", || worker() != first);
    eventually("it is the healthy one", only_the_worker_is_healthy);
}
