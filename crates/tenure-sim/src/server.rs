//! A conditional store in memory, behind a network that loses replies, delays writes and goes down.

use std::fmt::Debug;
use std::time::Duration;

use tenure::Error;
use tenure::conditional::{ConditionalStore, Entry, Put, Transactions};
use tenure::internals::{Clock, Wakeup};

use crate::host::Host;
use crate::server_state::{Stored, Write};
use crate::setting::{SERVER_POLL, SLOWEST_CALL, TTL, slot_of_key};
use crate::shortcut::Shortcut;
use crate::world::{self, World};

/// A write on its way has a number of its own, above every task's.
const FIRST_LATE_WRITE: usize = 1 << 20;

/// What the network does to a request.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Answered,
    Dropped,
    ReplyLost,
}

impl World {
    fn fate(&mut self, process: usize) -> Fate {
        let machine = self.processes[process].machine;
        if self.strikes("fault: outage", self.plan.outage) {
            let until = self.now + TTL.mul_f32(2.0 * self.random.f32());
            match self.random.bool() {
                true => self.server.unreachable_until.fill(until),
                false => self.server.unreachable_until[machine] = until,
            }
        }
        let is_cut_off = !self.is_calm && self.now < self.server.unreachable_until[machine];
        if is_cut_off || self.strikes("fault: lost request", self.plan.error) {
            Fate::Dropped
        } else if self.strikes("fault: lost reply", self.plan.false_failure / 4.0) {
            Fate::ReplyLost
        } else {
            Fate::Answered
        }
    }

    fn deliver_late_writes(&mut self) {
        let is_due = |(time, _): &mut (Duration, Write)| self.is_calm || *time <= self.now;
        for (_, write) in Vec::from_iter(self.server.late_writes.extract_if(.., is_due)) {
            let key = write.key.clone();
            match self.apply(write) {
                Some(_) => self.note("late writes that landed", || key),
                None => self.note("late writes refused", || key),
            }
        }
    }

    fn send_late(&mut self, mut write: Write) {
        let number = FIRST_LATE_WRITE + self.unique() as usize;
        if let Some(slot) = slot_of_key(&write.key) {
            self.checker.slots[slot].sent(write.sender, number);
        }
        write.sender = number;
        let delay = match self.random.bool() {
            true => self.any_length(TTL),
            false => TTL.mul_f32(3.0 * self.random.f32()),
        };
        self.server.late_writes.push((self.now + delay, write));
    }

    fn apply(&mut self, write: Write) -> Option<Entry> {
        let present = self.server.entries.get(&write.key);
        if write.is_conditional && present.map(|it| &it.0.version) != write.replaces.as_ref() {
            return None;
        }
        if !self.meets(&write.required) {
            self.note("claims that the server held back", String::new);
            return None;
        }
        let (sender, now) = (write.sender, self.now);
        let known_as = slot_of_key(&write.key).and_then(|slot| {
            let (known_as, is_claim) =
                self.checker.slots[slot].stored(sender, now, &write.value)?;
            if is_claim {
                self.claimed(sender, slot);
            }
            Some(known_as)
        });
        let entry = Entry::new(write.value, self.unique().to_string());
        self.store(write.key, (entry.clone(), known_as), write.is_pulse);
        if let Some(ticket) = &write.required.first_ticket {
            self.remove_ticket(ticket);
        }
        Some(entry)
    }

    pub fn store(&mut self, key: String, stored: Stored, is_pulse: bool) {
        if !is_pulse {
            self.tell_watches(&key);
        }
        self.server.dates.insert(key.clone(), self.now);
        self.server.entries.insert(key, stored);
    }

    fn tell_watches(&mut self, key: &str) {
        for (_, wakeup) in Vec::from_iter(self.server.watches.extract_if(.., |it| it.0 == key)) {
            if !self.strikes("fault: lost notification", self.plan.error) {
                self.trigger(&wakeup);
            }
        }
    }

    fn write_for(&self, put: &Put<'_>) -> Write {
        let ignores_condition = match slot_of_key(put.key) {
            Some(0) => self.takes(Shortcut::IgnoredCondition),
            Some(_) => self.takes(Shortcut::UnguardedSlots),
            None => put.key.ends_with(".keys") && self.takes(Shortcut::LateSuccess),
        };
        Write {
            sender: self.running,
            key: put.key.into(),
            value: put.value.into(),
            replaces: put.replaces.map(|entry| entry.version.clone()),
            is_conditional: !ignores_condition,
            is_pulse: put.is_pulse,
            required: self.tasks[self.running].required.clone(),
        }
    }
}

impl Host {
    /// One round trip. If the request does not arrive, `if_dropped` happens instead of `effect`.
    fn request<T: Debug>(
        self,
        (what, limit): (impl Debug, Duration),
        effect: impl FnOnce(&mut World) -> T,
        if_dropped: impl FnOnce(&mut World),
    ) -> Result<T, Error> {
        self.before_call(false);
        let answer = self.if_alive(|world| {
            world.deliver_late_writes();
            let fate = world.fate(self.0);
            let answer = (fate != Fate::Dropped).then(|| effect(world));
            if answer.is_none() {
                if_dropped(world);
            }
            world.say(|| format!("{what:?} -> {answer:?}"));
            answer.filter(|_| fate == Fate::Answered)
        });
        if matches!(answer, Some(None)) {
            // A connection is reset at once, or stays silent.
            self.spend(|world| match world.random.u8(..4) {
                0 => Some((limit, true)),
                _ => Some((SLOWEST_CALL, false)),
            });
        }
        self.after_call();
        let unanswered = || Error::unverified("the server did not answer");
        answer.flatten().ok_or_else(unanswered)
    }

