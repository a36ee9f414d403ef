//! Where to connect and how, from all the places in which `psql` looks.

mod dialects;
mod parameters;
mod password;
mod service;
#[cfg(test)]
mod tests;
mod tls;
mod url;

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf, absolute};
use std::time::Duration;

use nix::unistd::{User, geteuid};
use tenure::Error;

pub(crate) use self::dialects::is_scheme;
pub(crate) use self::parameters::is_read;
use self::parameters::{Parameters, Variables};
pub(crate) use self::password::HANDED_ON;
pub(crate) use self::tls::{SslMode, Tls, Wish};

const DEFAULT_PORT: u16 = 5432;
const DEFAULT_SCHEMA: &str = "public";
const MAX_NAME_BYTES: usize = 63;
/// The word for the system's own authorities, in place of a file.
const SYSTEM: &str = "system";
const FILES: [&str; 6] = [
    "passfile",
    "sslcert",
    "sslcrl",
    "sslcrldir",
    "sslkey",
    "sslrootcert",
];

/// It has no `Debug`, because it holds a password.
#[derive(PartialEq)]
pub(crate) struct Settings {
    /// A URL with all of these settings but the password, so that a child which sets `PGDATABASE`
    /// for its own use still finds this store.
    pub(crate) location: String,
    pub(crate) hosts: Vec<Host>,
    pub(crate) user: String,
    pub(crate) database: String,
    pub(crate) schema: String,
    pub(crate) application_name: String,
    pub(crate) options: Option<String>,
    pub(crate) connect_timeout: Duration,
    pub(crate) tls: Tls,
    /// The kinds of login that `require_auth` leaves.
    pub(crate) logins: Vec<&'static str>,
    /// The user as whom a server on a socket must run.
    pub(crate) peer: Option<String>,
    /// The value of [`HANDED_ON`], if the URL had a password.
    pub(crate) handed_on: Option<String>,
    password: Option<String>,
    passfile: Option<PathBuf>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Host {
    /// A name, an address, or the directory of a socket.
    pub(crate) name: String,
    /// Spares looking the name up.
    pub(crate) address: Option<IpAddr>,
    pub(crate) port: u16,
}

impl Settings {
    pub(crate) fn new(url: &str, variables: &Variables) -> Result<Self, Error> {
        let given = url::parse(url)?;
        let in_url = given.get("password").filter(|it| !it.is_empty()).cloned();
        let mut all = parameters::complete(given, variables)?;
        for (name, path) in &mut all {
            if FILES.contains(&&**name) && path != SYSTEM {
                let whole = absolute(&*path).map_err(|why| Error::io("find", path.as_ref(), why));
                *path = whole?.to_string_lossy().into();
            }
        }
        let hosts = take_hosts(&mut all)?;
        let user = all.remove("user").map_or_else(login_name, Ok)?;
        let database = all.remove("dbname").unwrap_or_else(|| user.clone());
        let elsewhere = all.remove("password");
        let schema = all.get("schema").map_or(DEFAULT_SCHEMA, String::as_str);
        let schema = plain_schema(schema)?;
        all.retain(|name, _| name != "schema" || schema != DEFAULT_SCHEMA);

        let url_with = |query: &Parameters| {
            let hosts = hosts.iter().map(|it| (&*it.name, it.port));
            url::format((&user, &database), hosts, query.iter())
        };
        let account = url_with(&Parameters::new());
        let home = variables.get("HOME").map(Path::new);
        let passfile = all.get("passfile").map(PathBuf::from);
        let name = all.get("application_name");
        Ok(Self {
            location: url_with(&all),
            application_name: name.map_or("tenure", String::as_str).into(),
            options: all.get("options").cloned(),
            connect_timeout: connect_timeout(&all)?,
            tls: Tls::new(&all, home)?,
            logins: logins(&all)?,
            peer: all.get("requirepeer").cloned(),
            handed_on: (in_url.as_ref()).map(|it| password::hand_on(&account, it, variables)),
            password: (in_url.or_else(|| password::inherited(&account, variables))).or(elsewhere),
            passfile: passfile.or(home.map(|home| home.join(".pgpass"))),
            hosts,
            user,
            database,
            schema,
        })
    }

