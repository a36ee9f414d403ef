//! The records of one slot, and the writes under their fences.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::Duration;

use tenure::internals::Record;

use super::verdict::{Promise, Verdict};
use crate::disk::{FileId, Inode};
use crate::setting::{ORIGIN, PULSE, TTL};

/// Claims in place have numbers of their own, above every file's.
const FIRST_IN_PLACE: FileId = 1 << 30;

/// What one claim has put at the record's path, or the values that it gave its key.
#[derive(Default)]
struct Published {
    /// How many were published before it.
    number: usize,
    /// What a claim in place has overwritten, until it returns. Till then that may still land, and be replaced.
    beneath: Option<FileId>,
    /// For such a claim, the lowest epoch that a successor after a power cut must exceed.
    kept_epoch: u64,
    token: String,
    epoch: u64,
    bound: u16,
    /// Its claim has returned, and no power cut has come since.
    is_granted: bool,
    /// The number of its latest write, of the last that was held, and of the last that a successor saw.
    written: u64,
    verified: u64,
    judged: Option<u64>,
    claimed_at: Duration,
    /// When its holder was last told that it may act, after a time in which it might not.
    revived_at: Duration,
    ended_at: Option<Duration>,
    was_deleted: bool,
    /// Its record was deleted from a share, and a claimant came that had no means to know of it.
    is_excused: bool,
    was_reported_lost: bool,
    has_released: bool,
    /// Its holder, and until when that believes that it may act.
    acting: Option<(usize, Duration)>,
}

impl Published {
    fn acts(&self, now: Duration) -> bool {
        !self.is_excused && self.acting.is_some_and(|(_, until)| until > now)
    }
}

/// What a task has done since it began a claim.
#[derive(Default)]
struct Claimant {
    began: Duration,
    last_read: Option<(FileId, u64)>,
    /// The last record that it read, other than a placeholder.
    last_tenure: Option<FileId>,
    has_seen_others: bool,
    has_mutated: bool,
}

#[derive(Default)]
pub struct SlotChecker {
    pub last_held_at: Duration,
    /// What the present record says.
    pub bound: u16,
    is_released: bool,
    /// No claimant can have found the present record free before this, nor the one that it replaced.
    free_from: Duration,
    pub was_free_from: Duration,
    /// The process whose death frees the slot at once.
    pub witness: Option<usize>,
    verdict: Verdict,
    is_skewed: bool,
    is_shared: bool,
    tenures: BTreeMap<FileId, Published>,
    current: Option<FileId>,
    /// For a file that was claimed in place, the last such claim.
    in_place: BTreeMap<FileId, FileId>,
    /// The tenure that a deletion ended, until it has a successor.
    deleted: Option<FileId>,
    claimants: BTreeMap<usize, Claimant>,
    /// The task that took the record away, until there is another.
    set_aside_by: Option<usize>,
    highest_epoch: u64,
    /// A power cut may have left a standby's ceiling, so that epochs run ahead of the clocks.
    has_rebooted: bool,
    /// The record was deleted while epochs and clocks disagreed.
    has_lost_order: bool,
    /// A server has no placeholder, so after a pruning a late claim can land with an old epoch.
    may_land_low: bool,
    /// The contents that fenced writes have landed, and how many of them must survive a power cut.
    landed: Vec<Vec<u8>>,
    acknowledged: usize,
    /// A write has moved its destination into the guard, as it does on SMB.
    pub is_data_aside: bool,
}

impl SlotChecker {
    pub fn new(verdict: &Verdict, is_skewed: bool, is_shared: bool) -> Self {
        Self {
            verdict: verdict.clone(),
            is_skewed,
            is_shared,
            ..Self::default()
        }
    }

    fn require(&self, holds: bool, promise: Promise, otherwise: &str) {
        self.verdict.require(holds, promise, otherwise);
    }

    fn decode(&mut self, bytes: &[u8]) -> Option<Record> {
        let fail =
            |damage: tenure::internals::Damage| self.verdict.fail(Promise::Judgeable, damage.why);
        Record::decode(bytes).map_err(fail).ok()
    }

    fn note_content(&mut self, record: &Record, now: Duration) {
        let pulsed = Duration::try_from(record.last_pulse.as_duration()).unwrap_or_default();
        let runs_out = (pulsed + TTL).saturating_sub(ORIGIN);
        (self.bound, self.is_released) = (record.bound.unwrap_or(1), record.released);
        self.free_from = if record.released {
            now
        } else {
            runs_out.max(now)
        };
    }