    fn put_once(self, put: &Put<'_>, is_blind: bool) -> Result<Option<Entry>, Error> {
        let write = |world: &mut World| {
            let mut write = world.write_for(put);
            write.is_conditional &= !is_blind;
            if put.key.ends_with(".keys") && world.takes(Shortcut::UncountedAttempt) {
                return Some(Entry::new(put.value, ""));
            }
            world
                .apply(write)
                .inspect(|_| world.checker.mutated(world.running))
        };
        let delay = |world: &mut World| {
            if world.strikes("fault: late write", world.plan.late_write) {
                world.send_late(world.write_for(put));
            }
        };
        let answer = self.request(
            (("put", put.key), put.limit),
            |it| write(it).map(Shown),
            delay,
        );
        Ok(answer?.map(|shown| shown.0))
    }
}

/// An entry whose value is traced as text.
struct Shown(Entry);

impl Debug for Shown {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(String::from_utf8_lossy(&self.0.value).trim_end())
    }
}

impl ConditionalStore for Host {
    fn location(&self) -> &str {
        "simulated://"
    }

    fn get(&self, key: &str, limit: Duration) -> Result<Option<Entry>, Error> {
        let get = |world: &mut World| {
            let mut found = world.server.entries.get(key).cloned();
            if key.ends_with(".pause") {
                let is_skipped = world.takes(Shortcut::DismissalReadOnce);
                let last = &mut world.tasks[world.running].last_pause;
                match is_skipped {
                    true => found.clone_from(last),
                    false => last.clone_from(&found),
                }
            }
            if let Some(slot) = slot_of_key(key) {
                let known_as = found.as_ref().and_then(|it| it.1);
                let reader = world.tasks[world.running].listener.unwrap_or(world.running);
                world.checker.slots[slot].read(reader, known_as);
            }
            found.filter(|_| !world.hides(key)).map(|it| Shown(it.0))
        };
        let answer = self.request((("get", key), limit), get, |_| {});
        Ok(answer?.map(|shown| shown.0))
    }

    fn put(&self, put: &Put<'_>) -> Result<Option<Entry>, Error> {
        if put.key.ends_with(".keys") {
            self.freeze_under(Shortcut::LateSuccess);
        }
        let retries = || self.if_alive(|world| world.takes(Shortcut::BlindRetry)) == Some(true);
        match self.put_once(put, false) {
            Err(_) if retries() => self.put_once(put, true),
            answer => answer,
        }
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, Option<Entry>)>, Error> {
        let list = |world: &mut World| {
            let is_listed = |key: &&String| key.starts_with(prefix) && !world.hides(key);
            let keys = world.server.entries.keys().filter(is_listed);
            keys.map(|key| (key.clone(), None)).collect()
        };
        self.request((("list", prefix), TTL), list, |_| {})
    }

    fn age(&self, key: &str, seen: &Entry) -> Result<Option<Duration>, Error> {
        let age = |world: &mut World| {
            if world.takes(Shortcut::TrustedClock) {
                return Some(TTL * 2);
            }
            let is_unchanged = world.server.entries.get(key).map(|it| &it.0) == Some(seen);
            let can_tell = is_unchanged && !world.plan.has_coarse_dates;
            can_tell.then(|| world.now - world.server.dates[key])
        };
        self.request((("age", key), TTL), age, |_| {})
    }

    fn remove(&self, key: &str, seen: &Entry) -> Result<bool, Error> {
        let remove = |world: &mut World| {
            let is_unchanged = world.server.entries.get(key).map(|it| &it.0) == Some(seen);
            if is_unchanged {
                world.server.entries.remove(key);
                world.tell_watches(key);
                if let Some(slot) = slot_of_key(key) {
                    world.checker.slots[slot].removed(world.running, world.now);
                }
            }
            is_unchanged
        };
        self.request((("remove", key), TTL), remove, |_| {})
    }

    /// It tells of each change with the entry as it is by then, and ends when the network fails.
    fn watch(
        &self,
        key: Option<&str>,
        limit: Duration,
        tell: &mut dyn FnMut(Option<&Entry>) -> bool,
    ) {
        let (key, ends_at, changed) = (
            key.unwrap_or_default(),
            self.awake() + limit,
            Wakeup::default(),
        );
        while self.awake() < ends_at {
            self.if_alive(|world| world.server.watches.push((key.into(), changed.clone())));
            match self.get(key, TTL) {
                Ok(entry) if tell(entry.as_ref()) => {}
                Ok(_) => {
                    return world::with(|world| world.note("watches that ended", || key.into()));
                }
                Err(_) => return,
            }
            self.wait(&changed, ends_at.saturating_sub(self.awake()));
        }
    }

    fn transactions(&self) -> Option<&dyn Transactions> {
        world::with(|world| world.plan.has_transactions).then_some(self)
    }

    fn can_watch(&self) -> bool {
        world::with(|world| world.plan.has_watches)
    }

    fn poll_interval(&self) -> Duration {
        SERVER_POLL
    }
}
