//! Passwords from the password file, and from the tenure around this process.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use ring::digest::{SHA256, digest};

use super::parameters::Variables;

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
pub(super) fn from_file(path: &Path, wanted: [&str; 4]) -> Result<String, String> {
    let shown = path.display();
    let unreadable = |why| format!("{shown} cannot be read: {why}");
    let metadata = fs::metadata(path).map_err(unreadable)?;
    if !metadata.is_file() || metadata.permissions().mode() & 0o077 != 0 {
        return Err(format!(
            "{shown} is ignored unless it is a file that only its owner can use (chmod 600)"
        ));
    }
    let bytes = fs::read(path).map_err(unreadable)?;
    let matching = |line: &str| {
        let fields = fields(line);
        let fits = |(field, wanted): (&String, &str)| field == "*" || field == wanted;
        let password = fields.get(4).cloned();
        password.filter(|_| fields.iter().zip(wanted).all(fits))
    };
    let found = String::from_utf8_lossy(&bytes).lines().find_map(matching);
    found.ok_or_else(|| format!("{shown} has no line for {}", wanted.join(":")))
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}
