//! The environment through which a tenure passes to child processes.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;

use serde_json::{Value, json};

use crate::error::Error;
use crate::lease::fence::Fence;
use crate::record::Record;
use crate::record::key::{Stem, split_token};
use crate::record::role::Role;
use crate::store::Store;
use crate::sys::platform;
use crate::sys::tree_marks::TreeMark;

/// Names the store.
pub const STORE: &str = "TENURE_STORE";
/// Names the role.
pub const ROLE: &str = "TENURE_ROLE";
/// Holds the token.
pub const TOKEN: &str = "TENURE_TOKEN";
const SLOT: &str = "TENURE_SLOT";
const EPOCH: &str = "TENURE_EPOCH";
const KEY: &str = "TENURE_KEY";
/// How the tenure before this one ended.
const PREVIOUS: &str = "TENURE_PREVIOUS";
/// The tenures of the claim's further roles, as JSON.
const WITH: &str = "TENURE_WITH";
/// The tenures further out, as words of the form `STEM=TOKEN`. Without them, a run of A inside one
/// of B inside one of A would wait for itself.
const OUTER: &str = "TENURE_OUTER";
/// The trees of `tenure run` around this process, as words of the form `TOKEN=INODE`. Each names
/// the socket that the members of that tree inherit.
const TREES: &str = "TENURE_TREES";

/// Of one role. They may be of other stores, and still be running.
const MAX_EARLIER_TURNS: usize = 4;

impl Fence {
    /// The environment variables through which a child process inherits this tenure of `store`.
    /// If the store's URL had a password, one of them holds it, so do not log them.
    ///
    /// ```
    /// # use std::process::Command;
    /// # use tenure::{Role, Store};
    /// # let directory = tempfile::tempdir()?;
    /// # let (store, role) = (Store::directory(&directory)?, Role::new("backup")?);
    /// let lease = store.claim(&role).acquire()?;
    /// let mut child = Command::new("printenv");
    /// child.arg("TENURE_ROLE").envs(lease.fence().variables(&store));
    /// assert_eq!(child.output()?.stdout, b"backup\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn variables(&self, store: &Store) -> Vec<(&'static str, OsString)> {
        let mut variables = vec![
            (STORE, store.location().into()),
            (ROLE, self.role().as_str().into()),
            (TOKEN, self.token().into()),
            (SLOT, self.slot().to_string().into()),
            (EPOCH, self.epoch().to_string().into()),
        ];
        // What the environment has about a joined tenure stays, unless it is about another.
        let is_rejoined =
            self.is_joined() && inherited().next().is_some_and(|it| it.1 == self.token());
        if !is_rejoined {
            let previous = self.previous().map(|it| it.to_string());
            variables.push((PREVIOUS, previous.unwrap_or_default().into()));
        }
        let has_own_key = self.nested().iter().any(|it| it.record().key.is_some());
        if has_own_key || (!is_rejoined && (self.key().is_some() || env::var_os(KEY).is_some())) {
            variables.push((KEY, self.key().unwrap_or_default().into()));
        }
        if !self.others().is_empty() || (!is_rejoined && env::var_os(WITH).is_some()) {
            let with =
                |it: &Self| json!({"role": it.role(), "token": it.token(), "epoch": it.epoch()});
            variables.push((
                WITH,
                Value::from_iter(self.others().iter().map(with))
                    .to_string()
                    .into(),
            ));
        }
        let own = self.others().iter().chain(self.nested());
        let outer = own
            .map(|it| (it.parts().stem.clone(), it.token().into()))
            .chain(self.still_around(store));
        let outer = Vec::from_iter(outer.map(|(role, token)| format!("{role}={token}")));
        variables.extend((!outer.is_empty()).then(|| (OUTER, outer.join(" ").into())));
        variables.extend(store.about.variables.0.clone());
        variables
    }

    /// The inherited tenures other than this. A shell that takes one turn after another must not collect them.
    fn still_around(&self, store: &Store) -> Vec<(Stem, String)> {
        let mut around = Vec::from_iter(inherited());
        if self.record().is_turn && !self.is_joined() {
            let (own, mut earlier) = (&self.parts().stem, 0);
            let is_here = env::var_os(STORE).as_deref() == Some(store.location());
            if is_here && around.first().is_some_and(|it| it.0 == *own) {
                around.remove(0);
            }
            around.retain(|(stem, _)| {
                earlier += usize::from(stem == own);
                stem != own || earlier <= MAX_EARLIER_TURNS
            });
        }
        around.retain(|it| it.1 != self.token());
        around
    }
}

