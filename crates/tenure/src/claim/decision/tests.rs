//! The specification of a claim. Each case gives what the store holds, and expects the looks that
//! are asked for and then the decision.

use jiff::Timestamp;

use super::bounds::{Bound, Clearance, clearances};
use super::turn::Delays;
use super::*;
use crate::record::Record;
use crate::record::damage::Damage;
use crate::record::ending::{Mark, Report};
use crate::store::backend::Pace;
use crate::store::interface::Reading;

/// A claimant and its store, which answers each look.
///
/// Each slot is a letter, and the extent is their number. `.` is free, `h` held, `r` held by a `tenure run`,
/// `w` held by one that must be watched, `x` damaged and `o` ours. A digit is held, and a capital released,
/// by the standby that has that place in the queue, where `A` is 1. All these admit as many as there are slots.
/// `p` is held by a plain claim and `s` by a shared one, `v` is a shared one that has vanished, and `n` does
/// not say. `P`, `S` and `N` are those released, and `U` a plain one that was claimed in place and given
/// back. Each standby ahead is the number that it admits.
///
/// The claim admits as many as there are slots, unless it is `plain`, `shared` or `wide`, which is 9.
/// The other words are `waits`, `queued` for one that has a ticket and a listing, `woken`, `raced`, `tried`
/// for a write that may have landed in the last slot, `paused`, `inside` the holder, a key that is
/// `open`, `done`, `used` up or used up but `begun`, and a store that is a `server` or `checks` claims.
/// A check may be `due`, and the claim `cancelled`, `nested` or in a `circle`. Those ahead may have `expired`,
/// or be `nameless`.
struct Claimant {
    terms: Terms,
    memory: Memory,
    line: Line,
    words: Vec<&'static str>,
    slots: &'static str,
    tickets: Vec<Place>,
    /// How long each round takes.
    look: Duration,
    /// Of every record.
    version: u8,
}

const SHARED: u16 = 1000;

fn ticket(number: usize, slots: u16) -> Place {
    Place {
        rank: Place::rank_of(0),
        number: number as u64,
        id: format!("s{number}"),
        slots,
        beat: 0,
    }
}

impl Claimant {
    fn new(slots: &'static str, ahead: &[u16], words: &'static str) -> Self {
        let words = Vec::from_iter(words.split(' '));
        let has = |word| words.contains(&word);
        let mut pace = if has("server") || has("checks") {
            Pace::SERVER
        } else {
            Pace::DIRECTORY
        };
        (pace.checks_claim, pace.removes_ticket) = (has("checks"), !has("keeps"));
        let (count, waits) = (slots.len() as u16, has("waits") || has("queued"));
        let tickets = Vec::from_iter((1..).zip(ahead).map(|(at, slots)| ticket(at, *slots)));
        let bounds = [("plain", 1), ("shared", SHARED), ("wide", 9)];
        let bound = Bound {
            slots: bounds.iter().find(|it| has(it.0)).map_or(count, |it| it.1),
            is_shared: has("shared"),
        };
        let mut line = Line::new("us", waits.then_some(0), bound.slots);
        if has("queued") {
            line.place.number = 99;
            (line.own_names, line.due) = (vec![line.place.name()], Duration::MAX);
            line.others.clone_from(&tickets);
        }
        Self {
            terms: Terms {
                bound,
                is_lock: false,
                is_inside_any: has("nested") || has("circle"),
                has_key: ["open", "done", "used", "begun"].into_iter().any(has),
                reclaims: false,
                ttl: Duration::from_secs(60),
                pulse: Duration::from_secs(3),
                gives_up_at: (!waits).then_some(Duration::ZERO),
                pace,
                delays: Delays::new(pace, count),
            },
            memory: Memory {
                has_waited: has("queued"),
                awaited: has("queued").then(|| Obstacle::Tenure("h".into())),
                races: has("raced").then_some((1, Duration::ZERO)),
                slots_tried: if has("tried") { count } else { 0 },
                next_check: if has("due") {
                    Duration::ZERO
                } else {
                    Duration::MAX
                },
                ..Memory::default()
            },
            line,
            words,
            slots,
            tickets,
            look: Duration::ZERO,
            version: 0,
        }
    }

    fn has(&self, word: &str) -> bool {
        self.words.contains(&word)
    }

