//! Two clients of one NFS or SMB server.

use tenure_system_tests::guest::file_server::Scenario;

crate::on_each_protocol!(
    a_frozen_holder_is_replaced_and_then_cannot_write,
    a_frozen_reader_makes_no_claim_displace_a_live_holder,
    nor_does_one_that_is_frozen_before_its_direct_open,
    contenders_take_turns_beside_a_reader_and_leave_nothing_behind,
    an_open_record_delays_no_takeover,
    a_holder_outlasts_a_server_that_forgets_it_and_then_stops_on_request,
    a_write_replaces_an_open_file_and_one_that_fails_leaves_it,
    doctor_finds_it_fit,
);

/// Starts a job that holds the role on `store`, writes its name to `state`, and then logs it.
fn start_worker(share: &mut Scenario, job: &str, store: &str, options: &str) {
    let work = format!(
        "export -p | grep TENURE_ > {job}.env; echo {job} | tenure write $TENURE_STORE/state || exit
        while echo {job} >> log; do sleep 0.3; done"
    );
    share.start(
        job,
        &format!("exec tenure run job --store {store} {options} -c '{work}'"),
    );
}

fn a_frozen_holder_is_replaced_and_then_cannot_write(share: &mut Scenario) {
    start_worker(share, "first", "$A", "--ttl 8s --owner first");
    share.eventually("grep -q first log");
    let refusal = share.expect(75, "tenure run job --store $B -- true");
    assert!(refusal.contains("held by first"), "{refusal}");

    start_worker(share, "second", "$B", "--ttl 2m --wait");
    share.set_frozen("first", true);
    share.eventually("grep -q second log");
    // If it was frozen in a read, its SMB client refuses to open the new record.
    let late = ". ./first.env; echo late | tenure write $A/state 2> late; code=$?; cat late";
    let is_refused = "[ $code = 74 ] && grep -q 'cannot read /mnt/smb.*Invalid argument' late";
    share.expect(0, &format!("{late}; [ $code = 76 ] || {{ {is_refused}; }}"));
    assert_eq!(share.expect(0, "uniq log"), "first\nsecond");
    share.set_frozen("first", false);
    share.await_exit("first", 76);
    share.expect(0, ". ./second.env; tenure check");
    assert_eq!(share.expect(0, "cat $DISK/state"), "second");
}

fn a_frozen_reader_makes_no_claim_displace_a_live_holder(share: &mut Scenario) {
    claim_beside_a_frozen_reader(share, "direct,nofollow,noctty,nonblock");
}

fn nor_does_one_that_is_frozen_before_its_direct_open(share: &mut Scenario) {
    claim_beside_a_frozen_reader(share, "nofollow,noctty,nonblock");
}

/// The reader opens the record with the `flags` of one of tenure's opens, and then blocks.
fn claim_beside_a_frozen_reader(share: &mut Scenario, flags: &str) {
    share.expect(0, "tenure run job --store $B -- true; mkfifo unread");
    let input = format!("if=$A/.authority-lease-job iflag={flags}");
    let reader = format!("echo $$ > pid; exec /usr/bin/dd {input} of=unread");
    share.start("reader", &reader);
    share.eventually("readlink /proc/$(cat pid)/fd/0 | grep -q authority");
    start_worker(share, "second", "$B", "--ttl 2m");
    share.eventually("grep -q second log");

    share.expect(0, "! tenure run job --store $A -- true");
    share.expect(0, ". ./second.env; tenure check");
}

fn contenders_take_turns_beside_a_reader_and_leave_nothing_behind(share: &mut Scenario) {
    let turn = "echo $TENURE_EPOCH >> log; sleep 0.1; echo $TENURE_EPOCH >> log";
    let jobs = [("a1", "$A"), ("a2", "$A"), ("b1", "$B"), ("b2", "$B")];
    share.start(
        "reader",
        "until [ -e done ]; do tenure status --store $A || exit; sleep 1; done",
    );
    for (job, store) in jobs {
        let run = format!("tenure run job --store {store} --wait -c '{turn}'");
        share.start(job, &format!("for _ in 1 2; do {run} || exit; done"));
    }
    jobs.iter().for_each(|(job, _)| share.await_exit(job, 0));
    share.expect(0, "touch done");
    share.await_exit("reader", 0);
    share.expect(1, "grep -i unjudgeable reader.said");

    let log = share.expect(0, "cat log");
    let epochs = Vec::from_iter(log.lines().map(|it| it.parse::<u64>().unwrap()));
    let turns = Vec::from_iter(epochs.chunk_by(PartialEq::eq).map(<[u64]>::len));
    assert!(epochs.is_sorted() && turns == [2; 8], "{log}");
    // On a slow guest a release can run out of time, and then the next tenure sweeps.
    share.eventually(
        "tenure run job --store $A --wait -- true && sleep 2 &&
        ! ls -A $DISK | grep -E 'guard|staging|epochs|evicted|nfs'",
    );
}

fn an_open_record_delays_no_takeover(share: &mut Scenario) {
    share.expect(0, "tenure run job --store $A -- true");
    share.start(
        "reader",
        "exec sleep 1d < $A/.authority-lease-job 3> opened",
    );
    share.eventually("test -e opened");
    // The other client has the name cached, for a file that the reader keeps in existence.
    share.expect(0, "tenure status job --store $B; true");
    share.expect(
        75,
        "tenure run job --store $A -- env -i /tenure run job --store $B -- true",
    );
    share.expect(0, "tenure run job --store $B -- true");
}

fn a_holder_outlasts_a_server_that_forgets_it_and_then_stops_on_request(share: &mut Scenario) {
    start_worker(share, "first", "$A", "--ttl 10m --pulse 500ms");
    share.eventually("grep -q first log");
    start_worker(share, "second", "$B", "--ttl 10m --wait --owner second");
    share.eventually("grep -qs second $DISK/.*.queue/*");
    share.restart_server();
    share.expect(0, "cp $DISK/.authority-lease-job before");
    share.eventually("! cmp -s $DISK/.authority-lease-job before");
    share.eventually(". ./first.env; tenure check");
    assert_eq!(share.expect(0, "uniq log"), "first");

    share.expect(0, "tenure stop job --store $B");
    share.eventually("grep -q second log");
    assert_eq!(share.expect(0, "uniq log"), "first\nsecond");
}

fn doctor_finds_it_fit(share: &mut Scenario) {
    let report = share.expect(0, "tenure doctor --store $A && tenure doctor --store $B");
    for expected in ["a TTL after a crash", "all hold", "saw this store as"] {
        assert!(report.contains(expected), "{report}");
    }
    assert_eq!(share.expect(0, "ls -A $DISK"), ".tenure-doctor");
}

fn a_write_replaces_an_open_file_and_one_that_fails_leaves_it(share: &mut Scenario) {
    let write = "tenure run job --store $A -- tenure write $A/state --";
    share.expect(0, &format!("{write} echo old"));
    share.start("reader", "exec sleep 1d < $A/state 3> opened");
    share.eventually("test -e opened");
    share.expect(1, &format!("{write} false"));
    assert_eq!(share.expect(0, "cat $DISK/state"), "old");
    share.expect(0, &format!("{write} echo new"));
    share.expect(0, "tenure run job --store $B -- true");
    share.end_jobs();
    assert_eq!(share.expect(0, "cat $DISK/state"), "new");
}
