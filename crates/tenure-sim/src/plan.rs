//! What a seed decides before its run. Each switches on its own mix of features and faults, so that
//! one kind does not drown another.

use std::num::NonZeroU32;
use std::time::Duration;

use fastrand::Rng;

use crate::setting::{DAMAGE, MACHINES, MAX_SLOTS, NEWER_FORMAT};
use crate::shortcut::Shortcut;

/// Where the store is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mount {
    #[default]
    Local,
    Nfs,
    Smb,
    /// Like a local disk behind caches, as 9p and virtiofs are.
    OtherShare,
    /// No directory, but a conditional store.
    Server,
}

impl Mount {
    /// After how long a silent standby is passed over.
    pub fn pass_over(self) -> Duration {
        Duration::from_millis(if self == Self::Smb { 3625 } else { 1000 })
    }
}

/// The setting of a run, and the chance of each fault at each call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Plan {
    pub mount: Mount,
    pub is_shared: bool,
    pub machines: usize,
    pub shortcut: Option<Shortcut>,
    pub lacks_rename_new: bool,
    pub ignores_clock: bool,
    pub is_skewed: bool,
    pub store_skew_ms: i64,
    /// Files are dated to two seconds, and a server cannot tell an entry's age.
    pub has_coarse_dates: bool,
    pub contenders: usize,
    pub slots: u16,
    /// Each claim has its own count of slots, up to that.
    pub mixes_slots: bool,
    /// A process claims from up to three threads, through one store.
    pub has_threads: bool,
    /// Half of the claims are shared.
    pub has_readers: bool,
    /// Half of the standbys supersede others, and an operator may cancel them.
    pub has_dismissals: bool,
    /// A server tells of changes.
    pub has_watches: bool,
    /// A server checks the pause and the queue in a claim's write, as etcd does.
    pub checks_claims: bool,
    /// A server checks them only before the write, and the pause again after it, as PostgreSQL does.
    pub has_transactions: bool,
    /// Half of the processes may not write to another's record, and so never claim in place.
    pub has_renamers: bool,
    /// So few slots are watched that the others must be polled.
    pub polls_slots: bool,
    /// Holders are like `tenure run`, and some of their children claim the role too.
    pub is_supervised: bool,
    /// What the last slot holds at first, in place of a record.
    pub damage: Option<&'static str>,
    pub has_priorities: bool,
    pub has_keys: bool,
    pub attempts: Option<NonZeroU32>,
    /// An operator pauses, stops and resumes the role.
    pub is_drained: bool,
    pub is_pruned: bool,
    /// Processes freeze and die, but the store and the clocks work, so the queue must keep its order.
    pub is_orderly: bool,
    pub pause: f32,
    /// That a paused task goes on at another's call, and so races it.
    pub ambush: f32,
    pub kill: f32,
    pub power_cut: f32,
    pub suspend: f32,
    pub clock_jump: f32,
    pub deletion: f32,
    pub error: f32,
    pub false_failure: f32,
    pub stale_cache: f32,
    /// That a share grants a lock that another has.
    pub false_lock: f32,
    pub tearing: f32,
    /// That a file server forgets what a machine has open.
    pub reconnection: f32,
    pub outage: f32,
    /// That a put which seems lost arrives later.
    pub late_write: f32,
}

impl Plan {
    /// With a shortcut, only plans in which that can do harm are drawn.
    pub fn draw(seed: u64, shortcut: Option<Shortcut>) -> Self {
        let mut random = Rng::with_seed(!seed);
        loop {
            let plan = Self::any_setting(&mut random).with_faults(&mut random);
            if shortcut.is_none_or(|shortcut| plan.exposes(shortcut)) {
                return Self { shortcut, ..plan };
            }
        }
    }

    fn any_setting(random: &mut Rng) -> Self {
        use Mount::*;
        let mounts = [Local, Local, Nfs, Smb, OtherShare, Server, Server];
        let mount = mounts[random.usize(..mounts.len())];
        let machines = random.usize(2..=MACHINES);
        let (slots, attempts) = (random.usize(2..=MAX_SLOTS), random.u32(..3));
        // A crowd reaches the rules for those far back in the queue.
        let contenders = [2, 3, 3, 4, 4, 4, 5, 8][random.usize(..8)];
        let store_skew_ms = random.i64(-3_600_000..=3_600_000);
        let mut one_in = |count: u8| random.u8(..count) == 0;
        let (is_orderly, has_slots, is_drained) = (one_in(3), one_in(3), one_in(5));
        // An operator and a child name a claim by its process.
        let (has_threads, is_named) = (one_in(6), one_in(6));
        let checks_claims = one_in(3) && mount == Server;
        Self {
            mount,
            is_shared: mount != Local,
            machines: if mount == Local { 1 } else { machines },
            lacks_rename_new: one_in(4) || mount == Nfs,
            ignores_clock: one_in(6) && !is_orderly,
            store_skew_ms,
            has_coarse_dates: one_in(4),
            is_skewed: one_in(2) && !is_orderly,
            contenders: contenders + usize::from(has_slots || is_orderly),
            slots: if has_slots { slots as u16 } else { 1 },
            mixes_slots: one_in(2),
            has_readers: one_in(5),
            has_threads: has_threads && contenders <= 4,
            has_dismissals: is_named && !has_threads,
            polls_slots: one_in(4),
            is_supervised: one_in(16) && !has_threads,
            damage: (one_in(12) && !is_orderly).then(|| {
                if has_slots && one_in(2) {
                    NEWER_FORMAT
                } else {
                    DAMAGE
                }
            }),
            has_watches: one_in(2),
            checks_claims,
            has_transactions: one_in(2) && mount == Server && !checks_claims,
            has_renamers: one_in(2),
            has_priorities: one_in(2),
            has_keys: one_in(4) && !has_slots,
            attempts: NonZeroU32::new(attempts),
            is_drained,
            is_pruned: one_in(8) && !is_orderly,
            is_orderly,
            ..Self::default()
        }
    }

