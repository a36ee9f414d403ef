//! Reads any bytes as a record, writes that back, judges it and claims over it. `fuzz/run` runs this.
#![no_main]

use std::fs;

use tenure::internals::{Clock, Policy, Reading, Record, Verdict, Watch, judge};
use tenure::{Error, internals};
use tenure_testkit::{Stage, role};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let stage = Stage::default();
    fs::write(stage.record_path(), bytes).unwrap();
    let store = stage.contender().store;
    store.status(&role()).unwrap();
    let reading = internals::handle(&store, &role()).read().unwrap();

    // A claim that must watch the record first could take as long as any TTL that it names.
    if !needs_watching(&reading, &stage) {
        claim_over(&stage, reading.record());
    }
    if let Ok(record) = Record::decode(bytes) {
        let released = Record {
            released: true,
            ..record.clone()
        };
        assert_survives_writing(&record);
        fs::write(stage.record_path(), released.encode()).unwrap();
        claim_over(&stage, Some(&released));
    }
});

fn needs_watching(reading: &Reading, stage: &Stage) -> bool {
    let (watch, now) = (Watch::default(), stage.clock.wall());
    let verdict = judge(reading, &watch, Policy::default(), None, now);
    matches!(verdict, Verdict::Watch(..))
}

/// Writing rounds times to the millisecond, so the bytes are compared from the second round on.
fn assert_survives_writing(record: &Record) {
    let written = record.encode();
    if written.len() <= internals::MAX_RECORD_BYTES {
        let read = Record::decode(&written).unwrap();
        assert_eq!((&read.token, read.epoch), (&record.token, record.epoch));
        assert_eq!(read.encode(), written);
    }
}

fn claim_over(stage: &Stage, previous: Option<&Record>) {
    match stage.claim().acquire() {
        Ok(lease) => assert!(lease.epoch() > previous.expect("damage was replaced").epoch),
        Err(error @ (Error::Held(_) | Error::Unjudgeable { .. })) => {
            let is_control = |it: char| it.is_control() && it != '\n';
            assert!(!error.to_string().contains(is_control), "{error:?}");
        }
        Err(other) => panic!("{other}"),
    }
}
