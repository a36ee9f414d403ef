//! Finds the cluster and the credentials as `kubectl` does, and reads them again on demand.

use std::env;
use std::path::{self, Path, PathBuf};

use http::Uri;
use kube::Config;
use kube::config::{AuthInfo, Cluster, Context, ExecAuthCluster, ExecConfig};
use rustls::pki_types::ServerName;
use secrecy::ExposeSecret;
use tenure::Error;
use tenure_network::limits::read_file;
use tenure_network::tls::{Authorities, Pem, Tls};

use crate::kubeconfig::{Entry, Kubeconfig, unusable};
use crate::proxy;

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// The extension of a cluster that is meant for its plugin.
const FOR_PLUGIN: &str = "client.authentication.k8s.io/exec";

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
    /// Without its plugin, and with the token from its file. Its fields for certificates are not used.
    pub(crate) config: Config,
    pub(crate) tls: Tls,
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
            Self::Pod => of_pod().map_err(|why| {
                Error::denied(format!(
                    "cannot use this pod's service account ({why}): mount its token, or set KUBECONFIG"
                ))
            })?,
            Self::Files { paths, context } => of_files(paths, context)?,
        };
        let user = &mut settings.config.auth_info;
        if let Some(file) = user.token_file.take() {
            settings.files.push(file.clone().into());
            match read_file(file.as_ref()).map(|it| text_of(&it)) {
                Ok(text) if !text.is_empty() => user.token = Some(text.into()),
                _ if user.token.is_some() => {}
                Ok(_) => return Err(unusable(format!("the token file {file} is empty"))),
                Err(why) => return Err(Error::io("read the token", file.as_ref(), why)),
            }
        }
        let token = user.token.take();
        let token = token.as_ref().map(|it| it.expose_secret().trim());
        user.token = token.filter(|it| !it.is_empty()).map(Into::into);
        let has_login = user.token.is_some() || user.username.is_some();
        let needs_plugin = !has_login && settings.tls.identity.is_none();
        settings.plugin = user.exec.take().filter(|_| needs_plugin);
        Ok(settings)
    }
}

fn text_of(content: &[u8]) -> String {
    encoding_rs::UTF_8.decode(content).0.trim().into()
}

fn of_pod() -> Result<Settings, String> {
    let path = |name| format!("{SERVICE_ACCOUNT}/{name}");
    let read =
        |name| read_file(path(name).as_ref()).map_err(|why| format!("{}: {why}", path(name)));
    let variable = |name| env::var(name).map_err(|why| format!("{name}: {why}"));
    let (host, port) = (
        variable("KUBERNETES_SERVICE_HOST")?,
        variable("KUBERNETES_SERVICE_PORT")?,
    );
    let server = match host.contains(':') {
        true => format!("https://[{host}]:{port}"),
        false => format!("https://{host}:{port}"),
    };
    let mut config = Config::new(server.parse().map_err(|why| format!("{server}: {why}"))?);
    config.default_namespace = text_of(&read("namespace")?);
    config.auth_info.token_file = Some(path("token"));
    let (name, content) = (path("ca.crt"), read("ca.crt")?);
    Ok(Settings {
        config,
        files: vec![name.clone().into()],
        tls: Tls {
            authorities: Authorities::Only(Pem { name, content }),
            identity: None,
        },
        plugin: None,
    })
}

fn of_files(paths: &[PathBuf], pinned: &mut Option<String>) -> Result<Settings, Error> {
    let (all, mut files) = (Kubeconfig::read(paths)?, paths.to_vec());
    let name = pinned.clone().or_else(|| all.current_context());
    let name = pinned.insert(name.ok_or_else(|| unusable("it has no current context"))?);
    let context: Context = all.required("context", name)?.fields;
    let cluster = all.required::<Cluster>("cluster", &context.cluster)?;
    let user = all.entry::<AuthInfo>("user", &context.user.unwrap_or_default())?;

    let mut config = reaching(&cluster.fields)?;
    if let Some(namespace) = context.namespace {
        config.default_namespace = namespace;
    }
    let (authority, mut identity) = (cluster.pem("certificate-authority", &mut files)?, None);
    if let Some(user) = user {
        if let Some(certificate) = user.pem("client-certificate", &mut files)? {
            let why = "its user has a client-certificate and no client-key";
            let key = user.pem("client-key", &mut files)?;
            identity = Some((certificate, key.ok_or_else(|| unusable(why))?));
        }
        config.auth_info = with_whole_paths(user);
    }
    if let Some(plugin) = config
        .auth_info
        .exec
        .as_mut()
        .filter(|it| it.provide_cluster_info)
    {
        plugin.cluster = Some(told_to_plugin(&cluster, authority.as_ref()));
    }
    let authorities = match cluster.fields.insecure_skip_tls_verify {
        Some(true) => Authorities::Unchecked,
        _ => authority.map_or(Authorities::System, Authorities::Only),
    };
    Ok(Settings {
        config,
        tls: Tls {
            authorities,
            identity,
        },
        plugin: None,
        files,
    })
}

fn with_whole_paths(
    Entry {
        mut fields,
        directory,
        ..
    }: Entry<'_, AuthInfo>,
) -> AuthInfo {
    // A command without a slash is looked for on the PATH.
    let command = fields.exec.as_mut().and_then(|it| it.command.as_mut());
    for path in fields
        .token_file
        .iter_mut()
        .chain(command.filter(|it| it.contains('/')))
    {
        *path = directory.join(&path).display().to_string();
    }
    fields
}

fn told_to_plugin(cluster: &Entry<'_, Cluster>, authority: Option<&Pem>) -> ExecAuthCluster {
    let mut extensions = cluster.raw["extensions"].as_array().into_iter().flatten();
    let extension = extensions.find(|it| it["name"] == FOR_PLUGIN);
    ExecAuthCluster {
        server: cluster.fields.server.clone(),
        insecure_skip_tls_verify: cluster.fields.insecure_skip_tls_verify,
        certificate_authority_data: authority.map(|it| it.content.clone()),
        proxy_url: cluster.fields.proxy_url.clone(),
        tls_server_name: cluster.fields.tls_server_name.clone(),
        config: extension.map(|it| it["extension"].clone()),
    }
}

fn reaching(cluster: &Cluster) -> Result<Config, Error> {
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
    let proxy = cluster.proxy_url.clone();
    let proxy = proxy.or_else(|| proxy::from_env(&config.cluster_url));
    config.proxy_url = proxy.map(|url| parse("proxy", &url)).transpose()?;
    config.tls_server_name = cluster.tls_server_name.clone();
    match config.tls_server_name.as_deref().map(ServerName::try_from) {
        Some(Err(_)) => Err(unusable("its tls-server-name is no host's name")),
        _ => Ok(config),
    }
}
