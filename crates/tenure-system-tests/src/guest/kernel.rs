//! Debian's kernel, unpacked into `target/tools` and never installed.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tenure_testkit::{expect, project};

const FETCH: &str = r#"set -e; PATH=$PATH:/usr/sbin
    package=$(apt-cache depends linux-image-amd64 | awk '/Depends:/ { print $2; exit }')
    mkdir -p "$(dirname "$0")"; work=$(mktemp -d "$0.XXXXXX"); cd "$work"
    apt-get download -qq "$package"
    dpkg-deb --extract ./*.deb unpacked
    depmod --basedir unpacked "${package#linux-image-}"
    mv -T unpacked "$0"; rm -r "$work""#;

/// The directory that has `boot` and `lib/modules`. The first use downloads it.
pub(super) fn unpacked() -> &'static Path {
    static KERNEL: LazyLock<PathBuf> = LazyLock::new(|| {
        let path = project("target/tools/guest-kernel");
        if !path.exists() {
            expect(0, Command::new("sh").args(["-c", FETCH]).arg(&path));
        }
        path
    });
    &KERNEL
}