    fn with_faults(self, random: &mut Rng) -> Self {
        let is_directory = self.mount != Mount::Server;
        // One request does the work of many calls on a file system.
        let weight = if is_directory { 1.0 } else { 5.0 };
        let mut sometimes = |most: f32| random.f32() * most * f32::from(random.bool());
        let orderly = Self {
            pause: weight * sometimes(0.002),
            ambush: sometimes(0.1),
            kill: weight * sometimes(0.006),
            tearing: sometimes(1.0),
            ..self
        };
        if self.is_orderly {
            return orderly;
        }
        let has_file_server = matches!(self.mount, Mount::Nfs | Mount::Smb);
        Self {
            pause: weight * (0.002 + sometimes(0.03)),
            power_cut: sometimes(0.002) * f32::from(is_directory),
            suspend: weight * sometimes(0.002),
            clock_jump: weight * sometimes(0.004) * f32::from(self.is_skewed),
            deletion: sometimes(0.002) * f32::from(is_directory && !self.is_pruned),
            error: weight * sometimes(0.03),
            false_failure: sometimes(0.2),
            stale_cache: sometimes(1.0) * f32::from(self.is_shared),
            false_lock: sometimes(1.0) * f32::from(self.mount == Mount::OtherShare),
            reconnection: sometimes(0.02) * f32::from(has_file_server),
            outage: sometimes(0.02),
            late_write: sometimes(1.0),
            ..orderly
        }
    }

    fn exposes(&self, shortcut: Shortcut) -> bool {
        use Shortcut::*;
        let (is_local, is_server) = (self.mount == Mount::Local, self.mount == Mount::Server);
        let (loses_power, freezes) = (self.power_cut > 0.0, self.pause > 0.01);
        match shortcut {
            CheckThenRename | PulseSkipsGuard | PathBeforeGuard | ReleaseKeepsWriters => {
                is_local && freezes && self.ambush > 0.0
            }
            InPlaceUnlocked | InPlaceUnread | HeadBeforeToken => {
                is_local && freezes && self.ambush > 0.0
            }
            InPlaceSkipsGuard | InPlaceSkipsPath => {
                is_local && freezes && self.ambush > 0.0 && self.has_renamers
            }
            InPlaceKeepsWriters => is_local && self.kill > 0.002,
            UnsyncedCeiling => is_local && self.is_skewed,
            UnsyncedRecord | UnsyncedRaise => is_local && !self.is_orderly,
            UnsyncedDirectory => is_local && loses_power && self.is_skewed,
            TrustedListing => self.mount == Mount::OtherShare && self.stale_cache > 0.0 && freezes,
            TrustedName => self.mount == Mount::OtherShare && self.stale_cache > 0.0,
            RenameOverRecord => self.mount == Mount::Nfs && freezes && self.contenders > 2,
            NoEpochNote => self.mount == Mount::Nfs && self.is_skewed && self.deletion == 0.0,
            WholePulse => self.mount == Mount::Smb && self.reconnection > 0.0 && freezes,
            TrustedClock => self.is_skewed && !self.ignores_clock,
            IgnoredPresence => is_local && self.deletion > 0.0,
            IgnoredCondition | BlindRetry => is_server,
            UnguardedSlots => is_server && self.slots > 1,
            IgnoredQueue => !is_server && !is_local,
            ReadersJumpQueue => !is_server && self.has_readers,
            CountedOnce | UnreadExtent => self.has_readers && self.slots == 1,
            DismissalReadOnce => {
                is_server
                    && self.has_dismissals
                    && freezes
                    && !self.is_drained
                    && !self.checks_claims
                    && !self.has_transactions
            }
            PauseReadOnce => {
                self.is_drained && freezes && !self.checks_claims && !self.has_transactions
            }
            StopMissesSlots => is_server && self.is_drained && self.slots > 1,
            UncountedAttempt | LateSuccess => is_server && self.has_keys,
            PauseBeforeCommit => self.has_transactions && self.is_drained && freezes,
            UncheckedPause => self.checks_claims && self.is_drained,
            NoFloor => self.is_pruned && self.is_skewed,
        }
    }
}
