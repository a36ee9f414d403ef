//! Debian's kernel under QEMU, with the store shared over 9p. Locks and caches do not cross to it.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Stdio};

use rustix::process::{Signal, kill_process_group};
use tenure_system_tests::build::static_binary;
use tenure_system_tests::need_program;
use tenure_testkit::{Arena, Run, eventually};

const TTL: &str = "--ttl 5s";

const INIT: &str = r#"#!/busybox sh
/busybox mkdir -p /bin /proc /dev /store; /busybox --install -s /bin
mount -t proc none /proc; mount -t devtmpfs none /dev
for module in $(cat /modules); do insmod "/$module"; done
mount -t 9p -o "trans=virtio,version=9p2000.L,cache=$cache" store /store
export TENURE_STORE=/store PATH=/:/bin
stty -echo
echo DONE 0
while read -r line; do eval "$line"; echo "DONE $?"; done
"#;

const MAKE_IMAGE: &str = r#"set -e
    kernel=$(ls /boot/vmlinuz-* | tail -n 1); cp "$kernel" kernel
    mkdir root; cp "$0" /bin/busybox init root; cd root; chmod +x init
    modprobe -a -S "${kernel#/boot/vmlinuz-}" --show-depends virtio_pci 9pnet_virtio 9p |
        awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
        while read -r module; do cp "$module" .; basename "$module"; done > modules
    find . | cpio -o -H newc > ../initrd"#;

struct Guest {
    qemu: Run,
    console: BufReader<ChildStdout>,
}

impl Guest {
    fn boot(arena: &Arena, cache: &str) -> Self {
        ["qemu-system-x86_64", "busybox", "cpio"]
            .into_iter()
            .for_each(need_program);
        std::fs::write(arena.path("init"), INIT).unwrap();
        tenure_testkit::expect(0, arena.shell(MAKE_IMAGE).arg(static_binary()));
        let mut qemu = arena.shell(&format!(
            "exec timeout 600 qemu-system-x86_64 -m 512 -nic none -display none -monitor none \
             -serial stdio -no-reboot -kernel kernel -initrd initrd \
             -append 'console=ttyS0 quiet panic=-1 cache={cache}' \
             -virtfs local,path=store,mount_tag=store,security_model=none"
        ));
        let mut qemu = Run::spawn(qemu.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let console = BufReader::new(qemu.child.stdout.take().unwrap());
        let mut guest = Self { qemu, console };
        guest.await_exit_code(0, "boot");
        guest
    }

    #[track_caller]
    fn expect(&mut self, code: i32, line: &str) -> String {
        writeln!(self.qemu.child.stdin.as_ref().unwrap(), "{line}").unwrap();
        self.await_exit_code(code, line)
    }

    #[track_caller]
    fn await_exit_code(&mut self, code: i32, what: &str) -> String {
        let mut said = String::new();
        for line in (&mut self.console).lines().map(Result::unwrap) {
            if let Some((_, found)) = line.trim().split_once("DONE ") {
                assert_eq!(found, code.to_string(), "{what}: {said}");
                return said;
            }
            said += &(line + "\n");
        }
        panic!(
            "the guest ended during {what}: {said}{}",
            self.qemu.stderr()
        );
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        // `timeout` passes this on.
        self.qemu.signal(Signal::TERM);
        let _ = self.qemu.child.wait();
    }
}

fn refusal_takeover_and_fencing_in_both_directions(cache: &str) {
    let arena = Arena::new();
    let mut guest = Guest::boot(&arena, cache);
    let state = || std::fs::read_to_string(arena.path("store/state")).unwrap_or_default();

    let script = "export -p | grep TENURE_ > saved; work A";
    let mut host = arena.holder(&format!("{TTL} --owner host"), script);
    let refusal = guest.expect(75, "tenure run job --wait=7s -- true");
    assert!(refusal.contains("held by host"), "{refusal}");

    kill_process_group(host.pid(), Signal::STOP).unwrap();
    let work = "export -p > /saved; echo guest | tenure write /store/state; exec sleep 600";
    guest.expect(
        0,
        &format!("tenure run job {TTL} --wait --owner guest -- sh -c '{work}' & holder=$!"),
    );
    eventually("the guest has written", || state() == "guest\n");
    kill_process_group(host.pid(), Signal::CONT).unwrap();
    host.assert_exit(76);
    arena.expect_of(76, r#". ./saved; echo late | "$TENURE" write store/state"#);
    assert!(
        arena
            .expect(75, "run job --wait=7s -- true")
            .stderr
            .contains("held by guest")
    );

    guest.expect(0, "kill -STOP $holder");
    let write = r#"echo host | "$TENURE" write store/state; work B"#;
    let _successor = arena.start(&format!("{TTL} --wait"), write);
    arena.await_word("B");
    guest.expect(76, "(. /saved; echo late | tenure write /store/state)");
    guest.expect(76, "kill -CONT $holder; wait $holder");
    assert_eq!(state(), "host\n");
    arena.await_work("B");

    guest.expect(0, "tenure stop job && tenure run job -- true");
    assert!(guest.expect(0, "tenure doctor").contains("9p, a share"));
    assert!(
        arena
            .expect(0, "doctor")
            .stdout
            .contains("saw this store as /store")
    );
}

#[test]
fn without_caches() {
    refusal_takeover_and_fencing_in_both_directions("none");
}

#[test]
fn with_a_page_cache() {
    refusal_takeover_and_fencing_in_both_directions("mmap");
}
