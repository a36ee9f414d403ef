//! One result of an examination.

use serde::Serialize;

/// One thing that [`Store::doctor`](crate::Store::doctor) looked at.
///
/// ```
/// # let directory = tempfile::tempdir()?;
/// # let store = tenure::Store::directory(&directory)?;
/// for finding in store.doctor()?.checks {
///     println!("{}: {}", finding.name, finding.message);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Its subject, such as `permissions`. Several findings may have one subject.
    pub name: &'static str,
    /// How much it matters.
    pub level: Level,
    /// What was found, and what to do about it. It is safe to print.
    pub message: String,
}

/// How much a [`Finding`] matters.
///
/// ```
/// # use tenure::doctor::Level;
/// # let directory = tempfile::tempdir()?;
/// # let store = tenure::Store::directory(&directory)?;
/// assert!(store.doctor()?.checks.iter().all(|it| it.level < Level::Fail));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Nothing needs doing.
    Ok,
    /// The store works, within a limit that its users should know.
    Warn,
    /// The store cannot be used as it is.
    Fail,
}

impl Level {
    pub(super) fn on(self, name: &'static str, message: impl ToString) -> Finding {
        Finding {
            name,
            level: self,
            message: message.to_string(),
        }
    }
}
