//! `tenure check`

use std::ffi::OsString;

use tenure::Role;
use tenure::internals::suggestion::word;
use tenure::text::Printable;

use crate::exit::{self, Failure, Outcome};
use crate::inherited;
use crate::report::Reporter;

pub const EXAMPLES: &str = "\
Exit codes: 0 current, 76 lost, 69 unverified. With a role: 0 where a nested `run` of it would join,
and 76 elsewhere. A pause after the check can still let a successor in: use `tenure write`, or pass
$TENURE_EPOCH on, for what must never happen twice.

Examples:
  tenure check && ./send-invoices
  tenure check -q backup || exec tenure run backup -- \"${BASH:-sh}\" \"$0\" \"$@\"   # a script guards itself";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Succeed only if this process is part of the current tenure of this role
    #[arg(value_parser = crate::options::role::parse)]
    role: Option<Role>,

    /// The role's store, as for `run` [default: $TENURE_STORE]
    #[arg(long, value_name = "DIR|URL", requires = "role")]
    #[arg(value_hint = clap::ValueHint::DirPath)]
    store: Option<OsString>,

    /// Answer with the exit code alone
    #[arg(short, long)]
    quiet: bool,
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Outcome {
    let checked = match &args.role {
        Some(role) => check_role(role, args.store.as_ref(), reporter),
        None => inherited::fence(reporter).and_then(|fence| Ok(fence.check()?)),
    };
    match checked {
        Err(failure) if args.quiet && failure.code != exit::USAGE => Ok(failure.code),
        checked => checked.map(|()| 0),
    }
}

fn check_role(
    role: &Role,
    location: Option<&OsString>,
    reporter: &mut Reporter,
) -> Result<(), Failure> {
    reporter.about_role(role);
    let outside = |why: &str| {
        let message = format!("this process is not inside a tenure of role '{role}': {why}");
        Failure::new("lost", exit::LOST, message)
    };
    if !role.may_be_inherited() {
        // A URL may hold a password.
        let store = location.map(|it| match it.to_string_lossy() {
            url if url.contains("://") => " --store URL".into(),
            path => format!(" --store {}", Printable(word(&path))),
        });
        let (role, store) = (word(role.as_str()), store.unwrap_or_default());
        return Err(outside(&format!(
            "start it with `tenure run {role}{store} -- COMMAND`"
        )));
    }
    let store = location.map_or_else(tenure_stores::open_default, tenure_stores::open);
    let joined = store.and_then(|store| {
        reporter.about_store(&store);
        store.inherited_fence(role)
    });
    match joined {
        Ok(Some(_)) => Ok(()),
        Ok(None) => Err(outside(
            "its TENURE_ variables are of a tenure that is over, of another store, \
             or of a `tenure run` that did not start it",
        )),
        Err(error) => Err(Failure {
            code: exit::LOST,
            ..error.into()
        }),
    }
}
