//! Finds entries in a list of kubeconfig files. As with `kubectl`, only those in use need be sound.

use std::fmt;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tenure::Error;
use tenure_network::limits::read_file;
use tenure_network::tls::Pem;

use crate::yaml;

/// Each document, with its file's directory. The first that sets a value wins.
pub(crate) struct Kubeconfig(Vec<(Value, PathBuf)>);

/// A context, a cluster or a user.
pub(crate) struct Entry<'a, T> {
    pub(crate) fields: T,
    /// As the file has them.
    pub(crate) raw: &'a Value,
    /// What the names of files in it are relative to.
    pub(crate) directory: &'a Path,
}

impl Kubeconfig {
    /// Files that do not exist are passed over.
    pub(crate) fn read(paths: &[PathBuf]) -> Result<Self, Error> {
        let existing = Vec::from_iter(
            paths
                .iter()
                .filter(|it| !matches!(it.try_exists(), Ok(false))),
        );
        if existing.is_empty() {
            let names = Vec::from_iter(paths.iter().map(|path| path.display().to_string()));
            return Err(unusable(format!("there is no file {}", names.join(" or "))));
        }
        let mut all = Vec::new();
        for path in existing {
            let why = format!(
                "{} is not valid; `kubectl config view` says where",
                path.display()
            );
            let is_sound = |all: &Vec<Value>| all.iter().all(|it| it.is_object() || it.is_null());
            let documents = yaml::documents(&content_of(path)?).filter(is_sound);
            let directory = path.parent().unwrap_or(path);
            all.extend(
                documents
                    .ok_or_else(|| unusable(why))?
                    .into_iter()
                    .map(|it| (it, directory.into())),
            );
        }
        Ok(Self(all))
    }

    pub(crate) fn current_context(&self) -> Option<String> {
        self.0
            .iter()
            .find_map(|(it, _)| name_in(&it["current-context"]))
    }

    /// `kind` is `context`, `cluster` or `user`.
    pub(crate) fn entry<T: DeserializeOwned>(
        &self,
        kind: &str,
        name: &str,
    ) -> Result<Option<Entry<'_, T>>, Error> {
        let found = self.0.iter().find_map(|(document, directory)| {
            let mut entries = document[format!("{kind}s")].as_array()?.iter();
            let entry = entries.find(|it| name_in(&it["name"]).as_deref() == Some(name))?;
            Some((&entry[kind], &**directory))
        });
        let Some((raw, directory)) = found.filter(|(raw, _)| !raw.is_null()) else {
            return Ok(None);
        };
        let why = || format!("a field of its {kind} '{name}' is missing or of the wrong kind");
        let fields = yaml::typed(raw).ok_or_else(|| unusable(why()))?;
        Ok(Some(Entry {
            fields,
            raw,
            directory,
        }))
    }

    pub(crate) fn required<T: DeserializeOwned>(
        &self,
        kind: &str,
        name: &str,
    ) -> Result<Entry<'_, T>, Error> {
        let missing = || unusable(format!("it has no {kind} named '{name}'"));
        self.entry(kind, name)?.ok_or_else(missing)
    }
}

impl<T> Entry<'_, T> {
    /// What `FIELD-data` holds, or else the file that `FIELD` names, which is then added to `files`.
    pub(crate) fn pem(&self, field: &str, files: &mut Vec<PathBuf>) -> Result<Option<Pem>, Error> {
        let name = format!("the kubeconfig's {field}");
        let content = match (
            name_in(&self.raw[format!("{field}-data")]),
            name_in(&self.raw[field]),
        ) {
            (Some(data), _) => BASE64_STANDARD
                .decode(String::from_iter(data.split_whitespace()))
                .map_err(|_| unusable(format!("its {field}-data is not base64")))?,
            (None, Some(file)) => {
                let path = self.directory.join(file);
                files.push(path.clone());
                content_of(&path)?
            }
            (None, None) => return Ok(None),
        };
        Ok(Some(Pem { name, content }))
    }
}

fn name_in(field: &Value) -> Option<String> {
    yaml::typed::<String>(field).filter(|it| !it.is_empty())
}

fn content_of(path: &Path) -> Result<Vec<u8>, Error> {
    read_file(path).map_err(|why| unusable(format!("{} cannot be read: {why}", path.display())))
}

pub(crate) fn unusable(why: impl fmt::Display) -> Error {
    Error::denied(format!(
        "cannot use the kubeconfig: {why}. Check KUBECONFIG"
    ))
}
