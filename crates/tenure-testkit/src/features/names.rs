//! Roles that are named after things.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use super::{IDLE, column};
use crate::{Arena, Run, eventually, expect, json};

fn run_as(arena: &Arena, role: &str, script: &str) -> Command {
    let mut command = arena.tenure(r#"run "$0" --ttl 10m --pulse 1s --json -- sh -c "$1""#);
    command.args([role, &format!("echo A >> log; {script}")]);
    command
}

pub fn no_two_names_share_a_record_and_none_leads_out_of_the_store(arena: &Arena) {
    let longest = ["x", "y"].map(|end| "n".repeat(199) + end);
    let names = [
        "deploy/prod",
        "deploy.prod",
        "deploy%2fprod",
        "db.example.com:5432",
        "../escape",
        "job",
        "job.pause",
        "job.slot-1",
        &longest[0],
        &longest[1],
    ];
    let mut holders = names.map(|name| Run::spawn(&mut run_as(arena, name, IDLE)));
    eventually("all hold their roles", || {
        for holder in &mut holders {
            assert!(
                holder.child.try_wait().unwrap().is_none(),
                "{}",
                holder.stderr()
            );
        }
        arena.count("A") == names.len()
    });
    let listed = column(&arena.report(0, "status"), "role");
    let listed = listed.iter().map(|role| role.as_str().unwrap());
    assert_eq!(BTreeSet::from_iter(listed), names.into());
    let status = arena.status();
    assert!(status["paused"].is_null());
    assert_eq!(column(&status["holders"], "slot"), [0]);
    for entry in fs::read_dir(arena.path("")).unwrap() {
        let name = entry.unwrap().file_name();
        assert!(!name.to_string_lossy().contains("escape"), "{name:?}");
    }
}

pub fn case_spaces_and_composition_make_no_second_role(arena: &Arena) {
    let mut holder = Run::spawn(&mut run_as(arena, "Büro 2", IDLE));
    arena.await_word("A");
    for spelling in ["BÜRO 2", " büro 2\r\n", "Bu\u{308}ro 2"] {
        let refusal = json(&expect(75, &mut run_as(arena, spelling, "")).stderr);
        assert_eq!(refusal["role"], "büro 2");
    }
    arena.expect(0, "stop 'büRO 2'");
    holder.assert_exit(143);
    assert_eq!(
        column(&arena.report(0, "history 'Büro 2'"), "outcome"),
        ["stopped"]
    );
}
