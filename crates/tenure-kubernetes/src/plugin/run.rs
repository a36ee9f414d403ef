//! Runs a credential plugin once.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::io::{self, IsTerminal};

use jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tenure_network::helper;
pub(super) use tenure_network::helper::LONGEST_RUN;
use tenure_network::limits::MAX_FILE_BYTES;

use crate::yaml;

/// What a plugin gave. It has no `Debug`, since it is secret.
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Credential {
    pub(crate) token: Option<String>,
    pub(crate) client_certificate_data: Option<String>,
    pub(crate) client_key_data: Option<String>,
    pub(super) expiration_timestamp: Option<Timestamp>,
}

/// The credential, or else a clause that says why there is none. That never quotes the output.
///
/// The output alone decides. The exit status may be gone: a supervisor reaps all its children.
pub(super) fn run(plugin: &ExecConfig) -> Result<Credential, String> {
    let cannot_start = |why| match &plugin.install_hint {
        Some(hint) => format!("cannot be started ({why}). {hint}"),
        None => format!("cannot be started ({why})"),
    };
    let is_quiet = plugin.interactive_mode == Some(ExecInteractiveMode::Never);
    // Other input is meant for the program, not for its plugin.
    let is_interactive = !is_quiet && io::stdin().is_terminal();
    let program = plugin.command.as_deref().unwrap_or_default();
    let (arguments, variables) = (
        plugin.args.iter().flatten(),
        variables(plugin, is_interactive),
    );
    let run = helper::start(
        program,
        arguments.map(String::as_str),
        variables,
        [is_interactive, !is_quiet],
    );
    let mut run = run.map_err(cannot_start)?;
    run.wait(LONGEST_RUN, MAX_FILE_BYTES >> 20)
        .map_err(|why| format!("gave an answer that cannot be read ({why})"))?
        .ok_or("did not finish within a minute")?;
    let documents = yaml::documents(&run.output).unwrap_or_default();
    let given = documents
        .first()
        .and_then(|it| yaml::typed::<Credential>(&it["status"]));
    let given = given.filter(|it| it.token.is_some() || it.client_key_data.is_some());
    given.ok_or_else(|| "gave no credential".into())
}

fn variables(plugin: &ExecConfig, is_interactive: bool) -> BTreeMap<OsString, OsString> {
    let mut request = json!({
        "apiVersion": plugin.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": is_interactive},
    });
    if let Some(cluster) = &plugin.cluster {
        request["spec"]["cluster"] = json!(cluster);
    }
    let own = plugin.env.iter().flatten();
    let own = own.filter_map(|it| {
        let value = it.get("value").cloned().unwrap_or_default();
        Some((it.get("name")?.into(), value.into()))
    });
    let mut all: BTreeMap<OsString, OsString> = env::vars_os().chain(own).collect();
    all.insert("KUBERNETES_EXEC_INFO".into(), request.to_string().into());
    all
}
