//! Runs many seeds on all cores, or replays one.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;

use clap::Parser;
use tenure_sim::{Counts, Promise, Shortcut, simulate_taking};

const PROGRESS_EVERY: u64 = 20_000;

#[derive(Parser)]
#[command(about)]
struct Arguments {
    /// How many seeds to run
    #[arg(long, default_value_t = 1_000_000)]
    seeds: u64,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// Print every step of this one seed
    #[arg(long, value_name = "SEED")]
    replay: Option<u64>,
    /// Leave a step of the protocol out, to see a promise break
    #[arg(long)]
    shortcut: Option<Shortcut>,
    /// Stop as soon as a seed has broken this promise
    #[arg(long, value_name = "PROMISE", ignore_case = true)]
    until: Option<Promise>,
}

#[derive(Default)]
struct Tally {
    seeds: u64,
    counts: Counts,
    /// For each promise, the seeds that broke it in each way.
    broken: BTreeMap<Promise, BTreeMap<String, Vec<u64>>>,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    if let Some(seed) = arguments.replay {
        let outcome = simulate_taking(arguments.shortcut, seed, true);
        println!("{}", outcome.trace.join("\n"));
        return u8::from(outcome.violation.is_some()).into();
    }

    let seeds = Mutex::new(arguments.from..arguments.from.saturating_add(arguments.seeds));
    let tally = Mutex::new(Tally::default());
    let is_found = |promise| tally.lock().unwrap().broken.contains_key(&promise);
    let next_seed = || {
        let seed = seeds.lock().unwrap().next();
        seed.filter(|_| !arguments.until.is_some_and(is_found))
    };
    let work =
        || std::iter::from_fn(next_seed).for_each(|seed| run(arguments.shortcut, seed, &tally));
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });

    let Tally {
        seeds,
        counts,
        broken,
    } = tally.into_inner().unwrap();
    println!("{seeds:>12} seeds");
    for (name, count) in counts {
        println!("{count:>12} {name}");
    }
    for (promise, ways) in &broken {
        for (what, seeds) in ways {
            let (count, seed) = (seeds.len(), seeds.iter().min().unwrap());
            println!("BROKEN {promise:?} in {count} seeds, as in --replay {seed}: {what}");
            println!("  among them {:?}", &seeds[..count.min(10)]);
        }
    }
    u8::from(!broken.is_empty()).into()
}

fn run(shortcut: Option<Shortcut>, seed: u64, tally: &Mutex<Tally>) {
    let outcome = simulate_taking(shortcut, seed, false);
    let mut tally = tally.lock().unwrap();
    for (name, count) in outcome.counts {
        *tally.counts.entry(name).or_default() += count;
    }
    if let Some(violation) = outcome.violation {
        let ways = tally.broken.entry(violation.promise).or_default();
        ways.entry(violation.what).or_default().push(seed);
    }
    tally.seeds += 1;
    if tally.seeds.is_multiple_of(PROGRESS_EVERY) {
        let broken = Vec::from_iter(tally.broken.keys());
        eprintln!("after {} seeds, broken: {broken:?}", tally.seeds);
    }
}
