//! The shipped script that makes `docker run` the command.

use std::os::unix::process::CommandExt;

use rustix::process::Signal;

use tenure_testkit::{Arena, LONG, Run, eventually, project};

use crate::engine::{Image, docker};

/// Starts a run whose container works under `name`.
fn start(arena: &Arena, image: &Image, options: &str, name: &str) -> Run {
    let work = format!("trap 'exit 7' TERM; while echo {name} >> /arena/log; do sleep 0.02; done");
    let mut run = arena.tenure(&format!(
        r#"run job {options} -- "$0" --network none -v "$ARENA:/arena" {} -- sh -c "$1""#,
        image.0
    ));
    run.process_group(0);
    Run::spawn(run.arg(project("deploy/docker/run-container.sh")).arg(work))
}

fn await_no_container(image: &Image) {
    let filter = format!("label=test={}", image.0);
    eventually("the container is gone", || {
        docker(&["ps", "-aq", "--filter", &filter]).is_empty()
    });
}

#[test]
fn a_killed_wrappers_container_has_ended_before_the_successors_starts() {
    let arena = Arena::new();
    let image = Image::build(&arena);
    let holder = start(&arena, &image, LONG, "A");
    arena.await_word("A");
    let mut standby = start(&arena, &image, &format!("{LONG} --wait --notify"), "B");
    standby.await_standing_by();
    holder.signal(Signal::KILL);
    arena.assert_clean_takeover();

    arena.expect(0, "stop job");
    standby.assert_exit(7);
    assert_eq!(
        standby.stderr(),
        "tenure: stepped down, as `tenure stop` asked\n"
    );
    await_no_container(&image);
}

#[test]
fn the_container_of_a_suspended_tree_ends_itself() {
    let arena = Arena::new();
    let image = Image::build(&arena);
    let holder = start(&arena, &image, LONG, "A");
    arena.await_word("A");
    rustix::process::kill_process_group(holder.pid(), Signal::STOP).unwrap();
    await_no_container(&image);
}