    fn named(&mut self, token: &str) -> Option<&mut Published> {
        self.tenures
            .values_mut()
            .filter(|it| it.token == token)
            .max_by_key(|it| it.number)
    }

    fn tenure_in(&self, file: FileId) -> FileId {
        *self.in_place.get(&file).unwrap_or(&file)
    }

    /// A tenure, and those beneath it.
    fn down_from(&self, top: Option<FileId>) -> impl Iterator<Item = FileId> {
        std::iter::successors(top, |it| self.tenures.get(it)?.beneath)
    }

    pub fn claiming(&mut self, task: usize, now: Duration) {
        let claimant = Claimant {
            began: now,
            ..Claimant::default()
        };
        self.claimants.insert(task, claimant);
    }

    pub fn read(&mut self, task: usize, seen: Option<(FileId, u64)>) {
        let seen = seen.map(|(file, version)| (self.tenure_in(file), version));
        let is_being_claimed = self.down_from(seen.map(|it| it.0)).count() > 1;
        let claimant = self.claimants.entry(task).or_default();
        claimant.has_seen_others |= is_being_claimed;
        let is_another = |(before, _)| seen.is_none_or(|(file, _)| file != before);
        claimant.has_seen_others |= claimant.last_read.map_or(seen.is_none(), is_another);
        claimant.last_read = seen;
        let is_tenure = |file: &FileId| self.tenures.get(file).is_some_and(|it| it.epoch != 0);
        let tenure = seen.map(|(file, _)| file).filter(is_tenure);
        claimant.last_tenure = tenure.or(claimant.last_tenure);
    }

    /// A task's write is on its way, and will arrive under `number`.
    pub fn sent(&mut self, task: usize, number: usize) {
        let last_read = self.claimants.get(&task).and_then(|it| it.last_read);
        self.read(number, last_read);
    }

    /// Whether a claimant that has just looked may have found it free.
    pub fn may_have_been_free(&self, now: Duration) -> bool {
        let current = self.current.map(|it| &self.tenures[&it]);
        current.is_none_or(|it| !it.acts(now) || now < it.revived_at + PULSE / 4)
    }

    pub fn mutated(&mut self, task: usize) {
        self.claimants.entry(task).or_default().has_mutated = true;
    }

    /// Only one that lost a race, or watched a silent holder for two pulses, may have staged anything.
    pub fn refused(&mut self, task: usize, now: Duration) {
        let claimant = &self.claimants[&task];
        let had_cause = claimant.has_seen_others || now >= claimant.began + 2 * PULSE;
        let holder = claimant.last_read.map(|(file, _)| &self.tenures[&file]);
        let is_live = holder.is_some_and(|holder| holder.acting.is_some());
        let is_quiet = had_cause || !is_live || !claimant.has_mutated;
        self.require(is_quiet, Promise::QuietRefusal, "a refused claim wrote");
    }

    /// A task took the record's name from the current file.
    pub fn displaced(&mut self, task: usize, now: Duration) {
        let Some(replaced) = self.current.take() else {
            return;
        };
        self.set_aside_by = Some(task);
        let judged = self.claimants.entry(task).or_default().last_read;
        let seen = judged.filter(|(seen, _)| self.down_from(Some(replaced)).any(|it| it == *seen));
        // A claim in place that it has not seen must never be granted.
        for unseen in Vec::from_iter(
            self.down_from(Some(replaced))
                .take_while(|it| seen.is_some_and(|seen| seen.0 != *it)),
        ) {
            let unseen = self.tenures.entry(unseen).or_default();
            (unseen.judged, unseen.ended_at) = (Some(0), Some(now));
        }
        let old = self
            .tenures
            .entry(seen.map_or(replaced, |it| it.0))
            .or_default();
        (old.judged, old.ended_at) = (seen.map(|(_, version)| version), Some(now));
        let saw_pulse = old.judged >= Some(old.verified);
        let why = "a claim replaced a record that it had not judged";
        self.require(seen.is_some(), Promise::OneHolder, why);
        let why = "a claim replaced a record without seeing a pulse that was held";
        self.require(saw_pulse, Promise::VerifiedPulse, why);
    }

