//! What a seed decides before its run. Each switches on its own mix of faults, so that one kind does
//! not drown another.

use fastrand::Rng;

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
}

/// The setting of a run, and the chance of each fault at each call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Plan {
    pub mount: Mount,
    pub is_shared: bool,
    pub shortcut: Option<Shortcut>,
    pub lacks_rename_new: bool,
    pub ignores_clock: bool,
    pub is_skewed: bool,
    pub contenders: usize,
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
    pub tearing: f32,
    /// That a file server forgets what a machine has open.
    pub reconnection: f32,
}

impl Plan {
    pub fn draw(seed: u64, shortcut: Option<Shortcut>) -> Self {
        let mut random = Rng::with_seed(!seed);
        let mounts = [
            Mount::Local,
            Mount::Local,
            Mount::Nfs,
            Mount::Smb,
            Mount::OtherShare,
        ];
        let mount = mounts[random.usize(..mounts.len())];
        let (is_shared, is_skewed) = (mount != Mount::Local, random.bool());
        let has_server = matches!(mount, Mount::Nfs | Mount::Smb);
        let (lacks_rename_new, ignores_clock) = (random.u8(..4) == 0, random.u8(..4) == 0);
        let contenders = random.usize(2..=4);
        let mut sometimes = |most: f32| random.f32() * most * f32::from(random.bool());
        Self {
            mount,
            is_shared,
            shortcut,
            lacks_rename_new: lacks_rename_new || mount == Mount::Nfs,
            ignores_clock,
            is_skewed,
            contenders,
            pause: 0.002 + sometimes(0.03),
            ambush: sometimes(0.1),
            kill: sometimes(0.006),
            power_cut: sometimes(0.002),
            suspend: sometimes(0.002),
            clock_jump: sometimes(0.004) * f32::from(is_skewed),
            deletion: sometimes(0.002),
            error: sometimes(0.03),
            false_failure: sometimes(0.2),
            stale_cache: sometimes(1.0) * f32::from(is_shared),
            tearing: sometimes(1.0),
            reconnection: sometimes(0.02) * f32::from(has_server),
        }
    }
}
