//! A claim of several roles. Every claim takes them in the order of their names, so none can hold what
//! another needs while it waits for what that one holds.

use super::builder::Claim;
use super::claimant::Claimant;
use super::claimant::confirm::is_verified;
use super::decision::bounds::Bound;
use crate::error::Error;
use crate::lease::held::Lease;
use crate::record::role::Role;
use crate::sys::wakeup::Wakeup;

impl Claim {
    /// Claims all its roles on this thread.
    pub(super) fn pursue(
        self,
        wakeup: Wakeup,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Lease, Error> {
        if self.with.is_empty() {
            return Claimant::new(self, wakeup)?.finish(&mut [], is_cancelled);
        }
        let first = self.outer.as_ref().map_or(&self.role, |it| it.role());
        let mut roles = [&self.with[..], std::slice::from_ref(first)].concat();
        roles.sort();
        let (main, mut claimants) = (roles.partition_point(|it| it < first), Vec::new());
        for role in &roles {
            let mut claim = if role == first {
                self.clone()
            } else {
                self.further(role)?
            };
            claim.is_hurried = false;
            let mut claimant = Claimant::new(claim, wakeup.clone())?;
            claimant.is_one_of_several = true;
            claimants.push(claimant);
        }
        // It is the newest from its arrival on. After a failure, its first round tries again.
        let _ = claimants[main].supersede();
        loop {
            let mut won = Vec::new();
            let has_all = win_all(&mut claimants, main, &mut won, is_cancelled);
            if matches!(has_all, Ok(true)) {
                return Ok(won.remove(main).together_with(won));
            }
            let has_lost_one = won.iter().any(|it| it.state.not_ended().is_err());
            for (claimant, lease) in claimants.iter_mut().zip(won) {
                claimant.start_again(lease);
            }
            match has_all {
                Err(Error::Lost { .. }) if has_lost_one => {}
                has_all => _ = has_all?,
            }
        }
    }

    /// The plain claim of one of the further roles.
    fn further(&self, role: &Role) -> Result<Self, Error> {
        let mut claim = self.clone();
        (claim.role, claim.bound, claim.supersedes) = (role.clone(), Bound::ALONE, false);
        (claim.outer, claim.once) = (None, None);
        if claim.may_nest {
            claim.nested()
        } else {
            Ok(claim)
        }
    }
}

/// Says whether work may begin under all of them. The wait for the last may have been long.
fn win_all(
    claimants: &mut [Claimant],
    main: usize,
    won: &mut Vec<Lease>,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<bool, Error> {
    for claimant in claimants.iter_mut() {
        let lease = claimant.finish(won, is_cancelled)?;
        won.push(lease);
    }
    for claimant in claimants.iter_mut().rev().skip(1) {
        // The next round knows what to make of trouble with the store.
        if claimant.is_barred().unwrap_or(true) {
            return Ok(false);
        }
    }
    Ok(won
        .iter_mut()
        .all(|it| is_verified(it) && !it.asked_to_stop())
        && claimants[main].count_attempt(&won[main])?)
}