impl Role {
    /// Whether the environment names a tenure of this role. It asks no store, and proves nothing:
    /// it only tells whether to open one for [`Store::inherited_fence`].
    ///
    /// ```
    /// # use tenure::Role;
    /// if !Role::new("backup")?.may_be_inherited() {
    ///     eprintln!("start this with `tenure run backup`");
    /// }
    /// # Ok::<(), tenure::Error>(())
    /// ```
    #[doc(hidden)]
    pub fn may_be_inherited(&self) -> bool {
        inherited().any(|(outer, _)| outer == Stem::of(self))
    }
}

pub(crate) fn inherited_fence(store: &Store, role: &Role) -> Result<Option<Fence>, Error> {
    for token in inherited_tokens(role) {
        match store.fence(role, &token) {
            // An overdue holder may be gone, and a rival may claim at any moment.
            Ok(fence) if !may_join(store, fence.record()) || fence.is_overdue()? => {}
            Err(Error::Lost { .. }) => {}
            // The token is another store's, so a claim may wait for this one.
            Err(Error::Unverified { .. })
                if env::var_os(STORE).as_deref() != Some(store.location()) => {}
            joined => return joined.map(Some),
        }
    }
    Ok(None)
}

/// The tokens that the environment has for this role, the innermost first.
pub(crate) fn inherited_tokens(role: &Role) -> impl Iterator<Item = String> {
    inherited()
        .filter(|it| it.0 == Stem::of(role))
        .map(|it| it.1)
}

/// The tenures in the environment that cannot end while this process waits for `role`. One of that role
/// itself counts only if it is that of a `tenure run`: any other holder may be handing over to us.
pub(crate) fn tenures_around(role: &Role) -> Vec<(Stem, String)> {
    let is_waiting = |(stem, token): &(Stem, String)| {
        (*stem != Stem::of(role) || tree_socket(token).is_some_and(platform::has_socket))
            && !TreeMark::Left.is_inherited(token)
    };
    Vec::from_iter(inherited().filter(is_waiting))
}

/// Nothing would end a process outside the tree of a `tenure run` when its tenure ends.
pub(crate) fn may_join(store: &Store, record: &Record) -> bool {
    let Some(mark) = record.process.as_ref().filter(|_| record.supervised) else {
        return true;
    };
    if TreeMark::Left.is_inherited(&record.token) {
        return false;
    }
    // The socket speaks for members that cannot see their ancestors.
    store.environment.processes.is_ancestor(record.pid, mark)
        || tree_socket(&record.token).is_some_and(platform::has_socket)
        || TreeMark::Orphan.is_inherited(&record.token)
}

/// The variable that says which socket the members of the tree of these tenures inherit.
pub fn tree_variable(tokens: &[String], inode: u64) -> (String, OsString) {
    let own = String::from_iter(tokens.iter().map(|token| format!("{token}={inode} ")));
    let all = own + &env::var(TREES).unwrap_or_default();
    (TREES.into(), all.trim_end().into())
}

/// The slots that the runs around this process hold, of whatever role.
pub(crate) fn slots_of_trees() -> BTreeSet<u16> {
    let trees = env::var(TREES).unwrap_or_default();
    let tokens = trees.split(' ').filter_map(|word| word.split_once('='));
    tokens.map(|it| split_token(it.0).0).chain([0]).collect()
}

fn tree_socket(token: &str) -> Option<u64> {
    let trees = env::var(TREES).ok()?;
    let mut words = trees.split(' ').filter_map(|word| word.split_once('='));
    words.find(|(of, _)| *of == token)?.1.parse().ok()
}

/// Innermost first.
fn inherited() -> impl Iterator<Item = (Stem, String)> {
    let read = |name| env::var(name).unwrap_or_default();
    let (role, token, outer) = (read(ROLE), read(TOKEN), read(OUTER));
    // A script that unsets the token means to start afresh.
    let outer = if token.is_empty() { "" } else { &outer };
    let outer = outer.split(' ').filter_map(|word| word.split_once('='));
    let outer = outer.map(|(stem, token)| (Stem::parse(stem), token));
    let innermost = Role::named(&role).ok().map(|role| Stem::of(&role));
    let all = [(innermost, token.trim())].into_iter().chain(outer);
    let named = all.filter(|(_, token)| !token.is_empty());
    Vec::from_iter(named.filter_map(|(stem, token)| Some((stem?, token.into())))).into_iter()
}
