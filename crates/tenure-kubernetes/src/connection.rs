//! A client for the Leases of one namespace, made anew when its credentials have been replaced.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fmt, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, Config};
use secrecy::ExposeSecret;
use tenure::Error;
use tokio::runtime::Handle;

use crate::failure::{Peer, Presented};
use crate::kubeconfig::{Settings, Source};
use crate::plugin::{Credential, Plugin};

pub(crate) struct Connection {
    pub(crate) namespace: String,
    server: Uri,
    runtime: Handle,
    on_disk: Mutex<OnDisk>,
    current: Mutex<Session>,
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
    config: Arc<Config>,
    plugin: Option<Arc<Plugin>>,
    credential: Option<Arc<Credential>>,
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} at {:?}", self.namespace, self.server.host())
    }
}

impl Connection {
    pub(crate) fn new(
        namespace: Option<String>,
        kubeconfig: Option<&Path>,
        runtime: Handle,
    ) -> Result<Self, Error> {
        let mut source = Source::choose(kubeconfig);
        let Settings {
            config,
            plugin,
            files,
        } = source.read()?;
        let namespace = namespace.unwrap_or_else(|| config.default_namespace.clone());
        let (server, contents) = (config.cluster_url.clone(), contents_of(&files));
        let login = (plugin.map(Plugin::new), None);
        let session = Session::new(Arc::new(config), login, &namespace, &runtime)?;
        Ok(Self {
            namespace,
            server,
            runtime,
            on_disk: Mutex::new(OnDisk {
                source,
                files,
                contents,
            }),
            current: Mutex::new(session),
        })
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
        on_disk.files = settings.files;
        let config = Some(settings.config).filter(|it| it.cluster_url == self.server)?;
        let mut current = self.current();
        let login = match (&current.plugin, settings.plugin) {
            (Some(old), Some(new)) if old.is_configured_as(&new) => current.login(),
            (_, new) => (new.map(Plugin::new), None),
        };
        *current = Session::new(Arc::new(config), login, &self.namespace, &self.runtime).ok()?;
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
        let (config, login) = (session.config.clone(), (Some(plugin.clone()), credential));
        let renewed = Session::new(config, login, &self.namespace, &self.runtime)?;
        let mut current = self.current();
        if Arc::ptr_eq(&current.config, &renewed.config) {
            *current = renewed.clone();
        }
        Ok(renewed)
    }

    fn current(&self) -> MutexGuard<'_, Session> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

type Login = (Option<Arc<Plugin>>, Option<Arc<Credential>>);

impl Session {
    fn new(
        config: Arc<Config>,
        (plugin, credential): Login,
        namespace: &str,
        runtime: &Handle,
    ) -> Result<Self, Error> {
        let mut complete = Config::clone(&config);
        let user = &mut complete.auth_info;
        if let Some(credential) = &credential {
            let encode = |pem: &Option<String>| pem.as_ref().map(|it| BASE64_STANDARD.encode(it));
            user.token = credential.token.as_deref().map(|it| it.trim().into());
            user.client_certificate_data = encode(&credential.client_certificate_data);
            user.client_key_data = encode(&credential.client_key_data).map(Into::into);
        }
        // kube would panic over a token that cannot be put in a header.
        let token = user.token.as_ref().map_or("", |it| it.expose_secret());
        if token.contains(|it: char| it.is_control() || !it.is_ascii()) {
            let why = "the Kubernetes token is not one line of ASCII: check the kubeconfig's user";
            return Err(Error::denied(why));
        }
        let peer = Peer {
            host: config.cluster_url.host().unwrap_or_default().into(),
            presented: Presented::by(user),
        };
        let _context = runtime.enter();
        let client = complete.try_into().map_err(|why| peer.explain(&why))?;
        Ok(Self {
            leases: Api::namespaced(client, namespace),
            peer,
            config,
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
    files.iter().map(|file| fs::read(file).ok()).collect()
}
