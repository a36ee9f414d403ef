//! The recipes for jobs and for monitoring, run as they are shipped.

use std::fs;

use tenure_system_tests::need_program;
use tenure_testkit::{Arena, Run, eventually, json, project};

fn shipped(file: &str) -> String {
    fs::read_to_string(project(file)).unwrap()
}

/// A command, with `tenure` and the arena's scripts on its path.
fn start(arena: &Arena, command: &str) -> Run {
    let script = format!(r#"export PATH="$ARENA:$(dirname "$TENURE"):$PATH"; exec {command}"#);
    Run::spawn(&mut arena.shell(&script))
}

fn await_standbys(arena: &Arena, role: &str, count: usize) {
    eventually("they stand by", || {
        let status = json(&arena.expect(0, &format!("status {role} --json")).stdout);
        status["standbys"].as_array().unwrap().len() == count
    });
}

#[test]
fn one_cron_line_on_many_hosts_succeeds_once_a_day() {
    need_program("faketime");
    let arena = Arena::new();
    arena.script("report", "say tried; test -e works && say reported");
    let crontab = shipped("deploy/cron/crontab");
    let line = crontab.lines().find(|it| it.contains("--once-per"));
    let line = line.unwrap().splitn(6, ' ').last().unwrap();
    let line = line.replace("/usr/local/bin/", "");
    let line = line.replace("/mnt/shared/tenure", "store");
    let fire = |time: &str| {
        let clock = format!("env TZ=UTC DONT_FAKE_MONOTONIC=1 faketime '{time}'");
        start(&arena, &format!("{clock} {line}"))
    };
    fire("2031-05-06 00:15:00").assert_exit(1);
    arena.touch("works");
    for (time, reports) in [
        ("2031-05-06 01:15:00", 1),
        ("2031-05-06 23:15:00", 1),
        ("2031-05-07 00:15:00", 2),
    ] {
        for mut host in [time; 3].map(fire) {
            host.assert_exit(0);
            assert_eq!(host.stderr(), "");
        }
        assert_eq!(arena.count("reported"), reports, "at {time}");
    }
}

#[test]
fn replicas_wait_for_the_one_that_migrates() {
    let arena = Arena::new();
    arena.script("migrate", "say began; await go; say migrated");
    let manifest = shipped("deploy/kubernetes/migration.yaml");
    let (_, command) = manifest.split_once("command: [").unwrap();
    let command = command.split_once(']').unwrap().0.replace(',', "");
    let pod = format!("sh -c '{command} && echo started >> log'");
    let replicas = [&pod; 3].map(|pod| start(&arena, pod));
    arena.await_word("began");
    await_standbys(&arena, "migration", 2);
    arena.touch("go");
    replicas.into_iter().for_each(|mut it| it.assert_exit(0));
    assert_eq!(
        arena.log(),
        ["began", "migrated", "started", "started", "started"]
    );
}

#[test]
fn the_newest_deployment_runs_and_an_urgent_one_before_it() {
    let arena = Arena::new();
    arena.script("ship", r#"say "$1"; await go"#);
    let deploy = |urgent: u8, commit: &str| {
        let script = project("deploy/ci/deploy.sh");
        let words = format!("'{}' prod {commit} ship {commit}", script.display());
        start(&arena, &format!("env URGENT={urgent} {words}"))
    };
    let first = deploy(0, "a");
    arena.await_word("a");
    let urgent = deploy(1, "fix");
    await_standbys(&arena, "deploy/prod", 1);
    let mut older = deploy(0, "b");
    await_standbys(&arena, "deploy/prod", 2);
    let newest = deploy(0, "c");
    older.assert_exit(75);
    arena.touch("go");
    for mut job in [first, urgent, newest] {
        job.assert_exit(0);
    }
    assert_eq!(arena.log(), ["a", "fix", "c"]);
}

/// The first script below a heading of the recipes.
fn recipe(heading: &str) -> String {
    let recipes = shipped("docs/recipes.md");
    let section = recipes.split_once(&format!("## {heading}\n")).unwrap().1;
    section
        .split("```")
        .nth(1)
        .unwrap()
        .split_once('\n')
        .unwrap()
        .1
        .into()
}

#[test]
fn the_recipes_for_scripts_work_in_sh_and_in_bash() {
    let arena = Arena::new();
    let guard = recipe("A script that guards itself");
    for (shell, word) in [("sh", "sh"), ("bash", "${BASH_VERSINFO[0]:+bash}")] {
        fs::write(
            arena.path("guarded"),
            format!("{guard}\necho {word}-$TENURE_ROLE-$1 >> log"),
        )
        .unwrap();
        start(&arena, &format!("{shell} guarded x")).assert_exit(0);

        arena.script("update-index", r#""$TENURE" check index && say updated"#);
        fs::write(arena.path("part"), recipe("A part of a script")).unwrap();
        start(&arena, &format!("{shell} part")).assert_exit(0);
        arena.expect(0, "run index -- true");
    }
    assert_eq!(
        arena.log(),
        ["sh-backup-x", "updated", "bash-backup-x", "updated"]
    );
}

#[test]
fn agents_in_worktrees_take_turns_at_one_database() {
    need_program("git");
    let arena = Arena::new();
    let setup = "git init -q main && cd main && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first";
    arena.expect_of(0, &format!("{setup} && git worktree add -q ../other"));
    for name in ["main", "other"] {
        arena.script(
            &format!("{name}/reset-database"),
            "mkdir ../busy && say $TENURE_OWNER",
        );
        arena.script(&format!("{name}/run-tests"), "await go; rmdir ../busy");
    }
    let script = recipe("Agents in git worktrees");
    fs::write(
        arena.path("agent"),
        format!("set -e; cd $1; unset TENURE_STORE\n{script}"),
    )
    .unwrap();
    let first = start(&arena, "sh agent main");
    arena.await_word("main");
    let second = start(&arena, "sh agent other");
    await_standbys(&arena, "test-db --store main/.git/tenure", 1);
    arena.touch("go");
    for mut agent in [first, second] {
        agent.assert_exit(0);
    }
    assert_eq!(arena.log(), ["main", "other"]);
}

#[test]
fn prometheus_reads_the_metrics_and_its_alerts_fire() {
    need_program("promtool");
    let arena = Arena::new();
    arena.expect(0, "run worker -- true");
    arena.expect(1, "run backup -- false");
    arena.expect(0, r#"run 'a "b" \ c' -- true"#);
    arena.expect(0, "status --prometheus > metrics");
    arena.expect_of(0, "promtool check metrics < metrics");
    fs::write(
        arena.path("alerts"),
        shipped("deploy/prometheus/alerts.yaml"),
    )
    .unwrap();

    // The metrics stand still, and the time begins at 0.
    let assert_alerts = |metrics: &str, firing: bool| {
        let samples = metrics.lines().filter(|line| !line.starts_with('#'));
        let series = Vec::from_iter(samples.map(|line| {
            let (name, value) = line.rsplit_once(' ').unwrap();
            serde_json::json!({"series": name, "values": format!("{value}+0x1700")})
        }));
        let expected = [
            ("TenureNobodyHolds", "worker"),
            ("TenureNoRecentSuccess", "backup"),
        ];
        let checks = expected.map(|(alert, role)| {
            let expr = format!(r#"count(ALERTS{{alertname="{alert}",role="{role}",alertstate="firing"}}) or vector(0)"#);
            let samples = [serde_json::json!({"labels": "{}", "value": u8::from(firing)})];
            serde_json::json!({"expr": expr, "eval_time": "27h", "exp_samples": samples})
        });
        let test = serde_json::json!({"interval": "1m", "input_series": series, "promql_expr_test": checks});
        let file = serde_json::json!({"rule_files": ["alerts"], "tests": [test]});
        fs::write(arena.path("test.yaml"), file.to_string()).unwrap();
        arena.expect_of(0, "promtool test rules test.yaml");
    };
    assert_alerts(&arena.read("metrics"), true);
    assert_alerts("", true);
    arena.expect(0, "run backup -- true");
    let healthy = arena.expect(0, r#"run worker -- "$TENURE" status --prometheus"#);
    assert_alerts(&healthy.stdout, false);
}
