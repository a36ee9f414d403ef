//! A profile in the AWS CLI's files.

use reqsign_aws_v4::SharedConfig;
use reqsign_core::Context;
use tenure::Error;

use super::io::{Fault, Files};
use crate::variables::Variables;

/// A profile with any of these is meant to give the credentials.
const CREDENTIALS: [&str; 7] = [
    "aws_access_key_id",
    "aws_secret_access_key",
    "credential_process",
    "login_session",
    "role_arn",
    "sso_account_id",
    "sso_role_name",
];
const OTHER_SETTINGS: [&str; 5] = ["ca_bundle", "endpoint_url", "output", "region", "services"];

pub(crate) struct Profile {
    settings: reqsign_aws_v4::Profile,
    endpoint_url: Option<String>,
}

impl Profile {
    pub(super) fn name_in(variables: &Variables) -> &str {
        let named = variables.first(&["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]);
        named.map_or("default", |it| it.1)
    }

    /// The one that the variables name. Only the default one may be missing, and is then empty.
    pub(crate) fn selected(variables: &Variables) -> Result<Self, Error> {
        Self::named(Self::name_in(variables), variables)
    }

    pub(super) fn named(name: &str, variables: &Variables) -> Result<Self, Error> {
        let config = variables.get("AWS_CONFIG_FILE").unwrap_or("~/.aws/config");
        let credentials = variables.get("AWS_SHARED_CREDENTIALS_FILE");
        let files = format!(
            "{config} or {}",
            credentials.unwrap_or("~/.aws/credentials")
        );
        let fault = Fault::default();
        let context = Context::new()
            .with_env(variables.for_reqsign())
            .with_file_read(Files::new(variables, &fault));
        let load = |files_of: SharedConfig| {
            let loaded = pollster::block_on(files_of.load(&context));
            fault.take().map_or(Ok(()), Err)?;
            loaded.map_err(|_| {
                let why = "cannot be understood: `aws configure list` says where it is wrong";
                Error::invalid(format!("{files} {why}"))
            })
        };
        let settings = load(SharedConfig::new().with_profile(name))?;
        // A credentials file's sections go by their whole names, and so any section can be read as one.
        let services = settings.get("services").map(|it| {
            let section = SharedConfig::new().with_profile(format!("services {it}"));
            load(section.with_credentials_file(config))
        });
        let services = services.transpose()?;
        let mut for_s3 = services
            .iter()
            .flat_map(|it| it.get("s3"))
            .flat_map(str::lines);
        let for_s3 = for_s3.find_map(|line| {
            let (key, value) = line.split_once('=')?;
            (key.trim() == "endpoint_url").then_some(value.trim())
        });
        let is_ignored = variables
            .get("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS")
            .or(settings.get("ignore_configured_endpoint_urls"))
            .is_some_and(|it| it.eq_ignore_ascii_case("true"));
        let url = for_s3.or(settings.get("endpoint_url"));
        let profile = Self {
            endpoint_url: url
                .filter(|it| !is_ignored && !it.is_empty())
                .map(Into::into),
            settings,
        };
        match name == "default" || profile.has_credentials() || profile.has_any(&OTHER_SETTINGS) {
            true => Ok(profile),
            false => Err(Error::invalid(format!(
                "there is no profile {name} in {files}: `aws configure list-profiles` names those that exist"
            ))),
        }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.settings.get(key).filter(|it| !it.is_empty())
    }

    pub(crate) fn endpoint_url(&self) -> Option<&str> {
        self.endpoint_url.as_deref()
    }

    pub(super) fn has_credentials(&self) -> bool {
        self.has_any(&CREDENTIALS)
    }

    fn has_any(&self, keys: &[&str]) -> bool {
        keys.iter().any(|it| self.get(it).is_some())
    }
}
