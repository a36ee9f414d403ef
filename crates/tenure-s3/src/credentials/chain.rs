//! Asks reqsign's chain of providers for credentials.

use reqsign_aws_v4::{
    AssumeRoleCredentialProvider, AssumeRoleWithWebIdentityCredentialProvider, Credential,
    DefaultCredentialProvider, ProcessCredentialProvider, ProfileCredentialProvider, RequestSigner,
    SSOCredentialProvider, StaticCredentialProvider,
};
use reqsign_core::{Context, ProvideCredential, Signer};
use tenure::Error;

use super::io::Io;
use super::source::may_ask_instance;
use super::{Profile, Source};
use crate::variables::Variables;

/// How many roles a profile may assume in a row.
const MAX_ROLES: u32 = 8;

pub(super) struct Chain {
    pub(super) variables: Variables,
    region: String,
    /// It remembers a token that it has refreshed.
    sso: SSOCredentialProvider,
}

impl Chain {
    pub(super) fn new(variables: &Variables, region: &str) -> Self {
        let mut variables = variables.clone();
        let profile = Profile::name_in(&variables).to_owned();
        variables.set("AWS_PROFILE", &profile);
        variables.set("AWS_REGION", region);
        variables.set("AWS_STS_REGIONAL_ENDPOINTS", "regional");
        let mut sso = SSOCredentialProvider::new();
        if let Some(url) = variables.get("AWS_ENDPOINT_URL_SSO") {
            sso = sso.with_endpoint(format!(
                "{}/federation/credentials",
                url.trim_end_matches('/')
            ));
        }
        Self {
            variables,
            region: region.into(),
            sso,
        }
    }

    /// The chain goes on to its next provider after a fault, so it is cut off after `source`.
    pub(super) fn ask(&self, source: Source, io: &Io) -> Result<Credential, Error> {
        let chain = DefaultCredentialProvider::builder();
        let chain = match source {
            Source::Profile => return self.of_profile(Profile::name_in(&self.variables), 0, io),
            Source::Keys | Source::WebIdentity => chain.no_ecs().no_imds(),
            Source::Container => chain.no_web_identity().no_imds(),
            Source::Instance if may_ask_instance(&self.variables) => {
                chain.no_web_identity().no_ecs()
            }
            Source::Instance => return Err(Error::denied("AWS_EC2_METADATA_DISABLED is set")),
        };
        let context = io.context(&self.variables.without_profiles());
        provide(chain.build(), &context, io)
    }

    /// `depth` counts the roles that will be assumed with these credentials.
    fn of_profile(&self, name: &str, depth: u32, io: &Io) -> Result<Credential, Error> {
        let profile = Profile::named(name, &self.variables)?;
        let context = io.context(&self.variables);
        let is_interactive = ["mfa_serial", "login_session"].map(|it| profile.get(it).is_some());
        match (profile.get("role_arn"), is_interactive) {
            // A role's own profile may hold the keys for it.
            _ if depth > 0 && profile.get("aws_access_key_id").is_some() => provide(
                ProfileCredentialProvider::new().with_profile(name),
                &context,
                io,
            ),
            (Some(_), [true, _]) | (_, [_, true]) => Err(Error::denied(format!(
                "only the AWS CLI can sign in as {name}: use a profile with \
                 `credential_process = aws configure export-credentials --profile {name}`"
            ))),
            (Some(_), _) if depth >= MAX_ROLES => Err(Error::denied(format!(
                "the source_profile of {name} leads in a circle, or through more than {MAX_ROLES} roles"
            ))),
            (Some(role), _) => self.assume(role, &profile, depth, io),
            (None, _) => {
                let mut chain = DefaultCredentialProvider::builder().sso(self.sso.clone());
                if let Some(command) = profile.get("credential_process") {
                    chain = chain.process(ProcessCredentialProvider::new().with_command(command));
                }
                let chain = chain
                    .with_profile(name)
                    .no_web_identity()
                    .no_ecs()
                    .no_imds();
                provide(chain.build(), &context, io)
            }
        }
    }

    /// The chain itself takes only keys and single sign-on as a role's source, and only AWS's own STS.
    fn assume(
        &self,
        role: &str,
        profile: &Profile,
        depth: u32,
        io: &Io,
    ) -> Result<Credential, Error> {
        let context = io.context(&self.variables);
        let session = profile.get("role_session_name").unwrap_or("tenure");
        if let Some(file) = profile.get("web_identity_token_file") {
            let sts =
                AssumeRoleWithWebIdentityCredentialProvider::with_config(role.into(), file.into());
            return provide(sts.with_role_session_name(session.into()), &context, io);
        }
        let kind = profile
            .get("credential_source")
            .map(str::to_ascii_lowercase);
        let source = match (profile.get("source_profile"), kind.as_deref()) {
            (Some(name), None) => self.of_profile(name, depth + 1, io),
            (None, Some("ecscontainer")) => self.ask(Source::Container, io),
            (None, Some("ec2instancemetadata")) => self.ask(Source::Instance, io),
            _ => Err(Error::denied(
                "beside role_arn, give either a source_profile, or EcsContainer or \
                 Ec2InstanceMetadata as the credential_source",
            )),
        }?;
        let mut keys =
            StaticCredentialProvider::new(&source.access_key_id, &source.secret_access_key);
        if let Some(token) = &source.session_token {
            keys = keys.with_session_token(token);
        }
        let signer = Signer::new(
            context.clone(),
            keys,
            RequestSigner::new("sts", &self.region),
        );
        let mut sts = AssumeRoleCredentialProvider::new(role.into(), signer)
            .with_role_session_name(session.into())
            .with_region(self.region.clone())
            .with_regional_sts_endpoint();
        if let Some(id) = profile.get("external_id") {
            sts = sts.with_external_id(id.into());
        }
        if let Some(seconds) = profile.get("duration_seconds") {
            let wrong = |_| Error::denied("its duration_seconds must be a number");
            sts = sts.with_duration_seconds(seconds.parse().map_err(wrong)?);
        }
        provide(sts, &context, io)
    }
}

fn provide(
    provider: impl ProvideCredential<Credential = Credential>,
    context: &Context,
    io: &Io,
) -> Result<Credential, Error> {
    match (
        pollster::block_on(provider.provide_credential(context)),
        io.fault.take(),
    ) {
        (Ok(Some(found)), _) => Ok(found),
        // Only reqsign knows what to do about a refusal, such as to sign in again.
        (Err(why), Some(Error::Denied { why: cause, .. })) => {
            Err(Error::denied(format!("{cause}; {why}")))
        }
        (_, Some(fault)) => Err(fault),
        (Err(why), None) if why.is_retryable() => Err(Error::unverified(why.to_string())),
        (Err(why), None) => Err(Error::denied(why.to_string())),
        (Ok(None), None) => Err(Error::denied(
            "its settings are incomplete, or its answer cannot be understood",
        )),
    }
}
