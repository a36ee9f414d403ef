//! Passwords from the password file, and from the tenure around this process.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use ring::digest::{SHA256, digest};

use super::parameters::Variables;
use crate::files;

/// The passwords that were in the URLs of enclosing tenures, as words of the form `STORE=PASSWORD`.
/// `PGPASSWORD` would change what the command's own `psql` does, and would go to any server.
pub(crate) const HANDED_ON: &str = "TENURE_POSTGRES_PASSWORDS";

fn label(account: &str) -> String {
    hex::encode(&digest(&SHA256, account.as_bytes()).as_ref()[..16]) + "="
}

fn words(variables: &Variables) -> impl Iterator<Item = &str> {
    let all = variables.get(HANDED_ON).into_iter();
    all.flat_map(|it| it.split_whitespace())
}

/// The password that was handed on for this user, database and hosts.
pub(super) fn inherited(account: &str, variables: &Variables) -> Option<String> {
    let label = label(account);
    let encoded = words(variables).find_map(|word| word.strip_prefix(&label))?;
    String::from_utf8(hex::decode(encoded).ok()?).ok()
}

/// The value of [`HANDED_ON`] for a child.
pub(super) fn hand_on(account: &str, password: &str, variables: &Variables) -> String {
    let label = label(account);
    let others = words(variables).filter(|word| !word.starts_with(&label));
    let own = format!("{label}{}", hex::encode(password));
    others.fold(own, |all, word| all + " " + word)
}

/// The password for a host, a port, a database and a user, or else why the file gives none.
pub(super) fn from_file(path: &Path, wanted: [&str; 4]) -> Result<Vec<u8>, String> {
    let shown = path.display();
    let unreadable = |why| format!("{shown} cannot be read: {why}");
    let metadata = fs::metadata(path).map_err(unreadable)?;
    if !metadata.is_file() || metadata.permissions().mode() & 0o077 != 0 {
        return Err(format!(
            "{shown} is ignored unless it is a file that only its owner can use (chmod 600)"
        ));
    }
    let bytes = files::read(path).map_err(unreadable)?;
    let matching = |mut line: &[u8]| {
        while let Some(shorter) = line.strip_suffix(b"\r") {
            line = shorter;
        }
        let mut bytes = line.iter().copied();
        let fits = |wanted: &&str| {
            field(&mut bytes).is_some_and(|it| it == b"*" || it == wanted.as_bytes())
        };
        wanted.iter().all(fits).then(|| field(&mut bytes))?
    };
    let found = bytes.split(|it| *it == b'\n').find_map(matching);
    found.ok_or_else(|| format!("{shown} has no line for {}", wanted.join(":")))
}

/// What comes before the next `:`, unless the line has ended.
fn field(line: &mut impl ExactSizeIterator<Item = u8>) -> Option<Vec<u8>> {
    let mut field = (line.len() > 0).then(Vec::new)?;
    while let Some(byte) = line.next().filter(|it| *it != b':') {
        field.push(match byte {
            b'\\' => line.next().unwrap_or(byte),
            _ => byte,
        });
    }
    Some(field)
}
