//! Finds the cluster and the credentials.

use std::env;
use std::path::PathBuf;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use tenure::Error;

/// One source is chosen and kept to. Falling back to another could reach another cluster.
pub(crate) async fn configure(kubeconfig: Option<PathBuf>) -> Result<Config, Error> {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let in_pod = is_set("KUBERNETES_SERVICE_HOST") && !is_set("KUBECONFIG");
    let mut config = match kubeconfig {
        None if in_pod => Config::incluster().map_err(|why| {
            Error::denied(format!(
                "cannot use this pod's service account ({why}): mount its token, or set KUBECONFIG"
            ))
        })?,
        file => from_file(file).await.map_err(unusable)?,
    };
    // Its retries go on for minutes. Each call has a deadline of its own instead.
    config.default_retry = false;
    Ok(config)
}

async fn from_file(file: Option<PathBuf>) -> Result<Config, KubeconfigError> {
    let kubeconfig = file.map_or_else(Kubeconfig::read, Kubeconfig::read_from)?;
    Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await
}

fn unusable(error: KubeconfigError) -> Error {
    let why = match error {
        // Its message quotes the file, secrets and all.
        KubeconfigError::Parse(_) => "it is not valid; `kubectl config view` says where".into(),
        other => other.to_string(),
    };
    Error::denied(format!(
        "cannot use the kubeconfig: {why}. Check KUBECONFIG"
    ))
}
