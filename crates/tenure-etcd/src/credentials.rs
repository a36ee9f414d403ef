use std::path::{Path, PathBuf};
use std::{env, fmt};

use tenure::Error;
use tenure_network::limits::read_file;
use tenure_network::tls::{Authorities, Pem, Tls};

/// Whom to trust, and who to be. The default trusts the system's authorities, and is nobody.
///
/// Files that are replaced while a store is open are read again.
///
/// ```
/// let credentials = tenure_etcd::Credentials::default()
///     .authority("/etc/etcd/ca.pem")
///     .user("backup", "its password");
/// assert!(!format!("{credentials:?}").contains("its password"));
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Credentials {
    authority: Option<PathBuf>,
    certificate: Option<(PathBuf, PathBuf)>,
    user: Option<(String, Secret)>,
    password_file: Option<PathBuf>,
}

/// Text that never shows in a message.
#[derive(Clone, PartialEq)]
pub(crate) struct Secret(pub(crate) String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
    }
}

impl Credentials {
    /// Reads etcdctl's variables: `ETCDCTL_CACERT`, `ETCDCTL_CERT` with `ETCDCTL_KEY`, and
    /// `ETCDCTL_USER` as `NAME:PASSWORD` or with `ETCDCTL_PASSWORD`. `ETCDCTL_PASSWORD_FILE` may name
    /// a file whose first line is the password.
    ///
    /// # Errors
    /// [`Error::Invalid`] if one of a pair is missing, [`Error::Io`] if the file cannot be read.
    pub fn from_env() -> Result<Self, Error> {
        let variable = |name| env::var_os(format!("ETCDCTL_{name}")).filter(|it| !it.is_empty());
        let text = |name| variable(name).map(|value| value.to_string_lossy().into_owned());
        let path = |name| variable(name).map(PathBuf::from);
        let password_file = path("PASSWORD_FILE").filter(|_| text("PASSWORD").is_none());
        let password = password_file.as_deref().map(first_line).transpose()?;
        let password = password.or(text("PASSWORD"));
        let user = match (text("USER"), password) {
            (None, None) => None,
            (Some(name), Some(password)) => Some((name, Secret(password))),
            (both, _) => {
                let pair = both.as_ref().and_then(|both| both.split_once(':'));
                let why = "etcd needs both ETCDCTL_USER and ETCDCTL_PASSWORD: set the other too";
                let (name, password) = pair.ok_or_else(|| Error::invalid(why))?;
                Some((name.into(), Secret(password.into())))
            }
        };
        if path("CERT").is_some() != path("KEY").is_some() {
            let why = "etcd needs both ETCDCTL_CERT and ETCDCTL_KEY: set the other too";
            return Err(Error::invalid(why));
        }
        Ok(Self {
            authority: path("CACERT"),
            certificate: path("CERT").zip(path("KEY")),
            user,
            password_file,
        })
    }

    /// Trusts only the authorities in this PEM file.
    pub fn authority(mut self, file: impl Into<PathBuf>) -> Self {
        self.authority = Some(file.into());
        self
    }

    /// Presents the client certificate and the key in these PEM files.
    pub fn certificate(mut self, file: impl Into<PathBuf>, key_file: impl Into<PathBuf>) -> Self {
        self.certificate = Some((file.into(), key_file.into()));
        self
    }

    /// Logs in as this user, again whenever the token expires.
    pub fn user(mut self, name: impl Into<String>, password: impl Into<String>) -> Self {
        self.user = Some((name.into(), Secret(password.into())));
        self.password_file = None;
        self
    }

    /// The same files, also after the program has changed its directory.
    pub(crate) fn with_absolute_paths(&self) -> Self {
        let absolute = |file: &PathBuf| std::path::absolute(file).unwrap_or_else(|_| file.clone());
        let pair = self.certificate.as_ref();
        Self {
            authority: self.authority.as_ref().map(absolute),
            certificate: pair.map(|(file, key_file)| (absolute(file), absolute(key_file))),
            user: self.user.clone(),
            password_file: self.password_file.as_ref().map(absolute),
        }
    }

    pub(crate) fn has_certificate(&self) -> bool {
        self.certificate.is_some()
    }

    /// The user's name and the password as it is now, or as it was at first if its file is gone.
    pub(crate) fn login(&self) -> Option<(&str, Secret)> {
        let (name, first) = self.user.as_ref()?;
        let file = self.password_file.as_deref();
        let current = file.and_then(|file| first_line(file).ok());
        Some((name, current.map_or_else(|| first.clone(), Secret)))
    }

    /// What the files for TLS hold now.
    pub(crate) fn read_tls_files(&self) -> Result<Tls, Error> {
        let load = |path: &PathBuf| {
            let name = path.display().to_string();
            read(path).map(|content| Pem { name, content })
        };
        Ok(Tls {
            authorities: match &self.authority {
                Some(file) => Authorities::Only(load(file)?),
                None => Authorities::System,
            },
            identity: match &self.certificate {
                Some((file, key_file)) => Some((load(file)?, load(key_file)?)),
                None => None,
            },
        })
    }
}

fn read(file: &Path) -> Result<Vec<u8>, Error> {
    read_file(file).map_err(|cause| Error::io("read", file, cause))
}

fn first_line(file: &Path) -> Result<String, Error> {
    let text = String::from_utf8_lossy(&read(file)?).into_owned();
    let line = text.trim_start_matches('\u{feff}').lines().next();
    Ok(line.unwrap_or_default().into())
}
