//! The names of namespaces and Leases.

use tenure::internals::{Part, Printable, Stem};
use tenure::{Error, Role};

/// Whether it can stand between the dots of a Lease's name.
fn is_word(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !name.is_empty() && name.bytes().all(allowed) && name.trim_matches('-') == name
}

fn is_label(name: &str) -> bool {
    is_word(name) && name.len() <= 63
}

/// Whether a Lease may have this name, although no key's stem is that name. See [`crate::twin`].
pub(crate) fn is_of_twin(name: &str) -> bool {
    name.split('.').all(is_word) && !is_label(name)
}

/// The key of the record that a role's twin stands beside.
pub(crate) fn twinned_key(role: &Role) -> Option<String> {
    is_of_twin(role.as_str()).then(|| Stem::of(role).to_string())
}

/// The namespace of a context or a pod.
pub(crate) fn by_default(namespace: &str) -> Result<String, Error> {
    match is_label(namespace.trim()) {
        true => Ok(namespace.trim().into()),
        false => Err(Error::denied(format!(
            "\"{}\" is no namespace: correct the kubeconfig's context, or write k8s://NAMESPACE",
            Printable(&tenure_network::limits::excerpt(namespace))
        ))),
    }
}

/// The namespace that a store's URL names, if any.
pub(crate) fn namespace_in(url: &str) -> Result<Option<String>, Error> {
    let url = url.trim().to_ascii_lowercase();
    match url
        .strip_prefix("k8s://")
        .map(|it| it.trim_end_matches('/'))
    {
        Some("") => Ok(None),
        Some(namespace) if is_label(namespace) => Ok(Some(namespace.into())),
        _ => Err(Error::invalid(
            "the store's URL is wrong: write k8s:// or k8s://NAMESPACE, \
             and choose the cluster with KUBECONFIG",
        )),
    }
}

/// The name of a key's Lease. A stem is kept where Kubernetes allows that, so that
/// client-go can share the Lease. Any other becomes something like it, a dot, which no stem has, and
/// the stem in hexadecimal. The part follows after a dot, and is never hexadecimal.
pub(crate) fn of_key(key: &str) -> String {
    let (stem, part) = key.split_at(key.find('.').unwrap_or(key.len()));
    if is_label(stem) {
        return key.into();
    }
    let similar = stem.replace(['_', '~'], "-");
    let similar = Some(similar.trim_matches('-')).filter(|it| !it.is_empty());
    format!("{}.{}{part}", similar.unwrap_or("role"), hex::encode(stem))
}

/// The reverse of [`of_key`].
pub(crate) fn key_of(name: &str) -> Option<String> {
    let decoded = name.split_once('.').and_then(|(_, rest)| {
        let (encoded, part) = rest.split_at(rest.find('.').unwrap_or(rest.len()));
        Some(String::from_utf8(hex::decode(encoded).ok()?).ok()? + part)
    });
    Some(decoded.unwrap_or_else(|| name.into())).filter(|key| of_key(key) == name)
}

pub(crate) fn is_record(key: &str) -> bool {
    matches!(Stem::split(key), Some((_, Part::Record(_))))
}

/// The value of a label for a stem. Several stems may share one.
pub(crate) fn label_of(stem: &str) -> String {
    stem.replace(|it: char| !it.is_ascii_alphanumeric(), "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_short_key_has_a_valid_name_that_leads_back_to_it() {
        let mut stems = vec![String::new()];
        for _ in 0..4 {
            let longer =
                |stem: &String| ["a", "0", "-", "_", "~"].map(|end| format!("{stem}{end}"));
            stems = stems.iter().flat_map(longer).collect();
            let keys = |stem| ["", ".queue", ".slot-1"].map(|part| format!("{stem}{part}"));
            for key in stems.iter().flat_map(keys) {
                let name = of_key(&key);
                assert!(name.split('.').all(is_label), "{name}");
                assert_eq!(key_of(&name), Some(key));
            }
        }
        assert_eq!(of_key("db_1"), "db-1.64625f31");
        assert_eq!(key_of("other.615f62"), None);
    }

    #[test]
    fn a_url_names_a_namespace_or_none() {
        assert_eq!(namespace_in(" K8S://Prod/ ").unwrap().unwrap(), "prod");
        assert_eq!(namespace_in("k8s://").unwrap(), None);
        for wrong in ["k8s://host:6443", "k8s://a/b", "k8s://../x", "etcd://a"] {
            assert!(namespace_in(wrong).is_err(), "{wrong}");
        }
        for stray in [
            " # prod",
            "\"",
            "'",
            ";",
            ",",
            "/.",
            "\u{200b}",
            "?verbatim",
        ] {
            for url in [format!("k8s://prod{stray}"), format!("k8s://{stray}")] {
                assert!(namespace_in(&url).is_err(), "{url}");
            }
        }
    }
}
