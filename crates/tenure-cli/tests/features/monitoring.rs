//! What health checks, monitors and people are shown.

use std::fs;

use tenure_testkit::features::assert_contains;
use tenure_testkit::{Arena, expect, json, on_terminal};

#[test]
fn or_standby_accepts_a_standby_here_and_here_alone_does_not() {
    let arena = Arena::new();
    let mut holder = arena.occupy("A", "");
    arena.expect(0, "status job --here --or-standby");
    arena.expect(0, "pause job");
    holder.terminate();
    arena.expect(3, "status job --here --or-standby");
    let standby = arena.line_up("B", "--wait", "");
    arena.expect(0, "status job --here --or-standby");
    arena.expect(3, "status job --here");
    arena.expect(2, "status job --or-standby");

    standby.freeze();
    let queue = fs::read_dir(arena.path("store/.authority-lease-job.queue")).unwrap();
    for ticket in queue.map(|entry| entry.unwrap().path()) {
        let text = fs::read_to_string(&ticket).unwrap();
        fs::write(ticket, text.replace(r#""host":""#, r#""host":"far-"#)).unwrap();
    }
    assert_eq!(arena.owners("standbys"), ["B"]);
    arena.expect(3, "status job --here --or-standby");
}

#[test]
fn prometheus_has_each_measure_of_each_role() {
    let arena = Arena::new();
    let began = jiff::Timestamp::now().as_second() as f64;
    arena.expect(0, "run done -- true");
    let _holders = ["A", "B"].map(|name| arena.occupy(name, "--slots 2"));
    let _standby = arena.line_up("C", "--wait", "");
    arena.expect(0, "pause job");
    let text = arena.expect(0, "status --prometheus").stdout;
    let value = |name: &str, role: &str| {
        assert_eq!(
            text.matches(&format!("# TYPE tenure_{name} gauge\n"))
                .count(),
            1
        );
        let series = format!(r#"tenure_{name}{{role="{role}"}} "#);
        let found = text.lines().find_map(|line| line.strip_prefix(&series));
        found.expect(&series).parse::<f64>().unwrap()
    };
    let counts = |role| ["held", "holders", "standbys", "paused"].map(|name| value(name, role));
    assert_eq!(counts("job"), [1.0, 2.0, 1.0, 1.0]);
    assert_eq!(counts("done"), [0.0; 4]);
    assert_eq!(value("last_success_timestamp_seconds", "job"), 0.0);
    for time in [
        value("last_success_timestamp_seconds", "done"),
        value("last_pulse_timestamp_seconds", "job"),
    ] {
        assert!((began..began + 3600.0).contains(&time), "{text}");
    }
    let unused = arena.expect(0, "status unused --prometheus").stdout;
    assert_contains(&unused, "tenure_held{role=\"unused\"} 0\n");
}

#[test]
fn a_roles_name_stays_inside_its_prometheus_label() {
    let arena = Arena::new();
    expect(0, arena.tenure(r#"run "$0" -- true"#).arg(r#"a\n"} 1 \"#));
    let text = arena.expect(0, "status --prometheus").stdout;
    let series = Vec::from_iter(text.lines().filter(|line| !line.starts_with('#')));
    assert_eq!(series.len(), 15);
    for line in &series[..14] {
        assert_contains(line, r#"{role="a\\n\"} 1 \\""#);
    }
    expect(2, arena.tenure(r#"run "$0" -- true"#).arg("a\nb"));
}

#[test]
fn verbose_tells_each_step_and_the_wait_among_them() {
    let arena = Arena::new();
    let mut holder = arena.occupy("A", "");
    let mut standby = arena.line_up("B", "-v --wait --once v1", "");
    standby.await_stderr("waiting: role 'job' is held by A");
    holder.terminate();
    standby.assert_exit(0);
    let told = standby.stderr();
    let steps = [
        "asking for",
        "waiting",
        "acquired",
        "recorded the success",
        "released",
    ];
    assert!(
        steps.map(|step| told.find(step).expect(&told)).is_sorted(),
        "{told}"
    );
    assert_eq!(told.matches("waiting").count(), 1, "{told}");

    let skipped = arena.attempt(0, "X", "-v --once v1");
    assert_contains(&skipped, "skipped");
    let as_json = arena.attempt(0, "C", "-v --json");
    assert!(as_json.lines().count() >= 3);
    assert!(
        as_json.lines().all(|line| json(line)["event"] == "step"),
        "{as_json}"
    );
}

#[test]
fn control_characters_in_a_pause_stay_text() {
    let mut arena = Arena::new();
    arena.variables.push(("NO_COLOR", "1".into()));
    let reason = "swap\u{1b}[2J\u{7}\nforged\u{9b}31m\u{202e}end";
    let mut pause = arena.tenure(r#"pause job --reason "$0" --owner "$0""#);
    expect(0, pause.arg(reason));
    for words in [
        "run job -- true",
        "status job",
        "status",
        "status --json",
        "watch job | head -1",
    ] {
        // Into a pipe, escape sequences would be taken off in any case.
        let shown = on_terminal(arena.tenure(words));
        assert_contains(&shown, "forged");
        let acts = |it: char| (it.is_control() && !"\r\n".contains(it)) || it == '\u{202e}';
        assert!(
            !shown.contains(acts) && !shown.contains("\nforged"),
            "{words}: {shown:?}"
        );
    }
}

#[test]
fn leftovers_that_have_kept_a_role_for_ten_minutes_are_no_quiet_conflict() {
    let arena = Arena::new();
    let _holder = arena.contend("A", "", "sleep 300 &");
    let path = arena.path("store/.authority-lease-job.leftovers");
    let is_noted = || std::fs::read_to_string(&path).is_ok_and(|it| it.contains("sleep"));
    tenure_testkit::eventually("they are noted", is_noted);
    for (seconds, code) in [(540, 0), (600, 75)] {
        let mut noted = tenure_testkit::json(&std::fs::read_to_string(&path).unwrap());
        let since = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(seconds);
        noted["tenures"][0][1]["since"] = since.to_string().into();
        std::fs::write(&path, noted.to_string()).unwrap();
        let said = arena.attempt(code, "X", "-E 0");
        assert_eq!(said.contains("sleep (pid"), code != 0, "{said}");
    }
}

#[test]
fn a_store_without_a_role_has_no_recent_success() {
    Arena::new().expect(3, "status --succeeded-within 1h");
}
