//! Service files. One that cannot be read is an error, since the next may name another database.

use std::path::Path;

use tenure::Error;

use super::parameters::{Variables, is_known};
use crate::files;

pub(super) fn settings(
    service: &str,
    variables: &Variables,
) -> Result<Vec<(String, String)>, Error> {
    let set = |name| variables.get(name).filter(|it| !it.is_empty());
    let under = |name, file| set(name).map(|it| format!("{it}/{file}"));
    let named = set("PGSERVICEFILE");
    let own = named.cloned().or_else(|| under("HOME", ".pg_service.conf"));
    let shared = under("PGSYSCONFDIR", "pg_service.conf");
    let shared = shared.unwrap_or("/etc/postgresql-common/pg_service.conf".into());
    let (paths, heading) = (
        Vec::from_iter(own.into_iter().chain([shared])),
        format!("[{service}]"),
    );
    for path in paths
        .iter()
        .filter(|it| Some(*it) == named || Path::new(it).exists())
    {
        let bytes = files::read(path.as_ref()).map_err(|why| {
            Error::invalid(format!(
                "cannot read the PostgreSQL service file {path}: {why}. Mend it, or name another in PGSERVICEFILE"
            ))
        })?;
        let mut lines = bytes.split(|it| *it == b'\n').map(<[u8]>::trim_ascii);
        if !lines.any(|line| line.starts_with(heading.as_bytes())) {
            continue;
        }
        let section = lines.take_while(|line| !line.starts_with(b"["));
        let setting = |line| match str::from_utf8(line).ok().and_then(|it| it.split_once('=')) {
            Some((name, value)) if is_known(name.trim()) => Ok((name.trim().into(), value.into())),
            _ => Err(Error::invalid(format!(
                "{heading} in {path} has a line that is not NAME=VALUE, in UTF-8 and with a name that psql knows"
            ))),
        };
        let is_setting = |line: &&[u8]| !line.is_empty() && !line.starts_with(b"#");
        return section.filter(is_setting).map(setting).collect();
    }
    Err(Error::invalid(format!(
        "the PostgreSQL service {heading} is not in {}: define it there, or set PGSERVICEFILE",
        paths.join(" or ")
    )))
}
