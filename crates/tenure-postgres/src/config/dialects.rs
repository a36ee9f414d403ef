//! What frameworks, drivers and hosted services put in a URL, in libpq's terms. There is no I/O here.

use tenure::Error;

use super::SYSTEM;
use super::parameters::Parameters;
use super::tls::SSL_MODES;

/// They tune an application's own pool or session. None bears on security, or on which database is meant.
const IGNORED: &[&str] = &[
    // Prisma
    "connection_limit",
    "max_connection_lifetime",
    "max_idle_connection_lifetime",
    "pgbouncer",
    "socket_timeout",
    "statement_cache_size",
    // Django
    "atomic_requests",
    "autocommit",
    "conn_health_checks",
    "conn_max_age",
    "disable_server_side_cursors",
    "isolation_level",
    "pool",
    "server_side_binding",
    // A search path, which never chooses the store.
    "currentschema",
    "search_path",
    // SQLAlchemy's drivers
    "async_fallback",
    "command_timeout",
    "prepare_threshold",
    "prepared_statement_cache_size",
    "timeout",
    // Node's drivers
    "idle_in_transaction_session_timeout",
    "idle_timeout",
    "lock_timeout",
    "prepare",
    "query_timeout",
    "statement_timeout",
    "uselibpqcompat",
    // Rails, Doctrine and Go's drivers
    "advisory_locks",
    "binary_parameters",
    "charset",
    "checkout_timeout",
    "default_query_exec_mode",
    "encoding",
    "prepared_statements",
    "reaping_frequency",
    "serverversion",
    "statement_cache_capacity",
    "timezone",
    // Supabase and Vercel
    "supa",
    "workaround",
];

/// Whether it is libpq's, Django's or SQLAlchemy's name for PostgreSQL, in lower case.
pub(crate) fn is_scheme(scheme: &str) -> bool {
    let names = [
        "postgres",
        "postgresql",
        "pgsql",
        "psql",
        "postgis",
        "timescale",
        "timescalegis",
    ];
    let (name, driver) = scheme.split_once('+').unwrap_or((scheme, ""));
    let is_word = driver
        .bytes()
        .all(|it| it.is_ascii_alphanumeric() || it == b'_');
    let asks_for_protection = ["ssh", "ssl", "tls"].iter().any(|it| driver.contains(it));
    names.contains(&name) && is_word && !asks_for_protection
}

pub(super) fn is_known(name: &str) -> bool {
    IGNORED.contains(&name) || name.starts_with("pool_") || matches!(name, "ssl" | "sslaccept")
}

/// Leaves only libpq's parameters. Where several of them ask for TLS, the strictest counts.
pub(super) fn translate(all: &mut Parameters) -> Result<(), Error> {
    let strictness = |mode: &str| SSL_MODES.iter().position(|it| it.0 == mode);
    let mut modes = Vec::new();
    for name in ["sslmode", "ssl", "sslaccept"] {
        let Some(value) = all.remove(name).filter(|it| !it.is_empty()) else {
            continue;
        };
        modes.push(match (name, &*value.trim().to_lowercase()) {
            ("sslaccept", "accept_invalid_certs") => continue,
            ("sslaccept", "strict") => {
                // Prisma names its authority in sslcert.
                if !all.contains_key("sslcert") {
                    all.entry("sslrootcert".into()).or_insert(SYSTEM.into());
                }
                "verify-full".into()
            }
            ("sslaccept", _) => {
                return Err(Error::invalid(
                    "PostgreSQL's sslaccept must be strict or accept_invalid_certs",
                ));
            }
            ("ssl", "true" | "1") | (_, "no-verify") => "require".into(),
            ("ssl", "false" | "0") => "disable".into(),
            (_, mode) => mode.to_owned(),
        });
    }
    // An unknown mode stays, and is refused with the others.
    let strictest = modes
        .into_iter()
        .max_by_key(|it| strictness(it).unwrap_or(usize::MAX));
    all.extend(strictest.map(|mode| ("sslmode".into(), mode)));
    all.retain(|name, _| !is_known(name));
    Ok(())
}

/// The host and the port, given the values of a URL's `host` parameters, if those are in
/// SQLAlchemy's form: `host=a:1&host=b:2`. libpq would take the last for a name.
pub(super) fn listed_hosts(values: &[String]) -> Option<(String, String)> {
    let split = |value: &String| {
        let (host, port) = value.split_once(':').filter(|it| !it.0.contains('/'))?;
        port.parse::<u16>()
            .ok()
            .map(|port| (host.to_owned(), port.to_string()))
    };
    values.iter().find_map(split)?;
    let each = values
        .iter()
        .map(|it| split(it).unwrap_or((it.clone(), String::new())));
    let (hosts, ports): (Vec<_>, Vec<_>) = each.unzip();
    Some((hosts.join(","), ports.join(",")))
}
