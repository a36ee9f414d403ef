//! Processes that tenure may not signal, as under `sudo`.

use tenure_testkit::{LONG, Run};

use crate::hidden::open_arena;

/// Root without this capability cannot signal another user.
const POWERLESS: &str = "setpriv --bounding-set -kill --inh-caps -kill";
const OTHERS_WORK: &str =
    "setpriv --reuid=65534 --regid=65534 --clear-groups sh -c '. ./prelude; await done'";

#[test]
fn a_refused_signal_is_reported_at_once_and_never_called_an_ending() {
    for (script, code) in [
        (format!("exec {OTHERS_WORK}"), 0),
        (format!("{OTHERS_WORK}; true"), 124),
    ] {
        let arena = open_arena();
        let options = format!("{LONG} --max-hold 3s --grace 100ms");
        let mut run = Run::spawn(&mut arena.command(POWERLESS, &options, &script));
        run.await_stderr("not allowed to send TERM to sh");
        run.await_stderr("not allowed to send KILL to sh");
        arena.expect(75, "run job -- true");
        arena.touch("done");
        run.assert_exit(code);
        assert!(!run.stderr().contains("was ended"), "{}", run.stderr());
    }
}
