//! Measures tenure beside its peers, in one run. `run`, beside this crate, builds and starts it.

mod commands;
mod crowd;
mod library;
mod node;
mod postgres;
mod python;
mod report;
mod resting;
mod scale;
mod servers;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
#[command(about)]
struct Arguments {
    /// What to measure [default: all]
    parts: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Commands,
    Crowd,
    Library,
    Python,
    Node,
    Resting,
    Scale,
    Etcd,
    Kubernetes,
    Postgres,
}

fn main() {
    let Arguments { parts } = Arguments::parse();
    let is_wanted = |part: &&Part| parts.is_empty() || parts.contains(part);
    for part in Part::value_variants().iter().filter(is_wanted) {
        match part {
            Part::Commands => commands::measure(),
            Part::Crowd => crowd::measure(),
            Part::Library => library::measure(),
            Part::Python => python::measure(),
            Part::Node => node::measure(),
            Part::Resting => resting::measure(),
            Part::Scale => scale::measure(),
            Part::Etcd => servers::measure_etcd(),
            Part::Kubernetes => servers::measure_kubernetes(),
            Part::Postgres => postgres::measure(),
        }
    }
}
