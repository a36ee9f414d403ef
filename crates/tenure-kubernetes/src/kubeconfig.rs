//! Finds the cluster and the credentials as `kubectl` does, and reads them again on demand.

use std::path::{self, Path, PathBuf};
use std::{env, fmt, fs};

use http::Uri;
use kube::Config;
use kube::config::{Cluster, ExecAuthCluster, ExecConfig, Kubeconfig, KubeconfigError};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use secrecy::ExposeSecret;
use tenure::Error;

use crate::proxy;

/// One source is chosen and kept to. Falling back to another could reach another cluster.
#[derive(Clone, Debug)]
pub(crate) enum Source {
    Pod,
    Files {
        paths: Vec<PathBuf>,
        /// The context that was current at first. `kubectl config use-context` must not move a holder.
        context: Option<String>,
    },
}

/// What a source said at one moment.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    /// Without its plugin, and with the token from its file.
    pub(crate) config: Config,
    pub(crate) plugin: Option<ExecConfig>,
    /// Every file that it depends on.
    pub(crate) files: Vec<PathBuf>,
}

impl Source {
    pub(crate) fn choose(kubeconfig: Option<&Path>) -> Self {
        let variable = |name| env::var_os(name).unwrap_or_default();
        let mut paths = match kubeconfig {
            Some(file) => vec![file.into()],
            None => Vec::from_iter(env::split_paths(&variable("KUBECONFIG"))),
        };
        paths.retain(|path| !path.as_os_str().is_empty());
        if paths.is_empty() && kubeconfig.is_none() {
            if !variable("KUBERNETES_SERVICE_HOST").is_empty() {
                return Self::Pod;
            }
            paths.extend(env::home_dir().map(|home| home.join(".kube/config")));
        }
        let absolute = |path: PathBuf| path::absolute(&path).unwrap_or(path);
        Self::Files {
            paths: paths.into_iter().map(absolute).collect(),
            context: None,
        }
    }

    pub(crate) fn read(&mut self) -> Result<Settings, Error> {
        let mut settings = match self {
            Self::Pod => of_pod()?,
            Self::Files { paths, context } => of_files(paths, context)?,
        };
        // Its retries go on for minutes. Each call has a deadline of its own instead.
        settings.config.default_retry = false;
        let user = &mut settings.config.auth_info;
        let named = [&user.token_file, &user.client_certificate, &user.client_key];
        settings
            .files
            .extend(named.into_iter().flatten().map(PathBuf::from));
        if let Some(file) = user.token_file.take().filter(|it| !it.is_empty()) {
            match fs::read_to_string(&file) {
                Ok(text) if !text.trim().is_empty() => user.token = Some(text.into()),
                _ if user.token.is_some() => {}
                Ok(_) => return Err(unusable(format!("the token file {file} is empty"))),
                Err(why) => return Err(Error::io("read the token", file.as_ref(), why)),
            }
        }
        let token = user.token.take();
        let token = token.as_ref().map(|it| it.expose_secret().trim());
        user.token = token.filter(|it| !it.is_empty()).map(Into::into);
        let has_certificate =
            user.client_certificate.is_some() || user.client_certificate_data.is_some();
        let needs_plugin = user.token.is_none() && user.username.is_none() && !has_certificate;
        settings.plugin = user.exec.take().filter(|_| needs_plugin);
        Ok(settings)
    }
}

fn of_pod() -> Result<Settings, Error> {
    let mut config = Config::incluster().map_err(|why| {
        Error::denied(format!(
            "cannot use this pod's service account ({why}): mount its token, or set KUBECONFIG"
        ))
    })?;
    Ok(Settings {
        files: Vec::from_iter(config.root_cert_file.take()),
        config,
        plugin: None,
    })
}

