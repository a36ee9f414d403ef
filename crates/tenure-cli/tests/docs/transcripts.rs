use std::process::{Command, Stdio};

use regex_lite::Regex;
use tenure_testkit::{Arena, Run, eventually};

use super::{captures, pages};

/// Takes out what differs from run to run: names, paths, times and numbers that are no exit codes.
fn generalized(text: &str) -> String {
    let rules = [
        (r"\S+@\S+", "WHO"),
        (r"/[\w./-]*/(store|data|tenure)\b", "STORE"),
        (r"\d[\d:.T-]+Z", "TIME"),
        (r"(\d+(ms|s|m) ?)+", "SPAN "),
        (r"pid \d+", "pid N"),
        (r" +", " "),
    ];
    rules.iter().fold(text.to_owned(), |text, (from, to)| {
        Regex::new(from).unwrap().replace_all(&text, *to).into()
    })
}

fn typed(arena: &Arena, line: &str) -> Command {
    arena.shell(&format!(r#"PATH="${{TENURE%/*}}:$PATH"; {line}"#))
}

/// What a line shows on a terminal.
fn shown(arena: &Arena, line: &str) -> String {
    let output = typed(arena, &format!("exec 2>&1; {line}")).output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

/// Starts a job as if on another terminal, and waits until it is a holder or a standby.
fn start(arena: &Arena, job: &str) -> Run {
    let run = Run::spawn(typed(arena, &format!("exec {job}")).stdout(Stdio::null()));
    let listed = format!("(pid {},", run.pid());
    eventually(&format!("`status` lists `{job}`"), || {
        shown(arena, "tenure status").contains(&listed)
    });
    run
}

fn replay(transcript: &str) {
    let (arena, mut jobs) = (Arena::new(), Vec::new());
    for step in format!("\n{transcript}").split("\n$ ").skip(1) {
        let (line, output) = step.split_once('\n').unwrap_or((step, ""));
        let expected = generalized(output.trim_end());
        let actual = || generalized(shown(&arena, line).trim_end());
        match line.strip_suffix('&') {
            Some(job) => jobs.push(start(&arena, job)),
            // A reader is slower than a handover, and looking again changes nothing.
            None if line.starts_with("tenure status") => {
                let awaited = format!("`{line}` shows\n{expected}\nand no longer\n{}", actual());
                eventually(&awaited, || actual() == expected);
            }
            None => assert_eq!(actual(), expected, "after `{line}` in\n{transcript}"),
        }
    }
}

#[test]
fn every_transcript_is_what_happens() {
    let pages = pages();
    let transcripts = pages
        .iter()
        .flat_map(|(_, text)| captures(r"(?s)```console\n(.*?)```", text));
    let transcripts = Vec::from_iter(transcripts);
    assert!(transcripts.len() > 10);
    transcripts.into_iter().for_each(replay);
}
