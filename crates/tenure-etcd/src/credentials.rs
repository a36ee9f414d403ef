use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fmt, fs};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use tenure::Error;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

/// Whom to trust, and who to be. The default trusts the system's authorities, and is nobody.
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
    pub(crate) user: Option<(String, Secret)>,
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
        let password = match (text("PASSWORD"), path("PASSWORD_FILE")) {
            (None, Some(file)) => Some(first_line(&file)?),
            (password, _) => password,
        };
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
        self
    }

    pub(crate) fn tls(&self) -> Result<TlsConfig, Error> {
        #[allow(
            deprecated,
            reason = "the other provider needs more than a C compiler on some targets"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let roots = match &self.authority {
            Some(file) => RootCerts::new_with_certs(&for_ureq(&certificates(file)?)),
            None => RootCerts::PlatformVerifier,
        };
        let identity = self.certificate.as_ref().map(|(file, key_file)| {
            let (chain, key) = (certificates(file)?, read(key_file)?);
            // ureq would panic over a key that does not fit.
            let fits = |key| CertifiedKey::from_der(chain.clone(), key, &provider).is_ok();
            match PrivateKey::from_pem(&key) {
                Ok(usable) if PrivateKeyDer::from_pem_slice(&key).is_ok_and(fits) => {
                    Ok(ClientCert::new_with_certs(&for_ureq(&chain), usable))
                }
                _ => Err(Error::denied(format!(
                    "{} is not the unencrypted PEM key of the certificate {}",
                    key_file.display(),
                    file.display()
                ))),
            }
        });
        let tls = TlsConfig::builder().client_cert(identity.transpose()?);
        let tls = tls.unversioned_rustls_crypto_provider(provider);
        Ok(tls.root_certs(roots).build())
    }
}

fn read(file: &Path) -> Result<Vec<u8>, Error> {
    fs::read(file).map_err(|cause| Error::io("read", file, cause))
}

fn first_line(file: &Path) -> Result<String, Error> {
    let text = String::from_utf8_lossy(&read(file)?).into_owned();
    let line = text.trim_start_matches('\u{feff}').lines().next();
    Ok(line.unwrap_or_default().into())
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(file)?).collect();
    let why = || Error::denied(format!("{} holds no PEM certificate", file.display()));
    found.ok().filter(|all| !all.is_empty()).ok_or_else(why)
}

fn for_ureq(certificates: &[CertificateDer<'_>]) -> Vec<Certificate<'static>> {
    let convert = |der: &CertificateDer<'_>| Certificate::from_der(der).to_owned();
    certificates.iter().map(convert).collect()
}
