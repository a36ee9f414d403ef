//! Images and containers that are removed when they are dropped.

use std::process::Command;

use tenure_system_tests::build::static_binary;
use tenure_system_tests::need_program;
use tenure_testkit::{Arena, expect};

#[track_caller]
pub fn docker(arguments: &[&str]) -> String {
    expect(0, Command::new("docker").args(arguments))
        .stdout
        .trim()
        .into()
}

/// Has `tenure` and BusyBox.
pub struct Image(pub String);

impl Image {
    pub fn build(arena: &Arena) -> Self {
        need_program("docker");
        need_program("busybox");
        let tag = format!("tenure-test-{}", fastrand::u64(..));
        let build = format!(
            r#"mkdir -p image/bin; cd image; cp "$0" /bin/busybox bin
            for name in sh sleep hostname; do ln -s busybox bin/$name; done
            printf 'FROM scratch\nLABEL test={tag}\nCOPY bin /bin\n' > Dockerfile
            docker build -q -t {tag} ."#
        );
        expect(0, arena.shell(&build).arg(static_binary()));
        Self(tag)
    }

    /// Starts `tenure` with these words, and the arena's store at `/data`.
    pub fn start(&self, arena: &Arena, words: &str) -> Container {
        let run = format!(
            r#"docker run -d --network none -v "$ARENA/store:/data" -e TENURE_STORE=/data {} tenure {words}"#,
            self.0
        );
        Container(arena.expect_of(0, &run).stdout.trim().into())
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        let _ = Command::new("docker").args(["rmi", "-f", &self.0]).output();
    }
}

pub struct Container(pub String);

impl Container {
    #[track_caller]
    pub fn order(&self, verb: &str) -> String {
        docker(&[verb, &self.0])
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        let _ = Command::new("docker").args(["rm", "-f", &self.0]).output();
    }
}
