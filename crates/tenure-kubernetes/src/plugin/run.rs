//! Runs a credential plugin once.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, PipeWriter};
use std::os::fd::AsFd;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use serde::Deserialize;
use serde_json::json;
use tenure_network::helper;
use tenure_network::limits::{MAX_FILE_BYTES, read_up_to};

use crate::yaml;

/// It may have a login of its own to do.
pub(super) const LONGEST_RUN: Duration = Duration::from_secs(60);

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
    let (reader, writer) = io::pipe().map_err(cannot_start)?;
    let (sender, output) = mpsc::channel();
    let read = move || sender.send(read_up_to(reader, MAX_FILE_BYTES));
    thread::Builder::new().spawn(read).map_err(cannot_start)?;
    let pid = spawn(plugin, writer).map_err(cannot_start)?;
    let output = match output.recv_timeout(LONGEST_RUN) {
        Ok(read) => read.map_err(|why| format!("gave an answer that cannot be read ({why})")),
        Err(_) => Err("did not finish within a minute".into()),
    };
    if output.is_ok() {
        let _ = waitpid(pid, None);
    } else if waitpid(pid, Some(WaitPidFlag::WNOHANG)) == Ok(WaitStatus::StillAlive) {
        let _ = kill(pid, Signal::SIGKILL).and_then(|()| waitpid(pid, None));
    }
    let documents = yaml::documents(&output?).unwrap_or_default();
    let given = documents
        .first()
        .and_then(|it| yaml::typed::<Credential>(&it["status"]));
    let given = given.filter(|it| it.token.is_some() || it.client_key_data.is_some());
    given.ok_or_else(|| "gave no credential".into())
}

fn spawn(plugin: &ExecConfig, stdout: PipeWriter) -> io::Result<Pid> {
    let is_quiet = plugin.interactive_mode == Some(ExecInteractiveMode::Never);
    // Other input is meant for the program, not for its plugin.
    let is_interactive = !is_quiet && io::stdin().is_terminal();
    let null = File::options().read(true).write(true).open("/dev/null")?;
    let streams = [
        (!is_interactive).then(|| null.as_fd()),
        Some(stdout.as_fd()),
        is_quiet.then(|| null.as_fd()),
    ];
    let program = plugin.command.as_deref().unwrap_or_default();
    let arguments = plugin.args.iter().flatten().map(String::as_str);
    helper::spawn(
        program,
        arguments,
        variables(plugin, is_interactive),
        streams,
    )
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
