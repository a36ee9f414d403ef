//! A second kernel under QEMU, without a network card, that runs shell scripts for a test.

pub mod file_server;
mod kernel;

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{fs, thread};

use tenure_testkit::{binary, expect};

use crate::need_program;

/// Emulation is slow, and slower beside other tests.
const PATIENCE: Duration = Duration::from_secs(180);

const PACK: &str = r#"set -e; PATH=$PATH:/usr/sbin
    cd root; chmod +x init; cp /bin/busybox .; strip -o tenure "$1"
    modprobe --all --dirname "$0" --set-version "$(ls "$0/lib/modules")" --show-depends \
        virtio_pci 9pnet_virtio 9p | awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
        while read -r module; do cp "$module" .; basename "$module"; done > modules
    find . | cpio --quiet -o -H newc -R 0:0 > ../initrd"#;

/// When the test's end closes the pipe, however that comes, QEMU is ended and its files are removed.
/// With `norandmaps`, QEMU need not translate a program anew each time that it is started.
const BOOT: &str = r#"lend() { echo "local,path=$2,mount_tag=$1,security_model=none,multidevs=remap,readonly=on"; }
    exec 3>&1 4<&0 > /dev/null
    { exec 3>&-; cat <&4; kill "$(cat qemu.pid)"; } |
        timeout 1500 qemu-system-x86_64 -m 1024 -nodefaults -nic none -display none -no-reboot \
            -pidfile qemu.pid -serial file:console -serial stdio \
            -kernel "$0"/boot/vmlinuz-* -initrd initrd \
            -append 'console=ttyS0 quiet panic=-1 mitigations=off norandmaps' \
            -virtfs "$(lend usr /usr)" -virtfs "$(lend kernel "$0")" "$@" >&3 &
    exec 3>&-; wait; rm -r "$PWD""#;

/// Waits for a turn at emulating, which takes a whole core.
pub fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// A running guest. Its scripts have BusyBox, the host's `/usr`, and the `tenure` that was built.
pub struct Guest {
    qemu: Child,
    answers: BufReader<ChildStdout>,
    directory: PathBuf,
    /// Shell lines that come before every script.
    pub prelude: String,
}

impl Guest {
    /// Boots one, with further options for QEMU.
    pub fn boot(options: &[&str]) -> Self {
        for program in ["qemu-system-x86_64", "busybox", "cpio", "strip"] {
            need_program(program);
        }
        let directory = tempfile::tempdir().unwrap().keep();
        fs::create_dir(directory.join("root")).unwrap();
        fs::write(directory.join("root/init"), include_str!("init.sh")).unwrap();
        let shell = |script: &str| {
            let mut shell = Command::new("bash");
            shell.args(["-c", script]).arg(kernel::unpacked());
            shell.current_dir(&directory);
            shell
        };
        expect(0, shell(PACK).arg(binary()));
        let mut boot = shell(BOOT);
        boot.args(options)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut qemu = boot.spawn().unwrap();
        let mut guest = Self {
            answers: BufReader::new(qemu.stdout.take().unwrap()),
            qemu,
            directory,
            prelude: String::new(),
        };
        guest.answer();
        guest
    }

    /// Runs a script to its end, and gives its exit code and all that it printed.
    #[track_caller]
    pub fn run(&mut self, script: &str) -> (i32, String) {
        let mut input = self.qemu.stdin.as_ref().unwrap();
        writeln!(input, "{}\n{script}\n@run", self.prelude).unwrap();
        self.answer()
    }

    /// Runs a script, asserts its exit code, and gives what it printed.
    #[track_caller]
    pub fn expect(&mut self, code: i32, script: &str) -> String {
        let (found, said) = self.run(script);
        assert_eq!(found, code, "{script}: {said}");
        said
    }

    /// Repeats a script until it succeeds.
    #[track_caller]
    pub fn eventually(&mut self, script: &str) {
        let began = Instant::now();
        while self.run(script).0 != 0 {
            if began.elapsed() > PATIENCE {
                panic!("waited in vain for {script}: {}", self.run("tail *.said").1);
            }
            thread::sleep(Duration::from_millis(300));
        }
    }

    /// Starts a script as a job, in a cgroup of that name. It prints to `JOB.said`.
    #[track_caller]
    pub fn start(&mut self, job: &str, script: &str) {
        let start = format!(
            "cat > {job}.sh << '@end'\n{script}\n@end
            mkdir -p /sys/fs/cgroup/jobs/{job}
            (sh -c 'echo 0 > /sys/fs/cgroup/jobs/{job}/cgroup.procs; exec sh {job}.sh'
                echo $? > {job}.code) > {job}.said 2>&1 &"
        );
        self.expect(0, &start);
    }

    /// Waits for a job's end, and asserts its exit code.
    #[track_caller]
    pub fn await_exit(&mut self, job: &str, code: i32) {
        self.eventually(&format!("test -s {job}.code"));
        self.expect(code, &format!("cat {job}.said; exit $(cat {job}.code)"));
    }

    /// Stops all of a job's processes at once, or lets them go on.
    #[track_caller]
    pub fn set_frozen(&mut self, job: &str, is_frozen: bool) {
        let value = u8::from(is_frozen);
        self.expect(
            0,
            &format!("echo {value} > /sys/fs/cgroup/jobs/{job}/cgroup.freeze"),
        );
    }

    /// Kills every job, and frees their names.
    #[track_caller]
    pub fn end_jobs(&mut self) {
        self.eventually(
            "cd /sys/fs/cgroup/jobs || exit 0
            echo 1 > cgroup.kill; rmdir ./*/; cd ..; rmdir jobs",
        );
    }

    #[track_caller]
    fn answer(&mut self) -> (i32, String) {
        let mut said = String::new();
        for line in (&mut self.answers).lines().map(Result::unwrap) {
            if let Some(code) = line.trim().strip_prefix("@exit ") {
                return (code.parse().unwrap(), said.trim().into());
            }
            said += &(line + "\n");
        }
        let console = fs::read_to_string(self.directory.join("console"));
        panic!("the guest ended: {said}{}", console.unwrap_or_default());
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        // This closes the pipe first.
        let _ = self.qemu.wait();
    }
}
