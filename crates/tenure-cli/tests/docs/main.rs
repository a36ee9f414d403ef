//! The docs say what is so: their transcripts are run, and their links, tests and flags exist.

mod references;
mod transcripts;

use std::fs;
use std::path::PathBuf;

use tenure_testkit::project;

/// Each page's path and text.
fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(project("docs")).unwrap();
    let paths = docs
        .map(|it| it.unwrap().path())
        .chain(["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(project));
    paths
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

/// The first group of each match.
fn captures<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
    let pattern = regex_lite::Regex::new(pattern).unwrap();
    let groups = pattern.captures_iter(text);
    groups
        .map(|groups| groups.get(1).unwrap().as_str())
        .collect()
}