fn of_files(paths: &[PathBuf], pinned: &mut Option<String>) -> Result<Settings, Error> {
    let all = merge(paths)?;
    let name = pinned.clone().or(all.current_context);
    let name = pinned.insert(name.ok_or_else(|| unusable("it has no current context"))?);
    let missing = |what, name| unusable(format!("it has no {what} named '{name}'"));
    let context = all.contexts.into_iter().find(|it| it.name == *name);
    let context = context.and_then(|it| it.context);
    let context = context.ok_or_else(|| missing("context", name.clone()))?;
    let mut clusters = all.clusters.into_iter();
    let cluster = clusters.find(|it| it.name == context.cluster);
    let cluster = cluster.and_then(|it| it.cluster);
    let cluster = cluster.ok_or_else(|| missing("cluster", context.cluster))?;
    let mut users = all.auth_infos.into_iter();
    let user = users.find(|it| Some(&it.name) == context.user.as_ref());

    let loaded = ExecAuthCluster::try_from(&cluster).map_err(unusable)?;
    let mut config = reaching(&cluster, loaded.certificate_authority_data.as_deref())?;
    config.auth_info = user.and_then(|it| it.auth_info).unwrap_or_default();
    if let Some(plugin) = &mut config.auth_info.exec {
        plugin.cluster = plugin.provide_cluster_info.then_some(loaded);
    }
    if let Some(namespace) = context.namespace.filter(|it| !it.is_empty()) {
        config.default_namespace = namespace;
    }
    let mut files = paths.to_vec();
    files.extend(cluster.certificate_authority.map(PathBuf::from));
    Ok(Settings {
        config,
        plugin: None,
        files,
    })
}

/// The first file that sets a value wins, and files that do not exist are passed over.
fn merge(paths: &[PathBuf]) -> Result<Kubeconfig, Error> {
    let exists = |path: &&PathBuf| !matches!(path.try_exists(), Ok(false));
    let mut merged: Option<Kubeconfig> = None;
    for path in paths.iter().filter(exists) {
        let mut next = Kubeconfig::read_from(path).map_err(|error| match error {
            // Its message quotes the file, secrets and all.
            KubeconfigError::Parse(_) => unusable(format!(
                "{} is not valid; `kubectl config view` says where",
                path.display()
            )),
            other => unusable(other),
        })?;
        next.current_context.take_if(|name| name.is_empty());
        merged = Some(merged.unwrap_or_default().merge(next).map_err(unusable)?);
    }
    let names = Vec::from_iter(paths.iter().map(|path| path.display().to_string()));
    merged.ok_or_else(|| unusable(format!("there is no file {}", names.join(" or "))))
}

fn reaching(cluster: &Cluster, authority: Option<&[u8]>) -> Result<Config, Error> {
    // A URL may hold a password, so neither is quoted.
    let parse = |what, url: &str| {
        let uri = url.parse::<Uri>().ok().filter(|it| it.host().is_some());
        uri.ok_or_else(|| unusable(format!("the URL of the {what} is missing or wrong")))
    };
    let server = cluster.server.as_deref().unwrap_or_default().trim();
    let mut config = Config::new(match server.contains("://") {
        true => parse("server", server)?,
        false => parse("server", &format!("https://{server}"))?,
    });
    let proxy = cluster.proxy_url.clone().filter(|it| !it.is_empty());
    let proxy = proxy.or_else(|| proxy::from_env(&config.cluster_url));
    config.proxy_url = proxy.map(|url| parse("proxy", &url)).transpose()?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    config.tls_server_name = cluster.tls_server_name.clone().filter(|it| !it.is_empty());
    if let Some(pem) = authority {
        let all = CertificateDer::pem_slice_iter(pem).map(|it| Some(it.ok()?.to_vec()));
        let all = all.collect::<Option<Vec<_>>>().filter(|it| !it.is_empty());
        let why = "its certificate-authority holds no PEM certificate";
        config.root_cert = Some(all.ok_or_else(|| unusable(why))?);
    }
    Ok(config)
}

fn unusable(why: impl fmt::Display) -> Error {
    Error::denied(format!(
        "cannot use the kubeconfig: {why}. Check KUBECONFIG"
    ))
}