    /// A file got the record's name. A power cut would leave either of its two contents. Says whether it is a claim.
    pub fn committed(&mut self, task: usize, now: Duration, file: FileId, inode: &Inode) -> bool {
        let contents = (
            self.decode(&inode.written.bytes),
            self.decode(&inode.synced.bytes),
        );
        let (Some(record), Some(synced)) = contents else {
            return false;
        };
        let why = "a power cut could leave a lower epoch than was published";
        self.require(synced.epoch >= record.epoch, Promise::EpochsGrow, why);
        self.published(task, now, file, record);
        self.tenures.entry(file).or_default().written = inode.written.version;
        !synced.released
    }

    /// A server's key got a value. Gives what a reader of it sees, and whether it is a claim.
    pub fn stored(
        &mut self,
        task: usize,
        now: Duration,
        value: &[u8],
    ) -> Option<((FileId, u64), bool)> {
        let record = self.decode(value)?;
        let is_same = |it: &Published| (&it.token, it.epoch) == (&record.token, record.epoch);
        let same = self.current.filter(|id| is_same(&self.tenures[id]));
        let (id, beat) = (same.unwrap_or(self.tenures.len()), record.beat);
        if same.is_none() {
            self.set_aside_by = Some(task);
            self.published(task, now, id, record);
        } else {
            self.note_content(&record, now);
        }
        self.tenures.entry(id).or_default().written = beat;
        Some(((id, beat), same.is_none()))
    }

    /// A server's key was removed.
    pub fn removed(&mut self, task: usize, now: Duration) {
        self.displaced(task, now);
        self.may_land_low = true;
    }

    fn published(&mut self, task: usize, now: Duration, file: FileId, record: Record) {
        self.was_free_from = self.free_from;
        self.note_content(&record, now);
        let (token, epoch) = (record.token, record.epoch);
        let marks_place = epoch == 0 && self.current.is_none();
        let replaced = self
            .down_from(self.current)
            .last()
            .map_or(0, |it| self.tenures[&it].epoch);
        self.displaced(task, now);
        let why = "a claim filled a vacancy that it had not made";
        let is_own = self.set_aside_by.take() == Some(task) || self.deleted.is_some();
        self.require(marks_place || is_own, Promise::OneHolder, why);
        if marks_place && self.has_lost_order {
            self.highest_epoch = 0;
        }
        let why = "an epoch is not above an earlier one";
        let is_release = record.released && self.named(&token).is_some_and(|it| it.epoch == epoch);
        let earlier = if self.may_land_low {
            0
        } else {
            self.highest_epoch
        };
        let grows = marks_place || is_release || epoch > earlier.max(replaced);
        self.require(grows, Promise::EpochsGrow, why);
        if self.is_shared && !marks_place {
            let known = self.claimants.get(&task).and_then(|it| it.last_tenure);
            for (file, tenure) in &mut self.tenures {
                tenure.is_excused |= tenure.was_deleted && known != Some(*file);
            }
        }
        let number = self.tenures.len();
        let tenure = self.tenures.entry(file).or_default();
        (tenure.token, tenure.epoch, tenure.claimed_at, tenure.number) =
            (token, epoch, now, number);
        tenure.bound = self.bound;
        (self.current, self.deleted) = (Some(file), None);
    }

    /// A file was written or synced. Says whether that has begun a claim in place.
    pub fn written(&mut self, task: usize, now: Duration, file: FileId, inode: &Inode) -> bool {
        let (mut id, mut is_claim) = (self.tenure_in(file), false);
        let Some(tenure) = self.tenures.get(&id) else {
            return false;
        };
        let is_watched = self.current == Some(id) || !self.is_shared;
        if tenure.written != inode.written.version
            && is_watched
            && let Some(record) = self.decode(&inode.written.bytes)
        {
            if !self.is_shared && record.token != self.tenures[&id].token {
                is_claim = self.current == Some(id);
                id = self.overwritten(task, now, file, &record);
            }
            if self.current == Some(id) {
                self.note_content(&record, now);
            }
            self.tenures
                .entry(id)
                .and_modify(|it| it.epoch = record.epoch);
        }
        let synced = self.tenures[&id]
            .beneath
            .and_then(|_| self.decode(&inode.synced.bytes));
        let tenure = self.tenures.entry(id).or_default();
        tenure.written = inode.written.version;
        tenure.kept_epoch = synced.map_or(0, |it| it.epoch.max(it.epoch_floor));
        is_claim
    }

