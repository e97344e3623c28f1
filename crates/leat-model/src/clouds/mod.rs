//! The credentials of the three clouds, found where each cloud's own tools look for them.

mod aws;
mod azure;
mod context;
mod google;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use leat_core::effect::{Cause, Failure, FailureKind};
use leat_net::Net;
use leat_net::oauth::TokenSource;
use reqwest::Request;
use tokio::sync::OnceCell;

use crate::routes::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cloud {
    Aws,
    Azure,
    Google,
}

type Variables = BTreeMap<String, String>;

impl Cloud {
    /// Whether anything on this machine speaks of the cloud. A metadata service is asked only if so.
    pub fn is_set_up(self, variables: &Variables) -> bool {
        match self {
            Cloud::Aws => aws::is_set_up(variables),
            Cloud::Azure => azure::is_set_up(variables),
            Cloud::Google => google::is_set_up(variables),
        }
    }

    pub fn hint(self) -> &'static str {
        match self {
            Cloud::Aws => {
                "set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; \
                 for the role of the machine, set AWS_REGION"
            }
            Cloud::Azure => "set AZURE_OPENAI_API_KEY, or AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET",
            Cloud::Google => {
                "set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`; \
                 for the account of the machine, set GOOGLE_CLOUD_PROJECT"
            }
        }
    }
}

/// Each cloud's credentials are loaded when they are first needed, and renewed when they expire.
pub struct Clouds {
    variables: Arc<Variables>,
    net: Arc<Net>,
    aws: OnceCell<aws::Account>,
    azure: OnceLock<TokenSource>,
    google: OnceCell<google::Account>,
}

impl Clouds {
    pub fn new(variables: Arc<Variables>, net: Arc<Net>) -> Clouds {
        Clouds { variables, net, aws: OnceCell::new(), azure: OnceLock::new(), google: OnceCell::new() }
    }

    /// Fills the gaps in a target's address.
    pub async fn complete(&self, target: &mut Target) -> Result<(), Failure> {
        match target.cloud {
            Some(Cloud::Aws) => Box::pin(self.aws()).await?.complete(target),
            Some(Cloud::Google) => Box::pin(self.google()).await?.complete(target, &self.variables)?,
            Some(Cloud::Azure) | None => {}
        }
        Ok(())
    }

    pub async fn sign(&self, cloud: Cloud, request: &mut Request) -> Result<(), Failure> {
        match cloud {
            Cloud::Aws => self.aws().await?.sign(request).await,
            Cloud::Azure => azure::sign(request, &self.azure, &self.variables, &self.net).await,
            Cloud::Google => self.google().await?.sign(request).await,
        }
    }

    async fn aws(&self) -> Result<&aws::Account, Failure> {
        self.aws.get_or_try_init(|| aws::Account::load(&self.variables, &self.net)).await
    }

    async fn google(&self) -> Result<&google::Account, Failure> {
        self.google.get_or_try_init(|| google::Account::load(&self.variables, &self.net)).await
    }
}

/// The first of these variables that has a value.
fn variable<'a>(variables: &'a Variables, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| Some(variables.get(*name)?.trim()).filter(|value| !value.is_empty()))
}

fn unusable(cloud: Cloud, error: &reqsign_core::Error) -> Failure {
    let cause = std::error::Error::source(error).map(|cause| format!(": {cause}")).unwrap_or_default();
    let kind = if error.is_retryable() { FailureKind::Unsent } else { FailureKind::Final };
    Failure::new(kind, format!("the credentials cannot be used: {error}{cause}"))
        .hint(cloud.hint())
        .caused_by(Cause::Provider)
}

/// Adds the headers that a cloud's signer gives.
async fn sign_with<K: reqsign_core::SigningCredential>(
    signer: &reqsign_core::Signer<K>,
    cloud: Cloud,
    request: &mut Request,
) -> Result<(), Failure> {
    let head = http::Request::post(request.url().as_str()).body(());
    let (mut head, ()) =
        head.map_err(|error| Failure::fatal(format!("the address cannot be signed: {error}")))?.into_parts();
    head.headers = std::mem::take(request.headers_mut());
    signer.sign(&mut head, None).await.map_err(|error| unusable(cloud, &error))?;
    *request.headers_mut() = head.headers;
    Ok(())
}
