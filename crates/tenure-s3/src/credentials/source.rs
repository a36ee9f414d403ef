//! Where the credentials come from. That is settled when the store is opened, so that a fault never changes who we are.

use std::fmt;

use tenure::Error;

use super::Profile;
use crate::variables::Variables;

pub(super) const HOW_TO_SET: &str =
    "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a profile in AWS_PROFILE";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Keys,
    WebIdentity,
    Profile,
    Container,
    Instance,
}

impl Source {
    /// The first that the variables set up by themselves.
    pub(crate) fn in_variables(variables: &Variables) -> Result<Option<Self>, Error> {
        let pair = |one, other| match (variables.get(one), variables.get(other)) {
            (Some(_), None) => Err(Error::invalid(format!("{one} is set, so set {other} too"))),
            (one, _) => Ok(one.is_some()),
        };
        let (id, secret) = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY");
        let container = [
            "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
            "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        ];
        Ok(if pair(secret, id)? || pair(id, secret)? {
            Some(Self::Keys)
        } else if pair("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN")? {
            Some(Self::WebIdentity)
        } else {
            variables.first(&container).map(|_| Self::Container)
        })
    }

    /// The one that the AWS CLI would take.
    pub(crate) fn choose(
        in_variables: Option<Self>,
        profile: Option<&Profile>,
        variables: &Variables,
    ) -> Result<Self, Error> {
        let is_role = profile.is_some_and(|it| it.get("role_arn").is_some());
        match in_variables {
            Some(Self::Keys) => Ok(Self::Keys),
            Some(Self::WebIdentity) if !is_role => Ok(Self::WebIdentity),
            _ if profile.is_some_and(Profile::has_credentials) => Ok(Self::Profile),
            Some(source) => Ok(source),
            None if may_ask_instance(variables) => Ok(Self::Instance),
            None => Err(Error::denied(format!(
                "there are no credentials for S3: {HOW_TO_SET}"
            ))),
        }
    }

    /// The refusal where a profile names a server, although this source needs no profile.
    pub(crate) fn beside_an_endpoint(self) -> Error {
        Error::invalid(format!(
            "the AWS profile has an endpoint_url, but {self} may be meant for AWS itself, which would \
             be another store: name the server in AWS_ENDPOINT_URL, or set \
             AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true to use AWS"
        ))
    }
}

/// Whatever is not plainly "no" switches it off, which is the harmless mistake.
pub(super) fn may_ask_instance(variables: &Variables) -> bool {
    let is_off = variables.get("AWS_EC2_METADATA_DISABLED");
    is_off.is_none_or(|it| it.eq_ignore_ascii_case("false") || it == "0")
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Keys => "the keys in AWS_ACCESS_KEY_ID",
            Self::WebIdentity => "the web identity in AWS_WEB_IDENTITY_TOKEN_FILE",
            Self::Profile => "the AWS profile",
            Self::Container => "the container's role",
            Self::Instance => "the instance's role",
        })
    }
}