    fn overwritten(&mut self, task: usize, now: Duration, file: FileId, record: &Record) -> FileId {
        let (number, beneath) = (self.tenures.len(), self.tenure_in(file));
        let (id, old) = (FIRST_IN_PLACE + number, &self.tenures[&beneath]);
        let is_current = self.current == Some(beneath);
        let tenure = Published {
            number,
            beneath: Some(beneath),
            token: record.token.clone(),
            bound: record.bound.unwrap_or(1),
            claimed_at: now,
            // In a file that has lost its name, it must never be granted.
            judged: (!is_current).then_some(0),
            ended_at: old.ended_at.filter(|_| !is_current),
            ..Published::default()
        };
        let is_judged =
            self.claimants.get(&task).and_then(|it| it.last_read) == Some((beneath, old.written));
        self.require(
            is_judged,
            Promise::OneHolder,
            "a claim overwrote a record that it had not judged",
        );
        if is_current {
            self.displaced(task, now);
            (self.current, self.set_aside_by, self.was_free_from) =
                (Some(id), None, self.free_from);
        }
        self.tenures.insert(id, tenure);
        self.in_place.insert(file, id);
        id
    }

    /// A write reached a successor's file. A date alone does no harm, as a wrong clock does none.
    pub fn written_late(&mut self, bytes: &[u8]) {
        let is_date = String::from_utf8_lossy(bytes)
            .parse::<jiff::Timestamp>()
            .is_ok();
        self.require(
            is_date,
            Promise::OneHolder,
            "a late write replaced another's record",
        );
    }

    pub fn deleted(&mut self, now: Duration) {
        if let Some(tenure) = self.current.and_then(|file| self.tenures.get_mut(&file)) {
            (tenure.was_deleted, tenure.ended_at) = (true, Some(now));
            self.deleted = self.current.take();
        }
        let clock = (ORIGIN + now).as_micros() as u64;
        let is_ahead = self.tenures.values().any(|it| it.epoch > clock);
        if self.is_skewed || (self.has_rebooted && is_ahead) {
            (self.highest_epoch, self.has_lost_order) = (0, true);
        }
    }

