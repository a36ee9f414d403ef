use std::fs;

use tenure_testkit::{Arena, contents, project};

use super::{captures, pages};

#[test]
fn every_link_leads_somewhere() {
    for (path, text) in pages() {
        for link in captures(r"\]\(([^):#]+)[)#]", &text) {
            assert!(path.with_file_name(link).exists(), "{link} in {path:?}");
        }
    }
}

#[test]
fn every_test_that_a_guarantee_cites_exists() {
    let sources = Vec::from_iter(contents(&project("crates")).into_values()).concat();
    let sources = String::from_utf8_lossy(&sources);
    let page = fs::read_to_string(project("docs/guarantees.md")).unwrap();
    let cited = captures(r"`([a-z]+_\w+)`", &page);
    assert!(cited.len() > 20);
    for test in cited {
        assert!(sources.contains(&format!("fn {test}")), "{test}");
    }
}

#[test]
fn every_command_has_examples_and_every_flag_is_in_the_manual() {
    let arena = Arena::new();
    let read = |page| fs::read_to_string(project(page)).unwrap();
    let manual = read("docs/cli.md") + &read("docs/supervision.md") + "--help";
    let overview = arena.expect(0, "--help").stdout;
    let commands = captures(r"(?m)^  ([a-z]+)  +[A-Z]", &overview);
    assert!(commands.len() > 10);
    for command in commands.into_iter().filter(|command| *command != "help") {
        let help = arena.expect(0, &format!("{command} --help")).stdout;
        assert!(help.contains("Example"), "{command}");
        for flag in captures(r"(?m)^ +(?:-\w, )?(--[a-z-]+)", &help) {
            assert!(manual.contains(flag), "{command} {flag}");
        }
    }
}
