//! The names of namespaces and Leases.

use tenure::{Error, Role};

fn is_label(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    (1..=63).contains(&name.len()) && name.bytes().all(allowed) && name.trim_matches('-') == name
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

/// The role's own name where Kubernetes allows that, so that client-go can share the Lease.
/// Otherwise something like it, a dot, which no role has, and the role in hexadecimal.
pub(crate) fn of_role(role: &Role) -> String {
    let role = role.as_str();
    if is_label(role) {
        return role.into();
    }
    let similar = role.replace('_', "-");
    let similar = Some(similar.trim_matches('-')).filter(|it| !it.is_empty());
    format!("{}.{}", similar.unwrap_or("role"), hex::encode(role))
}

pub(crate) fn role_of(name: &str) -> Option<Role> {
    let role = match name.split_once('.') {
        Some((_, encoded)) => Role::new(str::from_utf8(&hex::decode(encoded).ok()?).ok()?),
        None => Role::new(name),
    };
    role.ok().filter(|role| of_role(role) == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_short_role_has_a_valid_name_that_leads_back_to_it() {
        let mut roles = vec![String::new()];
        for _ in 0..4 {
            let longer = |role: &String| ["a", "0", "-", "_"].map(|end| format!("{role}{end}"));
            roles = roles.iter().flat_map(longer).collect();
            for role in roles.iter().map(|role| Role::new(role).unwrap()) {
                let name = of_role(&role);
                assert!(name.split('.').all(is_label), "{name}");
                assert_eq!(role_of(&name), Some(role));
            }
        }
        assert_eq!(role_of("other.615f62"), None);
    }

    #[test]
    fn a_url_names_a_namespace_or_none() {
        assert_eq!(namespace_in(" K8S://Prod/ ").unwrap().unwrap(), "prod");
        assert_eq!(namespace_in("k8s://").unwrap(), None);
        for wrong in ["k8s://host:6443", "k8s://a/b", "k8s://../x", "etcd://a"] {
            assert!(namespace_in(wrong).is_err(), "{wrong}");
        }
    }
}