    fn judged(&self, slot: usize) -> Judged {
        let letter = self.slots.chars().nth(slot).unwrap_or('.');
        let token = match letter {
            'A'..='Z' => format!("s{}", letter as u8 - b'@'),
            '1'..='9' => format!("s{letter}"),
            _ => letter.into(),
        };
        let mut record = Record::blank(token, Timestamp::UNIX_EPOCH);
        (record.supervised, record.released) = (letter == 'r', letter.is_uppercase());
        record.bound = match letter.to_ascii_lowercase() {
            'p' | 'u' => Some(1),
            's' | 'v' => Some(SHARED),
            'n' => None,
            _ => Some(self.slots.len() as u16),
        };
        record.epoch = 1 + slot as u64;
        if record.released {
            record.report = Report::of(Mark::Released, None);
        }
        if letter == 'U' {
            record.report = Report::unused(None);
            record.ceiling = Some(crate::record::Ceiling {
                epoch: 9,
                is_synced: true,
            });
        }
        let (verdict, content) = match letter {
            'v' => (Verdict::Claim(Reason::Dead), Content::Record(record)),
            '.' => (Verdict::Claim(Reason::Vacant), Content::Absent),
            'A'..='Z' => (Verdict::Claim(Reason::Released), Content::Record(record)),
            'o' => (Verdict::Claim(Reason::OwnToken), Content::Record(record)),
            'w' => (
                Verdict::Watch(Reason::Overdue, Duration::from_secs(2)),
                Content::Record(record),
            ),
            'x' => (
                Verdict::Refuse(Reason::Unjudgeable, None),
                Content::Unjudgeable(Damage::corrupt("".into())),
            ),
            _ => (
                Verdict::Refuse(Reason::Recent, Some(self.terms.ttl)),
                Content::Record(record),
            ),
        };
        Judged {
            slot: slot as u16,
            seen: Reading {
                content,
                version: vec![self.version],
                ..Reading::absent()
            },
            verdict,
            now: Timestamp::UNIX_EPOCH,
        }
    }

    fn look(&mut self, look: Look, seen: &mut Seen) -> &'static str {
        let somebody = || Holder::only("first".into(), None, std::time::UNIX_EPOCH);
        match look {
            Look::NextSlot => {
                let judged = self.judged(seen.slots.len());
                seen.add_slot(judged, &mut self.line);
                return "slot";
            }
            Look::Extent => {
                // A record that does not say has raised none.
                let said = self.slots.trim_end_matches(['n', 'N']).len();
                seen.extent = Some(said.max(1) as u16);
                return "extent";
            }
            Look::DeadTickets => {
                seen.is_swept = true;
                let has_expired = self.has("expired");
                self.line.pass(|_| has_expired);
                return "sweep";
            }
            Look::Circle => {
                let (holder, waits) = (somebody(), Vec::new());
                seen.circle = Some(self.has("circle").then_some(Circle { holder, waits }));
                return "circle";
            }
            Look::Queue => {
                let names = self.tickets.iter().map(Place::name);
                let names = Vec::from_iter(names.chain(self.line.own_names.clone()));
                self.line.note_listing(&names);
                self.memory.wakeups = self.has("woken").into();
                seen.note_listing(&mut self.line);
                return "queue";
            }
            Look::Key { may_write } => {
                seen.key = Some(match (self.has("done"), self.has("open")) {
                    (true, _) => KeyState::Done(String::new(), None),
                    (_, true) => KeyState::Open,
                    _ => KeyState::UsedUp(String::new(), 1),
                });
                return if may_write { "key" } else { "key-unwritten" };
            }
            Look::Pause => {
                let pause = Pause::in_force(b"damaged", Timestamp::UNIX_EPOCH);
                seen.pause = Some(pause.filter(|_| self.has("paused")));
                seen.dismissal = self
                    .has("cancelled")
                    .then(|| Dismissal::Cancelled(somebody()));
                return "pause";
            }
            Look::SlotAgain => seen.is_still_free = Some(!self.has("begun")),
            Look::Ancestors => seen.is_inside_holder = Some(self.has("inside")),
            Look::FirstTicket(_) => seen.first = Some((!self.has("nameless")).then(somebody)),
        }
        match look {
            Look::SlotAgain => "again",
            Look::Ancestors => "ancestors",
            _ => "first",
        }
    }

    /// One round, at this millisecond.
    fn round(&mut self, at: u64) -> String {
        let began = Duration::from_millis(at);
        self.memory.due_back = began;
        let (mut seen, mut looks) = (
            Seen {
                began,
                ..Seen::default()
            },
            Vec::new(),
        );
        let decision = loop {
            let situation = Situation {
                terms: &self.terms,
                memory: &self.memory,
                line: &self.line,
                seen: &seen,
                now: began + self.look,
                wakeups: self.has("woken").into(),
            };
            match situation.decide() {
                Decision::Look(look) => looks.push(self.look(look, &mut seen)),
                decision => break decision,
            }
        };
        let told = describe(&decision);
        if let Decision::Wait(wait) = decision {
            self.memory.vacancy = wait.vacancy;
        }
        format!("{}: {told}", looks.join(" "))
    }
}

