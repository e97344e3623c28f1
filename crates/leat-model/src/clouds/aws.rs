//! Signs Bedrock's requests with whatever credentials AWS's own chain finds.

use std::path::Path;
use std::sync::Arc;

use leat_core::effect::Failure;
use leat_core::print;
use leat_net::Net;
use reqsign_aws_v4::{Credential, DefaultCredentialProvider, PercentEncodingMode, RequestSigner, SharedConfig};
use reqsign_core::Signer;
use reqwest::header::HeaderValue;
use reqwest::{Body, Request};

use super::{Cloud, Variables, context, sign_with, unusable, variable};
use crate::routes::Target;

const DEFAULT_REGION: &str = "us-east-1";
const REGION_VARIABLES: [&str; 2] = ["AWS_REGION", "AWS_DEFAULT_REGION"];
const CREDENTIAL_VARIABLES: [&str; 7] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_PROFILE",
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
];

pub fn is_set_up(variables: &Variables) -> bool {
    variable(variables, &REGION_VARIABLES).or(variable(variables, &CREDENTIAL_VARIABLES)).is_some()
        || variable(variables, &["HOME"]).is_some_and(|home| Path::new(home).join(".aws").is_dir())
}

pub struct Account {
    region: String,
    signer: Signer<Credential>,
}

impl Account {
    pub async fn load(variables: &Variables, net: &Arc<Net>) -> Result<Account, Failure> {
        let region = match variable(variables, &REGION_VARIABLES) {
            Some(region) => region.to_owned(),
            None => {
                let context = context::new(variables, net, None);
                let profile = SharedConfig::new().load(&context).await.map_err(|error| unusable(Cloud::Aws, &error))?;
                profile.region().unwrap_or(DEFAULT_REGION).to_owned()
            }
        };
        // STS needs a region too, to give a role.
        let mut variables = variables.clone();
        variables.insert("AWS_REGION".into(), region.clone());
        let context = context::new(&variables, net, None);
        // Every service but S3 signs a path that is encoded twice. It shows in a model's name that has a colon.
        let signer = RequestSigner::new("bedrock", &region).with_percent_encoding_mode(PercentEncodingMode::Double);
        Ok(Account { signer: Signer::new(context, DefaultCredentialProvider::new(), signer), region })
    }

    /// A model's name may begin with `geo.`, for the inference profile of the region's part of the world.
    pub fn complete(&self, target: &mut Target) {
        target.base_url = target.base_url.replace("{region}", &self.region);
        if let Some(model) = target.model_id.strip_prefix("geo.") {
            let area = match self.region.split('-').collect::<Vec<_>>()[..] {
                ["us", "gov", ..] => "us-gov",
                ["ap", ..] => "apac",
                ["eu", ..] => "eu",
                _ => "us",
            };
            target.model_id = format!("{area}.{model}");
        }
    }

    pub async fn sign(&self, request: &mut Request) -> Result<(), Failure> {
        let hash = print::sha256(request.body().and_then(Body::as_bytes).unwrap_or_default());
        request
            .headers_mut()
            .insert("x-amz-content-sha256", HeaderValue::try_from(hash).expect("a hash is hexadecimal"));
        sign_with(&self.signer, Cloud::Aws, request).await
    }
}
