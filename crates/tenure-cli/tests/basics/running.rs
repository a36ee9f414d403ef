use std::fs;

use serde_json::json;
use tenure_testkit::{Arena, LONG, json};

#[test]
fn run_is_silent_and_tells_the_command_of_its_tenure() {
    let arena = Arena::new();
    let script = "echo $TENURE_STORE $TENURE_ROLE $TENURE_TOKEN $TENURE_EPOCH";
    let ran = arena.expect(0, &format!("run JOB --store store/. -- sh -c '{script}'"));
    let record = json(&arena.read("store/.authority-lease-job"));
    let store = arena.path("store").canonicalize().unwrap();
    let token = record["ownerToken"].as_str().unwrap();
    let expected = format!("{} job {token} {}\n", store.display(), record["epoch"]);
    assert_eq!((ran.stdout, ran.stderr), (expected, String::new()));
}

#[test]
fn the_record_names_the_program_and_none_of_its_arguments() {
    let arena = Arena::new();
    arena.expect(0, "run job -- /bin/echo hunter2");
    let record = arena.read("store/.authority-lease-job");
    assert_eq!(json(&record)["entrypoint"], "echo");
    assert!(!record.contains("hunter2"));
}

#[test]
fn a_refusal_says_who_holds_who_asked_and_what_to_do() {
    let arena = Arena::new();
    let options = format!("{LONG} --owner app@box --hint 'see the wiki'");
    let holder = arena.holder(&options, "work A");
    let refused = arena.expect(75, "run job --owner ops@laptop -- touch ran");
    let first = format!("role 'job' is held by app@box (pid {}, sh)", holder.pid());
    for part in [&first, "ops@laptop", "touch", "see the wiki", "--wait"] {
        assert!(refused.stderr.contains(part), "{}", refused.stderr);
    }
    assert_eq!(refused.stdout, "");

    let refusal = json(&arena.expect(75, "run job --json -- touch ran").stderr);
    let told = json!([refusal["error"], refusal["role"], refusal["holder"]["pid"]]);
    assert_eq!(told, json!(["held", "job", holder.child.id()]));
    assert_eq!(refusal["requester"]["entrypoint"], "touch");
    assert!(!arena.path("ran").exists());
}

#[test]
fn the_conflict_exit_code_is_the_callers_and_0_is_silent() {
    let arena = Arena::new();
    let _holder = arena.holder(LONG, "work A");
    assert_ne!(arena.expect(9, "run job -n -E 9 -- true").stderr, "");
    assert_eq!(arena.expect(0, "run job -E 0 -- touch ran").stderr, "");
    assert!(!arena.path("ran").exists());
    arena.expect(74, "run job -E 0 --store missing -- true");
}

#[test]
fn a_wait_that_times_out_is_a_refusal_however_it_is_spelled() {
    let arena = Arena::new();
    let _holder = arena.holder(LONG, "work A");
    for wait in ["--wait=50ms", "--wait 50ms", "-w 0.05", "--timeout .05"] {
        let refused = arena.expect(75, &format!("run job {wait} -- true"));
        assert!(!refused.stderr.contains("waiting"), "{}", refused.stderr);
    }
}

#[test]
fn a_secret_that_is_typed_by_mistake_stays_out_of_the_store_and_the_process_list() {
    let arena = Arena::new();
    for words in [
        "-- PASSWORD=hunter2 true",
        "-- 'true -phunter2'",
        "-c 'hunter2 x'",
    ] {
        arena.expect(127, &format!("run job {words}"));
    }
    arena.expect_of(1, "grep -r hunter2 store");

    // The server is down, so it stands by.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!(
        "postgres://ada:hunter2@{}/shop",
        listener.local_addr().unwrap()
    );
    let run = arena.start(&format!("--wait --store {url}"), "true");
    let _connection = listener.accept().unwrap();
    assert!(tenure_testkit::names(run.pid()).contains("postgres://ada:*******@127"));
}

#[test]
fn a_run_inside_another_roles_run_inside_its_own_inherits() {
    let arena = Arena::new();
    let epoch = "printenv TENURE_EPOCH";
    let inner = format!(r#"{epoch}; "$TENURE" run b -- "$TENURE" run a -- {epoch}"#);
    let ran = arena.expect(0, &format!("run a -- sh -c '{inner}'"));
    let epochs = Vec::from_iter(ran.stdout.lines());
    assert!(matches!(epochs[..], [outer, inner] if outer == inner));
}

#[test]
fn a_store_may_have_any_name() {
    let arena = Arena::new();
    fs::create_dir(arena.path("my störe $(x)")).unwrap();
    let check = r#"run job --store 'my störe $(x)' -- "$TENURE" check"#;
    arena.expect(0, check);
}

#[test]
fn a_path_that_no_shell_has_tidied_works_like_the_clean_one() {
    let arena = Arena::new();
    let run = r#"HOME="$ARENA" TENURE_STORE="$(printf '~/store \r')" "$TENURE" run job"#;
    arena.expect_of(
        0,
        &format!("{run} --receipt=~/receipt -c 'test -s receipt'"),
    );
    assert!(arena.path("store/.authority-lease-job").exists());
}
