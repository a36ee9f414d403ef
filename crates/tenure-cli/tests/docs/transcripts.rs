use regex_lite::Regex;
use tenure_testkit::Arena;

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

#[test]
fn every_transcript_is_what_happens() {
    let pages = pages();
    let transcripts = pages
        .iter()
        .flat_map(|(_, text)| captures(r"(?s)```console\n(.*?)```", text));
    let transcripts = Vec::from_iter(transcripts);
    assert!(transcripts.len() > 3);
    for transcript in transcripts {
        let mut script =
            r#"PATH="$(dirname "$TENURE"):$PATH"; exec 2>&1; trap 'kill $jobs 2> /dev/null' EXIT"#
                .to_owned();
        let mut expected = String::new();
        for line in transcript.lines() {
            match line.strip_prefix("$ ") {
                Some(job) if job.ends_with('&') => {
                    // As if on another terminal.
                    let job = job.replace('&', "2> /dev/null &");
                    let role = job.split(' ').nth(2).unwrap();
                    script += &format!(
                        "\n{job} jobs=\"$jobs $!\"; until tenure status {role} > /dev/null; do sleep 0.02; done"
                    );
                }
                Some(command) => script += &format!("\n{command}"),
                None => expected += &format!("{line}\n"),
            }
        }
        let printed = Arena::new().shell(&script).output().unwrap().stdout;
        let printed = String::from_utf8(printed).unwrap();
        assert_eq!(generalized(&printed), generalized(&expected), "{printed}");
    }
}