    /// Whether these are notes of epochs that the role has not reached again since its record was deleted.
    pub fn needs_notes<'a>(&self, names: impl Iterator<Item = &'a OsString>) -> bool {
        let epoch = |name: &OsString| name.to_str()?.split_once('-')?.0.parse::<u64>().ok();
        let present = self.current.map(|it| self.tenures[&it].epoch);
        self.has_lost_order
            && names
                .map(epoch)
                .min()
                .is_some_and(|lowest| lowest >= present)
    }

    pub fn died(&mut self, process: usize, now: Duration) {
        if self.witness == Some(process) {
            self.free_from = self.free_from.min(now);
        }
        for tenure in self.tenures.values_mut() {
            tenure.acting.take_if(|(holder, _)| *holder == process);
        }
    }

    pub fn rebooted(&mut self, record: Option<(FileId, &[u8])>, data: Option<(FileId, &[u8])>) {
        self.current = record.map(|(file, _)| self.tenure_in(file));
        self.has_rebooted = true;
        if let Some((file, bytes)) = record
            && let Some(survivor) = self.decode(bytes)
        {
            let tenure = self.tenures.entry(self.tenure_in(file)).or_default();
            (tenure.epoch, tenure.token, tenure.beneath) = (survivor.epoch, survivor.token, None);
        }
        // Nobody is left who was told of a pulse.
        self.tenures
            .values_mut()
            .for_each(|it| (it.verified, it.is_granted) = (0, false));
        let is_there = |landed: &Vec<u8>| data.is_some_and(|(_, bytes)| bytes == landed);
        let survived = self.landed.iter().rposition(is_there);
        let survived = survived.map_or(0, |index| index + 1);
        let why = "a power cut undid a write that was acknowledged";
        // The simulated disk can lose a file that is moved between directories, which a journal does not.
        if self.is_data_aside && data.is_none() {
            self.acknowledged = 0;
        }
        self.require(survived >= self.acknowledged, Promise::FencedWrite, why);
        self.landed.truncate(survived);
    }

    /// A claim has returned. Says when its record was written.
    pub(super) fn granted(&mut self, token: &str) -> Option<Duration> {
        let (highest, may_land_low) = (self.highest_epoch, self.may_land_low);
        let tenure = self.named(token)?;
        let is_in_place = tenure.beneath.take().is_some();
        let grows =
            !(may_land_low || is_in_place) || tenure.ended_at.is_some() || tenure.epoch > highest;
        let is_kept = !is_in_place || tenure.kept_epoch >= tenure.epoch;
        let claimed_at = tenure.claimed_at;
        tenure.is_granted = true;
        self.require(
            is_kept,
            Promise::EpochsGrow,
            "a power cut could leave a lower ceiling than was handed out",
        );
        let why = "an epoch is not above one that was pruned or overwritten";
        self.require(grows, Promise::EpochsGrow, why);
        Some(claimed_at)
    }

    /// The bound of a holder who may act, pass a check, or `has_written`. On a share, nothing shows one whose record was deleted.
    pub(super) fn bound_in_force(&self, now: Duration, has_written: bool) -> Option<u16> {
        let in_force = self.tenures.iter().filter(|(file, it)| {
            let is_on_record = it.is_granted
                && match has_written {
                    true => self.down_from(self.current).any(|it| it == **file),
                    false => self.current == Some(**file) && !self.is_released,
                };
            is_on_record || (it.acts(now) && !(it.was_deleted && self.is_shared))
        });
        in_force.map(|it| it.1.bound).min()
    }

    /// Whether a holder may act, and no deleted record excuses a stop for missing that.
    pub(super) fn is_surely_in_use(&self, now: Duration) -> bool {
        self.tenures
            .values()
            .any(|it| it.acts(now) && !it.was_deleted)
    }

    /// A claim or a pulse that `began` earlier told its holder that it may act until `deadline`.
    pub fn held(&mut self, process: usize, token: &str, [began, now, deadline]: [Duration; 3]) {
        self.last_held_at = now;
        let Some(tenure) = self.named(token) else {
            return self
                .verdict
                .fail(Promise::OneHolder, "a lease without a record");
        };
        tenure.verified = tenure.written;
        if !tenure.acts(now) {
            tenure.revived_at = now;
        }
        tenure.acting = Some((process, deadline));
        let is_verified = !tenure.was_reported_lost
            && tenure.ended_at.is_none_or(|ended| ended >= began)
            && tenure.judged.is_none_or(|judged| judged >= tenure.verified);
        let (epoch, is_over) = (tenure.epoch, tenure.ended_at);
        let why = "a pulse was held although its tenure was over";
        self.require(is_verified, Promise::VerifiedPulse, why);
        if is_over.is_none() {
            self.highest_epoch = self.highest_epoch.max(epoch);
        }

        let is_alone = self.tenures.values().filter(|it| it.acts(now)).count() <= 1;
        let why = "two holders may act at once";
        self.require(is_alone, Promise::OneHolder, why);
    }

    pub fn lost(&mut self, token: &str) {
        self.releasing(token);
        if let Some(tenure) = self.named(token) {
            tenure.was_reported_lost = true;
        }
    }

    pub fn releasing(&mut self, token: &str) {
        self.named(token).map(|tenure| tenure.acting.take());
    }

    pub fn released(&mut self, token: &str) {
        if let Some(tenure) = self.named(token) {
            tenure.has_released = true;
        }
    }

    /// A fenced write, of which these bytes are synced, got its name. A whole one reads `TOKEN NUMBER.`
    pub(super) fn landed(&mut self, bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes);
        let token = text.strip_suffix('.').and_then(|it| it.split(' ').next());
        let is_its_own = |it: &Published| Some(&*it.token) == token && !it.has_released;
        let is_current = self
            .down_from(self.current.or(self.deleted))
            .any(|it| is_its_own(&self.tenures[&it]));
        let why = "a write landed in part, or after its tenure";
        self.require(is_current, Promise::FencedWrite, why);
        self.landed.push(bytes.into());
    }

    /// A file that a write had set aside got its name back.
    pub fn restored(&self, bytes: &[u8]) {
        let is_latest = self.landed.last().is_some_and(|it| it == bytes);
        let why = "old content came back over a later write";
        self.require(is_latest || self.has_rebooted, Promise::FencedWrite, why);
    }

    /// A record was published, so no writer is in the guard.
    pub fn handed_over(&self, has_data: bool) {
        let is_there = has_data || !self.is_data_aside || self.has_rebooted;
        let why = "a write that did not land took its destination away";
        self.require(is_there, Promise::FencedWrite, why);
    }

    pub fn acknowledged(&mut self, bytes: &[u8]) {
        match self.landed.iter().position(|landed| landed == bytes) {
            Some(index) => self.acknowledged = self.acknowledged.max(index + 1),
            None => self.verdict.fail(
                Promise::FencedWrite,
                "a write that never landed returned Ok",
            ),
        }
    }
}
