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
fn another_host_does_the_nights_work_when_the_first_crashes() {
    need_program("systemd-analyze");
    for (file, start_of_command) in [
        ("cron/crontab", "0 3 * * * "),
        ("systemd/report.service", "ExecStart="),
    ] {
        let arena = Arena::new();
        arena.script("report", "say began; await go; say reported");
        let text = shipped(&format!("deploy/{file}"));
        let line = text
            .lines()
            .find_map(|it| it.strip_prefix(start_of_command))
            .unwrap();
        let line = line
            .replace("/usr/local/bin/", "")
            .replace("/mnt/shared/tenure", "store");
        let first = start(&arena, &line);
        arena.await_word("began");
        let others = [&line; 2].map(|line| start(&arena, line));
        await_standbys(&arena, "report", 2);
        drop(first);
        eventually("another has begun", || arena.count("began") == 2);
        arena.touch("go");
        others.into_iter().for_each(|mut it| it.assert_exit(0));
        assert_eq!(arena.log(), ["began", "began", "reported"]);
    }
    let arena = Arena::new();
    for unit in ["report.service", "report.timer"] {
        let text = shipped(&format!("deploy/systemd/{unit}"))
            .replace("/usr/local/bin/tenure", "/bin/true");
        fs::write(arena.path(unit), text).unwrap();
    }
    assert!(
        !arena
            .expect_of(0, "systemd-analyze verify ./report.timer ./report.service")
            .stderr
            .contains("report.")
    );
}

/// Calls `tenure run` at each of these times, and gives the numbers of the calls that ran.
fn runs_among(times: &[&str], options: &str) -> String {
    need_program("faketime");
    let arena = Arena::new();
    for (number, time) in times.iter().enumerate() {
        let clock = format!("env TZ=UTC DONT_FAKE_MONOTONIC=1 faketime -f '@2031-05-{time}'");
        start(
            &arena,
            &format!("{clock} tenure run job {options} -- sh -c 'echo {number} >> log'"),
        )
        .assert_exit(0);
    }
    arena.log().concat()
}

#[test]
fn a_night_can_span_midnight() {
    let times = ["06 23:00:00", "07 00:00:00", "07 01:00:00", "07 23:00:00"];
    assert_eq!(runs_among(&times, "--once-per 1d --offset 22h"), "03");
}

#[test]
fn a_timer_that_fires_early_loses_no_run_and_doubles_none() {
    let (early, late) = ("06 10:59:59.5", "06 11:00:05");
    assert_eq!(
        runs_among(&["06 10:00:00", early, early, late], "--once-per 1h"),
        "01"
    );
    assert_eq!(runs_among(&[early, early, late], "--once-per 1h"), "02");
    assert_eq!(
        runs_among(&["06 10:00:00", "06 10:59:58.5"], "--once-per 1h"),
        "0"
    );
    assert_eq!(runs_among(&["06 10:59:30", early], "--once-per 30s"), "0");
}

#[test]
fn replicas_wait_for_the_one_that_migrates() {
    let arena = Arena::new();
    arena.script(
        "migrate",
        "test -e done || { say began; await go; say migrated; touch done; }",
    );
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

    // Says which alerts fire after a day, in which the metrics stand still but for those that `grow`. The time begins at 0.
    let assert_alerts = |metrics: &str, grow: &str, firing: &[&str]| {
        let samples = metrics.lines().filter(|line| !line.starts_with('#'));
        let series = Vec::from_iter(samples.map(|line| {
            let (name, value) = line.rsplit_once(' ').unwrap();
            let values = match grow.split(' ').any(|it| name.contains(it)) {
                true => "0+60x1700".into(),
                false if name.contains("status_timestamp") => "0+0x1700".into(),
                false => format!("{value}+0x1700"),
            };
            serde_json::json!({"series": name, "values": values})
        }));
        let samples = Vec::from_iter(firing.iter().map(|it| serde_json::json!({"labels": format!(r#"{{alertname="Tenure{it}"}}"#), "value": 1})));
        let check = serde_json::json!({"expr": r#"count by (alertname) (ALERTS{alertstate="firing"})"#, "eval_time": "27h", "exp_samples": samples});
        let test = serde_json::json!({"interval": "1m", "input_series": series, "promql_expr_test": [check]});
        let file = serde_json::json!({"rule_files": ["alerts"], "tests": [test]});
        fs::write(arena.path("test.yaml"), file.to_string()).unwrap();
        arena.expect_of(0, "promtool test rules test.yaml");
    };
    let clock = "status_timestamp";
    assert_alerts(
        &arena.read("metrics"),
        clock,
        &["NobodyHolds", "NoRecentSuccess", "LastRunFailed"],
    );
    assert_alerts(
        "",
        clock,
        &["NobodyHolds", "NoRecentSuccess", "MetricsStale"],
    );
    arena.expect(0, "run backup -- true");
    let while_working = || {
        arena
            .expect(0, r#"run worker -- "$TENURE" status --prometheus"#)
            .stdout
    };
    let healthy = while_working();
    assert_alerts(&healthy, clock, &[]);
    assert_alerts(&healthy, "nothing", &["MetricsStale"]);
    assert_alerts(
        &healthy,
        r#"status_timestamp "worker",outcome="failed""#,
        &["CrashLoop"],
    );
    arena.expect(0, "pause backup");
    assert_alerts(&while_working(), clock, &["ForgottenPause"]);
}

#[test]
fn the_file_of_metrics_is_replaced_whole_or_not_at_all() {
    let (arena, crontab) = (Arena::new(), shipped("deploy/cron/crontab"));
    let line = crontab
        .lines()
        .find_map(|it| it.strip_prefix("* * * * * "))
        .unwrap();
    let line = line
        .replace("/usr/local/bin/", "")
        .replace("/var/lib/prometheus/node-exporter", ".");
    arena.expect(0, "run job -- true");
    for (store, code) in [("store", 0), ("missing", 74)] {
        start(
            &arena,
            &format!("sh -c '{}'", line.replace("/mnt/shared/tenure", store)),
        )
        .assert_exit(code);
        assert!(
            arena
                .read("tenure.prom")
                .contains(r#"tenure_held{role="job"} 0"#)
        );
    }
}
