//! libpq's parameters, and the variables and service files that supply those which a URL leaves out.

use std::collections::BTreeMap;
use std::fs;

use tenure::Error;

pub(super) type Parameters = BTreeMap<String, String>;
pub(super) type Variables = BTreeMap<String, String>;

/// Each with its variable, if it has one.
const HEEDED: [(&str, &str); 20] = [
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("gssencmode", "PGGSSENCMODE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("schema", ""),
    ("service", "PGSERVICE"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcrl", "PGSSLCRL"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("user", "PGUSER"),
];

/// To ignore one of these would drop a protection that the user has asked for.
const REFUSED: [(&str, &str); 4] = [
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslpassword", ""),
];

/// The store always needs the primary, speaks UTF-8, and has time limits of its own.
const IGNORED: [&str; 17] = [
    "client_encoding",
    "fallback_application_name",
    "gssdelegation",
    "gsslib",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "krbsrvname",
    "load_balance_hosts",
    "ssl_max_protocol_version",
    "sslcertmode",
    "sslcompression",
    "sslnegotiation",
    "sslsni",
    "target_session_attrs",
    "tcp_user_timeout",
];

pub(super) fn is_known(name: &str) -> bool {
    IGNORED.contains(&name) || HEEDED.iter().chain(&REFUSED).any(|it| it.0 == name)
}

/// Adds what the service has, and then what the variables have.
pub(super) fn complete(mut given: Parameters, variables: &Variables) -> Result<Parameters, Error> {
    let service = given.get("service").or(variables.get("PGSERVICE"));
    let mut defaults = match service.map(|it| it.trim()).filter(|it| !it.is_empty()) {
        Some(service) => of_service(service, variables)?,
        None => Vec::new(),
    };
    let of_variable = |(name, variable): &(&str, &str)| {
        Some((name.to_string(), variables.get(*variable)?.clone()))
    };
    defaults.extend(HEEDED.iter().chain(&REFUSED).filter_map(of_variable));
    for (name, value) in defaults {
        given.entry(name).or_insert(value);
    }
    given.retain(|name, value| {
        if name != "password" {
            *value = value.trim().into();
        }
        !value.is_empty() && !IGNORED.contains(&&**name)
    });
    match REFUSED.iter().find(|it| given.contains_key(it.0)) {
        Some((name, _)) => Err(Error::unsupported(format!(
            "tenure's PostgreSQL client does not support the setting {name}: leave it out, \
             or connect through a local PgBouncer"
        ))),
        None => Ok(given),
    }
}

fn of_service(service: &str, variables: &Variables) -> Result<Vec<(String, String)>, Error> {
    let under = |name, file| variables.get(name).map(|it| format!("{it}/{file}"));
    let own = variables.get("PGSERVICEFILE").cloned();
    let own = own.or_else(|| under("HOME", ".pg_service.conf"));
    let shared = under("PGSYSCONFDIR", "pg_service.conf");
    let shared = shared.unwrap_or("/etc/postgresql-common/pg_service.conf".into());
    let (files, heading) = (
        Vec::from_iter(own.into_iter().chain([shared])),
        format!("[{service}]"),
    );
    for file in &files {
        let text = fs::read_to_string(file).unwrap_or_default();
        let mut lines = text.lines().map(str::trim);
        if !lines.any(|line| line == heading) {
            continue;
        }
        let section = lines.take_while(|line| !line.starts_with('['));
        let setting = |line: &str| match line.split_once('=') {
            Some((name, value)) if is_known(name.trim()) => Ok((name.trim().into(), value.into())),
            _ => Err(Error::invalid(format!(
                "{heading} in {file} has a line that is not NAME=VALUE with a name that psql knows"
            ))),
        };
        let is_setting = |line: &&str| !line.is_empty() && !line.starts_with('#');
        return section.filter(is_setting).map(setting).collect();
    }
    Err(Error::invalid(format!(
        "the PostgreSQL service {heading} is not in {}: define it there, or set PGSERVICEFILE",
        files.join(" or ")
    )))
}
