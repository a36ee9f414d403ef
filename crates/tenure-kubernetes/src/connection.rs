//! A client for the Leases of one namespace, made anew when its credentials have been replaced.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use http::Uri;
use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use secrecy::ExposeSecret;
use tenure::Error;
use tenure::internals::locked;
use tenure_network::limits::read_file;
use tenure_network::resolver::Resolver;
use tenure_network::tls::Pem;
use tokio::runtime::Handle;

use crate::failure::{Peer, Presented};
use crate::plugin::{Credential, Plugin};
use crate::settings::{Settings, Source};
use crate::{names, transport};

pub(crate) struct Connection {
    target: Target,
    on_disk: Mutex<OnDisk>,
    current: Mutex<Session>,
}

/// What all sessions have in common.
struct Target {
    namespace: String,
    server: Uri,
    runtime: Handle,
    resolver: Resolver,
}

struct OnDisk {
    source: Source,
    files: Vec<PathBuf>,
    contents: Vec<Option<Vec<u8>>>,
}

/// What one request goes through.
#[derive(Clone)]
pub(crate) struct Session {
    pub(crate) leases: Api<Lease>,
    pub(crate) peer: Peer,
    settings: Arc<Settings>,
    plugin: Option<Arc<Plugin>>,
    credential: Option<Arc<Credential>>,
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:?} at {:?}",
            self.namespace(),
            self.target.server.host()
        )
    }
}

impl Connection {
    pub(crate) fn new(
        namespace: Option<String>,
        kubeconfig: Option<&Path>,
        runtime: Handle,
    ) -> Result<Self, Error> {
        let mut source = Source::choose(kubeconfig);
        let settings = source.read()?;
        let target = Target {
            namespace: namespace
                .map_or_else(|| names::by_default(&settings.config.default_namespace), Ok)?,
            server: settings.config.cluster_url.clone(),
            runtime,
            resolver: Resolver::default(),
        };
        let (files, login) = (
            settings.files.clone(),
            (settings.plugin.clone().map(Plugin::new), None),
        );
        Ok(Self {
            current: Mutex::new(Session::new(Arc::new(settings), login, &target)?),
            on_disk: Mutex::new(OnDisk {
                source,
                contents: contents_of(&files),
                files,
            }),
            target,
        })
    }

    pub(crate) fn namespace(&self) -> &str {
        &self.target.namespace
    }

    /// Takes up files that have changed. If they are unusable, as halfway through their replacement,
    /// or name another server, nothing changes.
    pub(crate) fn reload(&self) -> Option<()> {
        // Whoever has the lock may be stuck on a file system that does not answer.
        let mut on_disk = self.on_disk.try_lock().ok()?;
        let contents = contents_of(&on_disk.files);
        if contents == on_disk.contents {
            return None;
        }
        on_disk.contents = contents;
        let settings = on_disk.source.read().ok()?;
        on_disk.files.clone_from(&settings.files);
        if settings.config.cluster_url != self.target.server {
            return None;
        }
        let current = self.current().clone();
        let login = match (&current.plugin, settings.plugin.clone()) {
            (Some(old), Some(new)) if old.is_configured_as(&new) => current.login(),
            (_, new) => (new.map(Plugin::new), None),
        };
        let renewed = Session::new(Arc::new(settings), login, &self.target).ok()?;
        *self.current() = renewed;
        Some(())
    }

    /// Makes the next request use a new connection, and look at the files afresh.
    pub(crate) fn discard(&self) {
        if let Ok(mut on_disk) = self.on_disk.try_lock() {
            on_disk.contents.clear();
        }
    }

    /// Waits for `patience` if the plugin has yet to give a credential.
    pub(crate) fn session(&self, patience: Duration) -> Result<Session, Error> {
        let session = self.current().clone();
        let Some(plugin) = &session.plugin else {
            return Ok(session);
        };
        let credential = Some(plugin.credential(patience)?);
        if credential == session.credential {
            return Ok(session);
        }
        let renewed = Session::new(
            session.settings.clone(),
            (Some(plugin.clone()), credential),
            &self.target,
        )?;
        let mut current = self.current();
        if Arc::ptr_eq(&current.settings, &renewed.settings) {
            *current = renewed.clone();
        }
        Ok(renewed)
    }

    fn current(&self) -> MutexGuard<'_, Session> {
        locked(&self.current)
    }
}

type Login = (Option<Arc<Plugin>>, Option<Arc<Credential>>);

impl Session {
    fn new(
        settings: Arc<Settings>,
        (plugin, credential): Login,
        target: &Target,
    ) -> Result<Self, Error> {
        let (mut config, mut tls) = (settings.config.clone(), settings.tls.clone());
        let user = &mut config.auth_info;
        if let Some(credential) = &credential {
            let pem = |what, text: &Option<String>| {
                let name = format!("the credential plugin's {what}");
                text.clone().map(|it| Pem {
                    name,
                    content: it.into(),
                })
            };
            let certificate = pem("certificate", &credential.client_certificate_data);
            tls.identity = certificate.zip(pem("key", &credential.client_key_data));
            user.token = credential.token.as_deref().map(|it| it.trim().into());
        }
        // kube would panic over a token that cannot be put in a header.
        let token = user.token.as_ref().map_or("", |it| it.expose_secret());
        if token.contains(|it: char| it.is_control() || !it.is_ascii()) {
            let why = "the Kubernetes token is not one line of ASCII: check the kubeconfig's user";
            return Err(Error::denied(why));
        }
        let peer = Peer {
            host: target.server.host().unwrap_or_default().into(),
            presented: Presented::by(user, &tls),
        };
        let (tls, _context) = (tls.config().map_err(Error::denied)?, target.runtime.enter());
        let client = transport::client(&config, tls, &target.resolver);
        Ok(Self {
            leases: Api::namespaced(client.map_err(|why| peer.explain(&why))?, &target.namespace),
            peer,
            settings,
            plugin,
            credential,
        })
    }

    fn login(&self) -> Login {
        (self.plugin.clone(), self.credential.clone())
    }

    /// Notes that the server has refused the credential, and says whether a plugin can give another.
    pub(crate) fn forget_credential(&self) -> bool {
        let login = self.plugin.as_ref().zip(self.credential.as_ref());
        login.map(|(plugin, it)| plugin.forget(it)).is_some()
    }
}

fn contents_of(files: &[PathBuf]) -> Vec<Option<Vec<u8>>> {
    files.iter().map(|file| read_file(file).ok()).collect()
}