fn describe(decision: &Decision) -> String {
    let when = |holds: bool, text: &str| {
        if holds {
            format!(", {text}")
        } else {
            String::new()
        }
    };
    match decision {
        Decision::Take(it) => [
            format!("take {}", it.slot),
            when(
                !it.passed_over.is_empty(),
                &format!("pass over {}", it.passed_over.len()),
            ),
            when(it.checks_pause, "if no pause"),
            when(it.checks_queue, "if first"),
        ]
        .concat(),
        Decision::Wait(it) => [
            format!("wait {}", it.limit.as_millis()),
            when(it.writes_ticket, "write ticket"),
            when(it.moves_up, "move up"),
            it.behind
                .as_ref()
                .map(|it| format!(", behind {}", it.0.number))
                .unwrap_or_default(),
            when(!it.watched.is_empty(), &format!("watch {:?}", it.watched)),
        ]
        .concat(),
        Decision::Refuse(why) => format!("refuse {why:?}"),
        other => format!("{other:?}"),
    }
}

#[track_caller]
fn check(cases: &[(&'static str, &[u16], &'static str, &str)]) {
    let wrong = cases.iter().filter_map(|(slots, ahead, words, expected)| {
        let found = Claimant::new(slots, ahead, words).round(0);
        (found != *expected).then(|| format!("{slots:?} {ahead:?} {words:?} gives {found:?}"))
    });
    let wrong = Vec::from_iter(wrong);
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
#[rustfmt::skip]
fn a_free_role_is_taken_unless_it_is_paused_or_its_key_forbids_that() {
    check(&[
        (".", &[], "",             "slot pause queue: take 0"),
        (".", &[], "paused",       "slot pause: refuse Paused"),
        (".", &[], "paused waits", "slot pause queue: wait 250, write ticket"),
        (".", &[], "open",         "slot key pause queue: take 0"),
        (".", &[], "done paused",  "slot key: refuse Key"),
        (".", &[], "used waits",   "slot key again: refuse Key"),
        (".", &[], "begun",        "slot key again: BeginAgain"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_held_role_is_refused_or_waited_for() {
    check(&[
        ("h",  &[], "",             "slot: refuse Held(0)"),
        ("h",  &[], "done",         "slot key-unwritten: refuse Key"),
        ("h",  &[], "used",         "slot key-unwritten: refuse Held(0)"),
        ("h",  &[], "waits",        "slot queue: wait 3000, write ticket, watch [0]"),
        ("h",  &[], "waits used",   "slot key queue: wait 3000, write ticket, watch [0]"),
        ("w",  &[], "",             "slot: wait 2000, watch [0]"),
        ("hw", &[], "",             "slot extent slot: wait 2000, watch [0, 1]"),
        ("x",  &[], "waits",        "slot: refuse Held(0)"),
        ("xh", &[], "waits",        "slot: refuse Held(0)"),
        ("hx", &[], "waits",        "slot extent slot queue: wait 3000, write ticket, watch [0, 1]"),
        ("r",  &[], "waits inside", "slot ancestors: refuse Held(0)"),
        ("r",  &[], "waits",        "slot ancestors queue: wait 3000, write ticket, watch [0]"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_claim_goes_in_if_all_admit_the_holders_and_those_ahead_and_leaves_them_the_lower_slots() {
    check(&[
        ("h..",  &[],        "",       "slot extent slot slot pause queue: take 1"),
        ("....", &[4, 4, 4], "",       "slot extent slot slot slot pause queue slot slot slot slot: take 3"),
        ("1..",  &[3, 3],    "",       "slot extent slot slot pause queue slot slot: take 2"),
        ("A",    &[1],       "",       "slot pause queue: take 0"),
        ("..",   &[2, 2],    "",       "slot extent slot pause queue slot slot: wait 2"),
        ("..",   &[1],       "",       "slot extent slot pause queue slot slot: wait 2"),
        (".",    &[1, 1],    "waits",  "slot pause queue first: wait 125, write ticket, behind 2"),
        ("ss",   &[],        "shared", "slot extent slot slot pause queue: take 2"),
        ("P",    &[1000; 2], "shared", "slot pause queue slot slot slot: take 2"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_tenure_begins_only_within_every_bound() {
    check(&[
        ("p",    &[], "shared",      "slot: refuse Held(0)"),
        ("p.",   &[], "",            "slot: refuse Held(0)"),
        ("Sss",  &[], "plain",       "slot extent slot: refuse Held(1)"),
        ("Sss",  &[], "plain waits", "slot extent slot slot queue: wait 3000, write ticket, watch [2]"),
        ("hh",   &[], "wide",        "slot extent slot: refuse Held(0)"),
        ("ss",   &[], "",            "slot extent slot: refuse Held(0)"),
        ("Svv",  &[], "plain",       "slot extent slot slot pause queue: take 0"),
        ("Sws",  &[], "plain",       "slot extent slot slot: refuse Held(2)"),
        ("sx",   &[], "shared",      "slot extent slot: refuse Held(1)"),
        ("PSSS", &[], "plain",       "slot pause queue: take 0"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_record_that_does_not_say_keeps_out_plain_and_shared_claims_and_sets_no_bound_for_slots() {
    check(&[
        ("n",   &[], "shared", "slot: refuse Held(0)"),
        ("NNn", &[], "plain",  "slot extent slot slot: refuse Held(2)"),
        ("NNn", &[], "shared", "slot extent slot slot: refuse Held(2)"),
        ("nn",  &[], "wide",   "slot extent slot slot pause queue: take 2"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_waiting_writer_keeps_later_readers_out_until_its_ticket_expires() {
    check(&[
        ("s",  &[1],       "shared",                    "slot extent slot pause queue sweep first: refuse Queued"),
        ("s",  &[1],       "shared expired",            "slot extent slot pause queue sweep slot: take 1"),
        ("s",  &[1000, 1], "shared waits",              "slot extent slot pause queue first: wait 250, write ticket, behind 2"),
        ("ss", &[1],       "shared queued",             "slot extent slot queue first: wait 250, behind 1"),
        ("ss", &[1; 8],    "shared queued",             "slot queue first: wait 250, behind 8"),
        ("ss", &[1],       "shared queued due expired", "slot extent slot queue sweep slot pause: take 2"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_standby_leaves_when_it_is_told_to_or_closes_a_circle() {
    check(&[
        ("h", &[], "queued cancelled",     "slot: wait 3000, watch [0]"),
        ("h", &[], "queued cancelled due", "slot pause: refuse Dismissed"),
        (".", &[], "queued cancelled",     "slot queue pause: refuse Dismissed"),
        ("h", &[], "queued nested due",    "slot pause circle: wait 3000, watch [0]"),
        ("h", &[], "queued circle due",    "slot pause circle: refuse Deadlock"),
    ]);
}

#[test]
#[rustfmt::skip]
fn after_its_write_a_claim_ends_for_good_the_tenures_that_it_cannot_hold_beside() {
    for (slots, words, expected) in [
        ("oSs", "plain",  None),
        ("po",  "shared", None),
        ("oSv", "plain",  Some("evict 1, replace 2")),
        ("oSv", "shared", Some("")),
        ("Po",  "shared", Some("replace 0")),
        (".o",  "shared", Some("replace 0")),
        ("Uo",  "shared", Some("replace 0")),
        ("ovs", "",       Some("")),
    ] {
        let claimant = Claimant::new(slots, &[], words);
        let others = Vec::from_iter(slots.match_indices(|it| it != 'o').map(|it| claimant.judged(it.0)));
        let found = clearances(claimant.terms.bound, &others).map(|all| Vec::from_iter(all.iter().map(|it| match it {
            Clearance::Evict(it) => format!("evict {}", it.slot),
            Clearance::Replace(it) => format!("replace {}", it.slot),
        })).join(", "));
        assert_eq!(found.as_deref(), expected, "{slots} {words}");
    }
}

#[test]
#[rustfmt::skip]
fn a_record_of_our_own_is_ours_to_finish_whatever_the_queue_and_the_pause_say() {
    check(&[
        ("o",   &[1], "paused done", "slot: take 0"),
        ("o",   &[1], "checks",      "slot: take 0"),
        ("..o", &[],  "tried",       "slot slot slot: take 2"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_handover_troubles_only_who_is_next() {
    check(&[
        ("h", &[1, 1],   "queued",              "slot: wait 250, behind 2"),
        ("h", &[1; 64],  "queued",              "slot: wait 1000, behind 64"),
        ("h", &[1, 1],   "queued server",       "slot: wait 1500, behind 2"),
        ("h", &[1; 64],  "queued server",       "slot: wait 3000, behind 64"),
        ("h", &[1, 1],   "queued server woken", "slot queue: wait 1500, behind 2"),
        ("hh", &[2],     "queued",              "slot extent slot: wait 250, behind 1"),
        ("2", &[1, 1],   "queued server woken", "slot: wait 3000, move up, watch [0]"),
        ("1", &[1, 1],   "queued server",       "slot: wait 1500, behind 2"),
        ("1", &[1, 1],   "queued",              "slot queue: wait 250, behind 2"),
        ("9", &[1, 1],   "queued server",       "slot queue: wait 1500, behind 2"),
        ("A", &[1, 1],   "queued server open",  "slot queue: wait 750, behind 2"),
        ("A", &[1; 5],   "queued server",       "slot: wait 750, behind 5"),
        ("A", &[1],      "queued open",         "slot queue key pause: take 0"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_store_that_checks_a_claim_spares_the_first_try_its_reads() {
    check(&[
        (".", &[],  "checks",              "slot: take 0, if no pause, if first"),
        (".", &[],  "checks queued keeps", "slot queue: take 0, if no pause"),
        (".", &[],  "checks queued",       "slot: take 0, if no pause, if first"),
        (".", &[],  "checks queued raced", "slot queue pause: take 0"),
        (".", &[1], "checks paused raced", "slot pause: refuse Paused"),
    ]);
}

#[test]
fn silent_standbys_are_passed_over_after_a_second_and_a_live_one_says_so_first() {
    let mut standby = Claimant::new(".", &[1, 1], "queued");
    assert_eq!(
        [0, 125, 500, 875, 999, 1000].map(|at| standby.round(at)),
        [
            "slot queue: wait 125, behind 2",
            "slot extent pause queue: wait 125, write ticket, behind 2",
            "slot extent pause queue: wait 125, write ticket, behind 2",
            "slot extent pause queue: wait 125, write ticket, behind 2",
            "slot extent pause queue: wait 1, write ticket, behind 2",
            "slot extent pause queue: take 0, pass over 2",
        ]
    );
}

#[test]
fn a_standby_that_answers_keeps_its_turn_but_cannot_wedge_the_role() {
    let rounds = |words, times: &[u64]| {
        let mut claimant = Claimant::new(".", &[1], words);
        let round = |at: &u64| {
            claimant.tickets[0].beat += 1;
            claimant.round(*at).split_once(": ").unwrap().1.to_owned()
        };
        Vec::from_iter(times.iter().map(round))
    };
    assert_eq!(rounds("", &[0, 300]), ["wait 2", "refuse Queued"]);
    let nameless = rounds("nameless", &[0, 300, 1000]);
    assert_eq!(nameless, ["wait 2", "wait 125", "refuse Queued"]);
    let waiting = rounds("queued", &Vec::from_iter((0..=3000).step_by(250)));
    assert_eq!(waiting[11..], ["wait 125, behind 1", "take 0"]);
}

#[test]
fn a_caller_that_does_not_wait_gets_its_answer_although_a_nameless_queue_keeps_moving() {
    let mut caller = Claimant::new(".", &[1], "nameless");
    let answers = [0, 500, 1000].map(|at| {
        caller.version += 1;
        caller.round(at).split_once(": ").unwrap().1.to_owned()
    });
    assert_eq!(answers, ["wait 2", "wait 2", "refuse Queued"]);
}

#[test]
fn the_time_that_a_claimant_oversleeps_is_no_silence_of_those_ahead() {
    let mut standby = Claimant::new(".", &[1], "queued");
    let passes = [0, 10_000, 20_000, 30_000].map(|at| standby.round(at).contains("take"));
    assert_eq!(passes, [false, false, false, true]);

    // Frozen during a look, whose readings are then old.
    let mut standby = Claimant::new(".", &[1], "queued");
    (0..900).step_by(125).for_each(|at| _ = standby.round(at));
    standby.look = Duration::from_secs(5);
    assert!(!standby.round(990).contains("take"));
}

#[test]
fn a_store_that_is_always_slow_does_not_keep_silent_standbys_in_the_queue() {
    let mut standby = Claimant::new(".", &[1], "queued");
    standby.look = Duration::from_secs(3);
    standby.round(0);
    assert!(standby.round(6000).ends_with("take 0, pass over 1"));
}

#[test]
fn a_standby_near_the_front_answers_as_soon_as_a_pause_is_over() {
    for (ahead, answers) in [(&[1; 31][..], true), (&[1; 32], false)] {
        let mut standby = Claimant::new(".", ahead, "queued");
        standby.memory.awaited = Some(Obstacle::Pause);
        let writes = [0, 10].map(|at| standby.round(at).contains("write ticket"));
        assert_eq!(writes, [answers, false]);
    }
}

#[test]
fn nobody_is_passed_over_who_waits_for_the_holder_of_a_further_slot() {
    let mut standby = Claimant::new(".s", &[1], "plain queued");
    assert_eq!(
        [0, 125].map(|at| standby.round(at)),
        [
            "slot queue: wait 125, behind 1",
            "slot extent slot queue: wait 250, behind 1"
        ]
    );
}

#[test]
#[rustfmt::skip]
fn a_standby_near_the_front_shows_that_it_lives_while_it_watches_the_silent_holder_of_a_further_slot() {
    check(&[
        ("Sw", &[1],     "plain queued", "slot extent slot queue: wait 250, write ticket, behind 1"),
        ("Sw", &[1; 32], "plain queued", "slot extent slot queue: wait 250, write ticket, behind 32"),
        ("Sw", &[1; 33], "plain queued", "slot extent slot queue: wait 500, behind 33"),
        ("Sh", &[1],     "plain queued", "slot extent slot: wait 250, behind 1"),
    ]);
}

#[test]
fn a_newcomer_that_outranks_others_shows_that_it_lives_while_it_watches_a_silent_holder() {
    let mut newcomer = Claimant::new("w", &[], "queued");
    newcomer.memory.awaited = Some(Obstacle::Tenure("w".into()));
    assert_eq!(newcomer.round(0), "slot: wait 2000, watch [0]");
    let rank = Place::rank_of(-1);
    newcomer.line.others.push(Place {
        rank,
        ..ticket(1, 1)
    });
    assert_eq!(newcomer.round(0), "slot: wait 250, write ticket, watch [0]");

    // The holder admits it, but a writer is ahead.
    let mut newcomer = Claimant::new("w.", &[1], "queued");
    assert!(!newcomer.round(0).contains("write ticket"));
    newcomer.tickets.push(Place {
        rank,
        ..ticket(2, 1)
    });
    assert!(newcomer.round(0).contains("write ticket"));
}

#[test]
fn a_crowd_that_has_lost_one_slot_spreads_over_those_that_it_may_take() {
    let taken = |slots, words| {
        let take = |id: u32| {
            let mut claimant = Claimant::new(slots, &[], words);
            claimant.line.place.id = id.to_string();
            claimant
                .round(0)
                .rsplit(' ')
                .next()
                .unwrap()
                .parse()
                .unwrap()
        };
        Vec::<u16>::from_iter(std::collections::BTreeSet::from_iter((0..99).map(take)))
    };
    assert_eq!(taken("ss", "shared"), [2]);
    assert_eq!(taken("ss", "shared raced"), [2, 3, 4, 5, 6]);
    assert_eq!(taken("hh..", "raced"), [2, 3]);
    assert_eq!(taken(".s", "shared raced"), [0]);
}
