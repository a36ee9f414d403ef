use std::collections::HashSet;
use std::fs;
use std::path::Path;

use tenure_testkit::{Arena, contents, project};

use super::{captures, pages};

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for (path, text) in pages() {
        for link in captures(r"\]\(([^):]+)\)", &text) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => path.clone(),
                file => path.with_file_name(file),
            };
            if !target.exists() || !(anchor.is_empty() || has_heading(&target, anchor)) {
                broken.push(format!("{link} in {}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

/// A heading's anchor is its words in lower case, joined by hyphens.
fn has_heading(page: &Path, anchor: &str) -> bool {
    let text = fs::read_to_string(page).unwrap().to_lowercase();
    captures(r"(?m)^#+ (.+)", &text).iter().any(|heading| {
        let is_punctuation = |it: char| !it.is_alphanumeric() && !" -_".contains(it);
        heading.replace(is_punctuation, "").replace(' ', "-") == anchor
    })
}

#[test]
fn every_test_that_a_guarantee_cites_exists() {
    let sources = Vec::from_iter(contents(&project("crates")).into_values()).concat();
    let sources = String::from_utf8_lossy(&sources);
    let functions = HashSet::<&str>::from_iter(captures(r"\bfn (\w+)[(<]", &sources));
    let page = fs::read_to_string(project("docs/guarantees.md")).unwrap();
    let cited = captures(r"`([a-z]+_\w+)`", &page);
    assert!(cited.len() > 20);
    let missing = Vec::from_iter(cited.iter().filter(|test| !functions.contains(*test)));
    assert!(missing.is_empty(), "no such tests: {missing:#?}");
}

#[test]
fn every_command_has_examples_and_every_flag_is_in_the_manual() {
    let arena = Arena::new();
    let manual = pages()
        .into_iter()
        .filter(|(path, _)| path.starts_with(project("docs")));
    let manual = String::from_iter(manual.map(|(_, text)| text + "\n")) + "--help";
    let documented = flags_in(&manual);
    let mut missing = Vec::new();
    let overview = arena.expect(0, "--help").stdout;
    let commands = captures(r"(?m)^  ([a-z]+)  +[A-Z]", &overview);
    assert!(commands.len() > 10);
    for command in commands.into_iter().filter(|command| *command != "help") {
        let help = arena.expect(0, &format!("{command} --help")).stdout;
        assert!(help.contains("Example"), "{command}");
        let flags = captures(r"(?m)^ +(?:-\w, )?(--[\w-]+)", &help).into_iter();
        let undocumented = flags.filter(|flag| !documented.contains(flag));
        missing.extend(undocumented.map(|flag| format!("{command} {flag}")));
    }
    assert!(missing.is_empty(), "not in the manual: {missing:#?}");
}

/// Whole flags, so that `--health-retries` does not count for `--health`.
fn flags_in(text: &str) -> HashSet<&str> {
    HashSet::from_iter(captures(r"(?:^|[^\w-])(--\w[\w-]*)", text))
}