    /// The password, or why there is none. The file is read each time, so that it can be replaced.
    pub(crate) fn password(&self, host: &Host) -> Result<Vec<u8>, String> {
        if let Some(password) = &self.password {
            return Ok(password.clone().into());
        }
        let path = self.passfile.as_ref().ok_or("there is no password file")?;
        let port = host.port.to_string();
        let of = |name| password::from_file(path, [name, &port, &self.database, &self.user]);
        match host.name == default_host() {
            true => of("localhost").or_else(|_| of(&host.name)),
            false => of(&host.name),
        }
    }
}

impl Host {
    pub(crate) fn socket_path(&self) -> Option<PathBuf> {
        let is_socket = self.address.is_none() && self.name.starts_with('/');
        is_socket.then(|| Path::new(&self.name).join(format!(".s.PGSQL.{}", self.port)))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.socket_path() {
            Some(path) => path.display().fmt(f),
            None if self.name.contains(':') => write!(f, "[{}]:{}", self.name, self.port),
            None => write!(f, "{}:{}", self.name, self.port),
        }
    }
}

fn choice<T: Copy>(all: &Parameters, name: &str, of: &[(&str, T)]) -> Result<Option<T>, Error> {
    let choose = |given: &String| {
        let chosen = of.iter().find(|it| it.0.eq_ignore_ascii_case(given));
        chosen.map(|it| it.1).ok_or_else(|| {
            let words = Vec::from_iter(of.iter().map(|it| it.0)).join(", ");
            Error::invalid(format!("PostgreSQL's {name} must be one of {words}"))
        })
    };
    all.get(name).map(choose).transpose()
}

fn take_hosts(all: &mut Parameters) -> Result<Vec<Host>, Error> {
    let list = |text: Option<String>| {
        let items = text.iter().flat_map(|text| text.split(','));
        Vec::from_iter(items.map(|item| item.trim().to_owned()))
    };
    let (names, ports) = (list(all.remove("host")), list(all.remove("port")));
    let addresses = list(all.get("hostaddr").cloned());
    let count = names.len().max(addresses.len()).max(1);
    let fits = |list: &[String]| list.is_empty() || list.len() == count;
    if !(fits(&names) && fits(&addresses) && (fits(&ports) || ports.len() == 1)) {
        return Err(Error::invalid(
            "PostgreSQL's host, hostaddr and port must list equally many values, or one port for all",
        ));
    }
    let host = |index: usize| {
        let item =
            |list: &[String], index: usize| list.get(index).cloned().filter(|it| !it.is_empty());
        let port =
            item(&ports, index % ports.len().max(1)).map_or(Ok(DEFAULT_PORT), |it| it.parse());
        let port = port.ok().filter(|port| *port != 0).ok_or_else(|| {
            Error::invalid("a PostgreSQL port must be a number from 1 to 65535, as in postgres://USER:PASSWORD@HOST:5432/DATABASE")
        })?;
        let address = item(&addresses, index);
        let parsed = address.as_ref().map(|it| it.parse()).transpose();
        let name = item(&names, index).or(address);
        Ok(Host {
            name: name.unwrap_or_else(|| default_host().into()),
            address: parsed
                .map_err(|_| Error::invalid("PostgreSQL's hostaddr must be an IP address"))?,
            port,
        })
    };
    (0..count).map(host).collect()
}

/// Distributions build libpq with the first, and its makers with the second.
fn default_host() -> &'static str {
    const PACKAGED: &str = "/var/run/postgresql";
    if Path::new(PACKAGED).is_dir() {
        PACKAGED
    } else {
        "/tmp"
    }
}

fn login_name() -> Result<String, Error> {
    let user = User::from_uid(geteuid()).ok().flatten();
    user.map(|user| user.name).ok_or_else(|| {
        Error::invalid("this user id has no name: name a PostgreSQL user in the URL or in PGUSER")
    })
}

/// The name becomes part of the functions' source, so it is kept to what needs no escape there.
fn plain_schema(name: &str) -> Result<String, Error> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
    match name.len() <= MAX_NAME_BYTES && name.bytes().all(is_plain) {
        true => Ok(name.into()),
        false => Err(Error::invalid(format!(
            "the schema in a PostgreSQL URL must be 1 to {MAX_NAME_BYTES} ASCII letters, digits, '_' or '-'"
        ))),
    }
}

/// `require_auth` lists either the kinds that are allowed, or with `!` those that are not.
fn logins(all: &Parameters) -> Result<Vec<&'static str>, Error> {
    let mut kinds = vec![
        "none",
        "password",
        "md5",
        "scram-sha-256",
        "gss",
        "sspi",
        "oauth",
    ];
    let Some(list) = all.get("require_auth") else {
        return Ok(kinds);
    };
    let sign = if list.starts_with('!') { "!" } else { "" };
    let listed = list
        .split(',')
        .map(|it| it.trim().strip_prefix(sign).filter(|it| kinds.contains(it)));
    let listed = listed.collect::<Option<Vec<_>>>().ok_or_else(|| {
        Error::invalid(format!(
            "PostgreSQL's require_auth must list some of {}, either all with a ! before them or none",
            kinds.join(", ")
        ))
    })?;
    kinds.retain(|kind| listed.contains(kind) == sign.is_empty());
    Ok(kinds)
}

fn connect_timeout(all: &Parameters) -> Result<Duration, Error> {
    match all.get("connect_timeout").map(|it| it.parse::<i32>()) {
        Some(Ok(seconds @ 1..)) => Ok(Duration::from_secs(seconds.unsigned_abs().into())),
        Some(Err(_)) => Err(Error::invalid(
            "PostgreSQL's connect_timeout must be a whole number of seconds",
        )),
        _ => Ok(Duration::MAX),
    }
}
