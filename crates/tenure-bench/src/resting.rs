//! What a holder and a standby cost while nothing happens.

use std::fs;
use std::process::Child;
use std::thread::sleep;
use std::time::Duration;

use tenure_testkit::{binary, json};

use crate::commands::{Tool, await_running};
use crate::report::scratch;

const WATCHED: Duration = Duration::from_secs(30);

fn of_threads(pid: &str, file: &str) -> Vec<String> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let read = |thread: fs::DirEntry| fs::read_to_string(thread.path().join(file)).unwrap();
    threads.flatten().map(read).collect()
}

/// A run's own processes, without its command.
fn processes(run: &Child) -> Vec<String> {
    let mut all = vec![run.id().to_string()];
    for generation in 0..2 {
        let children = of_threads(&all[generation], "children").concat();
        all.extend(children.split_whitespace().map(str::to_owned));
    }
    all.retain(|pid| of_threads(pid, "comm")[0].starts_with("tenure"));
    all
}

fn first_number(text: &str) -> u64 {
    let mut words = text.split_whitespace();
    words.find_map(|word| word.parse().ok()).unwrap()
}

fn processor_time(run: &Child) -> Duration {
    let threads = processes(run)
        .into_iter()
        .flat_map(|it| of_threads(&it, "schedstat"));
    Duration::from_nanos(threads.map(|line| first_number(&line)).sum())
}

/// All but the pages of files, counting once those that the forks share.
pub fn private_kib(run: &Child) -> u64 {
    let of = |pid: &String| {
        let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap();
        first_number(rollup.split_once("Pss_Anon:").unwrap().1)
    };
    processes(run).iter().map(of).sum()
}

pub fn measure() {
    let directory = scratch();
    let tool = Tool::tenure(directory.path());
    let mut holder = tool.start();
    await_running(&mut holder);
    let mut standby = tool.start();
    sleep(Duration::from_secs(1));
    let before = [&holder, &standby].map(processor_time);
    sleep(WATCHED);
    println!("at rest");
    for (name, run, before) in [
        ("holder", &holder, before[0]),
        ("standby", &standby, before[1]),
    ] {
        let share = 100.0 * (processor_time(run) - before).div_duration_f64(WATCHED);
        println!("  {name}: {share:.4}% of a core, {} KiB", private_kib(run));
    }
    holder.wait().and_then(|_| standby.wait()).unwrap();

    let tenure = binary();
    let store = directory.path();
    let busy = Tool::new(
        "busy",
        0,
        &[
            &tenure,
            &"run",
            &"job",
            &"--pulse=1ms",
            &"--store",
            &store,
            &"--",
        ],
    );
    let mut busy = busy.start();
    await_running(&mut busy);
    let record = || fs::read_to_string(store.join(".authority-lease-job")).unwrap();
    for pulses in [1000, 101_000] {
        while json(&record())["beat"].as_u64().unwrap() < pulses {
            sleep(Duration::from_millis(500));
        }
        println!("  after {pulses} pulses: {} KiB", private_kib(&busy));
    }
    busy.wait().unwrap();
}
