//! The settings for TLS.

use std::path::{Path, PathBuf};

use tenure::Error;

use super::parameters::Parameters;
use super::{FILES, SYSTEM, choice};

#[derive(PartialEq)]
pub(crate) struct Tls {
    pub(crate) mode: SslMode,
    pub(crate) channel_binding: Wish,
    pub(crate) allows_version_1_2: bool,
    pub(crate) allows_version_1_3: bool,
    pub(crate) sends_name: bool,
    pub(crate) sends_certificate: bool,
    pub(crate) trusts_system: bool,
    named: Parameters,
    /// `~/.postgresql`
    directory: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// From the laxest to the strictest.
pub(super) const SSL_MODES: [(&str, SslMode); 6] = [
    ("disable", SslMode::Disable),
    ("allow", SslMode::Allow),
    ("prefer", SslMode::Prefer),
    ("require", SslMode::Require),
    ("verify-ca", SslMode::VerifyCa),
    ("verify-full", SslMode::VerifyFull),
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wish {
    Disable,
    Prefer,
    Require,
}

const WISHES: [(&str, Wish); 3] = [
    ("disable", Wish::Disable),
    ("prefer", Wish::Prefer),
    ("require", Wish::Require),
];

impl Tls {
    pub(super) fn new(all: &Parameters, home: Option<&Path>) -> Result<Self, Error> {
        let trusts_system = all.get("sslrootcert").is_some_and(|it| it == SYSTEM);
        let mode = match (choice(all, "sslmode", &SSL_MODES)?, trusts_system) {
            (None | Some(SslMode::VerifyFull), true) => SslMode::VerifyFull,
            (mode, false) => mode.unwrap_or(SslMode::Prefer),
            _ => {
                return Err(Error::invalid(
                    "sslrootcert=system needs sslmode=verify-full: anyone can get some certificate from those authorities",
                ));
            }
        };
        if choice(all, "gssencmode", &WISHES)? == Some(Wish::Require) {
            return Err(Error::unsupported(
                "tenure's PostgreSQL client does not support gssencmode=require: use sslmode",
            ));
        }
        let versions = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
        let oldest = choice(all, "ssl_min_protocol_version", &versions)?.unwrap_or(2);
        let newest = choice(all, "ssl_max_protocol_version", &versions)?.unwrap_or(3);
        if newest < oldest.max(2) {
            return Err(Error::invalid(
                "PostgreSQL's ssl_max_protocol_version must be at least TLSv1.2, and at least ssl_min_protocol_version",
            ));
        }
        let certificate_modes = [("disable", false), ("allow", true), ("require", true)];
        let mut named = all.clone();
        named.retain(|name, _| FILES.contains(&&**name));
        Ok(Self {
            mode,
            channel_binding: choice(all, "channel_binding", &WISHES)?.unwrap_or(Wish::Prefer),
            allows_version_1_2: oldest <= 2,
            allows_version_1_3: newest == 3,
            sends_name: all.get("sslsni").is_none_or(|it| it.starts_with('1')),
            sends_certificate: choice(all, "sslcertmode", &certificate_modes)?.unwrap_or(true),
            trusts_system,
            named,
            directory: home.map(|home| home.join(".postgresql")),
        })
    }

    /// The path that a parameter names.
    pub(crate) fn named(&self, parameter: &str) -> Option<&Path> {
        self.named.get(parameter).map(Path::new)
    }

    /// The file that a parameter names, or else the `usual` one. As in libpq, one that is missing counts as none.
    pub(crate) fn file(&self, parameter: &str, usual: &str) -> Option<PathBuf> {
        let usual = || Some(self.directory.as_ref()?.join(usual));
        let path = self.named(parameter).map(PathBuf::from).or_else(usual);
        path.filter(|it| it.exists())
    }
}
