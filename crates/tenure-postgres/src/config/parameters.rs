//! libpq's parameters, and the variables and service files that supply those which a URL leaves out.

use std::collections::BTreeMap;

use tenure::Error;

use super::service;

pub(super) type Parameters = BTreeMap<String, String>;
pub(super) type Variables = BTreeMap<String, String>;

/// Each with its variable, if it has one.
const HEEDED: &[(&str, &str)] = &[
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
    ("replication", ""),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("schema", ""),
    ("service", "PGSERVICE"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("user", "PGUSER"),
];

/// The store always needs the primary, speaks UTF-8, and has time limits of its own. An encrypted key
/// is refused when it is read.
const IGNORED: &[&str] = &[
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
    "max_protocol_version",
    "min_protocol_version",
    "sslcompression",
    "sslnegotiation",
    "sslpassword",
    "target_session_attrs",
    "tcp_user_timeout",
];

pub(super) fn is_known(name: &str) -> bool {
    IGNORED.contains(&name) || HEEDED.iter().any(|it| it.0 == name)
}

/// Whether a variable of this name bears on the connection.
pub(crate) fn is_read(variable: &str) -> bool {
    let of_files = ["PGSERVICEFILE", "PGSYSCONFDIR"];
    of_files.contains(&variable) || HEEDED.iter().any(|it| it.1 == variable)
}

/// Adds what the service has, and then what the variables have.
pub(super) fn complete(given: Parameters, variables: &Variables) -> Result<Parameters, Error> {
    let service = given.get("service").or(variables.get("PGSERVICE"));
    let of_service = match service.map(|it| it.trim()).filter(|it| !it.is_empty()) {
        Some(service) => service::settings(service, variables)?,
        None => Vec::new(),
    };
    let of_variable = |(name, variable): &(&str, &str)| {
        Some((name.to_string(), variables.get(*variable)?.clone()))
    };
    let of_variables = Vec::from_iter(HEEDED.iter().filter_map(of_variable));
    let mut all = Parameters::new();
    for source in [Vec::from_iter(given), of_service, of_variables] {
        for (name, value) in source {
            // An empty mode must not hide a stricter one.
            if name != "sslmode" || !value.trim().is_empty() {
                all.entry(name).or_insert(value);
            }
        }
        // The older way to say it, which yields to an sslmode from the same source.
        if all
            .remove("requiressl")
            .is_some_and(|it| it.trim().starts_with('1'))
        {
            all.entry("sslmode".into()).or_insert("require".into());
        }
    }
    all.retain(|name, value| {
        if name != "password" {
            *value = value.trim().into();
        }
        !value.is_empty() && !IGNORED.contains(&&**name)
    });
    let is_off = |it: String| {
        matches!(
            &*it.to_lowercase(),
            "false" | "f" | "off" | "no" | "n" | "0"
        )
    };
    match all.remove("replication").is_none_or(is_off) {
        true => Ok(all),
        false => Err(Error::invalid(
            "a PostgreSQL store needs an ordinary connection: leave the setting replication out",
        )),
    }
}
