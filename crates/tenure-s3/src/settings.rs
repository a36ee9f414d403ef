//! Which server is meant, and who we are to it: from the variables, and then from the profile.

use tenure::Error;

use crate::credentials::{Credentials, Profile, Source};
use crate::endpoint::Endpoint;
use crate::http::Transport;
use crate::variables::Variables;

const ENDPOINT: [&str; 3] = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];

pub(crate) struct Settings {
    pub(crate) endpoint: Endpoint,
    pub(crate) credentials: Credentials,
    pub(crate) transport: std::sync::Arc<Transport>,
}

impl Settings {
    pub(crate) fn read(bucket: &str, variables: &Variables) -> Result<Self, Error> {
        let (own_url, own_source) = (variables.first(&ENDPOINT), Source::in_variables(variables)?);
        // Variables that suffice are not undone by a profile that is meant for something else.
        let profile = match own_source {
            Some(Source::Keys) if own_url.is_some() => None,
            Some(_) => Profile::selected(variables).ok(),
            None => Some(Profile::selected(variables)?),
        };
        let profile = profile.as_ref();
        let source = Source::choose(own_source, profile, variables)?;

        let profiles_url = profile
            .filter(|_| own_url.is_none())
            .and_then(Profile::endpoint_url);
        // These credentials need no profile. A contender without it would reach AWS with them.
        let other_source = own_source.or(Some(source).filter(|it| *it != Source::Profile));
        if let (Some(_), Some(other)) = (profiles_url, other_source) {
            return Err(other.beside_an_endpoint());
        }
        let url = own_url.or(profiles_url.map(|it| ("the profile's endpoint_url", it)));
        let region = variables.first(&["AWS_REGION", "AWS_DEFAULT_REGION"]);
        let region = region.or_else(|| Some(("the profile's region", profile?.get("region")?)));
        let endpoint = Endpoint::new(bucket, url, region)?;

        let bundle = variables.first(&["AWS_CA_BUNDLE"]).or_else(|| {
            let path = profile
                .filter(|_| source == Source::Profile)?
                .get("ca_bundle")?;
            Some(("the profile's ca_bundle", path))
        });
        let transport = Transport::new(bundle)?;
        let mut credentials = Credentials::new(source, variables, &endpoint.region, &transport);
        if profiles_url.is_some() {
            credentials.refuse_an_instance_role();
        }
        Ok(Self {
            endpoint,
            credentials,
            transport,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const KEYS: &str = "aws_access_key_id = id\naws_secret_access_key = secret\n";
    const OWN_KEYS: [(&str, &str); 2] =
        [("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "s")];

    /// The server and the region, or the refusal. No request is made.
    fn reached(config: &str, variables: &[(&str, &str)]) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, config).unwrap();
        let path = file.path().to_str().unwrap();
        let base = [
            ("AWS_CONFIG_FILE", path),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ];
        let variables = Variables::new(base.iter().chain(variables).copied());
        match Settings::read("locks", &variables) {
            Ok(Settings { endpoint, .. }) => format!("{} {}", endpoint.server(), endpoint.region),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_profile_names_its_server_in_any_of_the_usual_ways() {
        let plain = format!("[default]\n{KEYS}region = r\nendpoint_url = http://127.0.0.1:1\n");
        let services = format!(
            "[default]\n{KEYS}region = r\nendpoint_url = http://127.0.0.1:2\nservices = own\n\n\
             [services own]\nsts =\n  endpoint_url = http://127.0.0.1:3\n\
             s3 =\n  endpoint_url = http://127.0.0.1:1\n"
        );
        for config in [plain, services] {
            let saved_on_windows = format!("\u{feff}{}", config.replace('\n', "\r\n"));
            for config in [config, saved_on_windows] {
                assert_eq!(reached(&config, &[]), "http://127.0.0.1:1 r", "{config}");
            }
        }
    }

    #[test]
    fn variables_come_before_the_profile() {
        let config = format!("[profile a]\n{KEYS}region = r\nendpoint_url = http://127.0.0.1:1\n");
        let variables = [
            ("AWS_DEFAULT_PROFILE", "a"),
            ("AWS_DEFAULT_REGION", "own\r"),
            ("AWS_ENDPOINT_URL", "http://127.0.0.1:2"),
            ("AWS_ENDPOINT_URL_S3", " http://127.0.0.1:3/ "),
        ];
        assert_eq!(reached(&config, &variables), "http://127.0.0.1:3 own");
    }

    #[test]
    fn a_profile_does_not_move_credentials_that_need_none() {
        let config = format!("[default]\n{KEYS}endpoint_url = http://127.0.0.1:1\n");
        let web_identity = [
            ("AWS_WEB_IDENTITY_TOKEN_FILE", "token"),
            ("AWS_ROLE_ARN", "arn"),
        ];
        let container = [("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://127.0.0.1:2")];
        for own in [&OWN_KEYS[..], &web_identity, &container] {
            let said = reached(&config, own);
            assert!(
                said.contains("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"),
                "{said}"
            );
            let on_aws = [own, &[("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "TRUE")]].concat();
            let aws = "https://s3.us-east-1.amazonaws.com us-east-1";
            assert_eq!(reached(&config, &on_aws), aws);
            assert_eq!(reached("[damaged", own), aws);
        }
    }

    #[test]
    fn a_profile_that_cannot_be_used_is_named() {
        for (config, variable, advice) in [
            (
                "[default]\nregion = r\n",
                ("AWS_PROFILE", "typo"),
                "no profile typo",
            ),
            ("[damaged", ("AWS_PROFILE", "a"), "cannot be understood"),
            ("", ("AWS_SHARED_CREDENTIALS_FILE", "/dev/zero"), "4 MiB"),
            (
                "[default]\nregion = r\n",
                ("AWS_PROFILE", ""),
                "no credentials",
            ),
        ] {
            let said = reached(config, &[variable]);
            assert!(said.contains(advice), "{said}");
        }
    }
}
