//! The `AWS_` variables and `HOME`, as they were when the store was opened.

use std::collections::HashMap;
use std::ffi::OsStr;

/// Values are trimmed, and an empty one is not set. It holds secrets, and so has no `Debug`.
#[derive(Clone)]
pub(crate) struct Variables(HashMap<String, String>);

impl Variables {
    pub(crate) fn new(
        all: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        let text = |it: &OsStr| it.to_string_lossy().trim().to_owned();
        let all = all.into_iter();
        let all = all.map(|(name, value)| (text(name.as_ref()), text(value.as_ref())));
        let is_ours = |(name, value): &(String, String)| {
            (name.starts_with("AWS_") || name == "HOME") && !value.is_empty()
        };
        Self(all.filter(is_ours).collect())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The name and the value of the first of these that is set.
    pub(crate) fn first<'a>(&self, names: &[&'a str]) -> Option<(&'a str, &str)> {
        names.iter().find_map(|name| Some((*name, self.get(name)?)))
    }

    pub(crate) fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.into(), value.into());
    }

    /// All but those that lead to a profile.
    pub(crate) fn without_profiles(&self) -> Self {
        let mut rest = self.0.clone();
        for name in ["HOME", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"] {
            rest.remove(name);
        }
        Self(rest)
    }

    pub(crate) fn for_reqsign(&self) -> reqsign_core::StaticEnv {
        reqsign_core::StaticEnv {
            home_dir: self.get("HOME").map(Into::into),
            envs: self.0.clone(),
        }
    }
}
