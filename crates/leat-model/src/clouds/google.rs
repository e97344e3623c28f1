//! Google's Application Default Credentials, and the address of a project's Vertex AI.

use std::path::PathBuf;
use std::sync::Arc;

use leat_core::effect::Failure;
use leat_net::Net;
use reqsign_core::Signer;
use reqsign_google::{Credential, FileCredentialProvider, RequestSigner, VmMetadataCredentialProvider};
use reqwest::Request;
use serde::Deserialize;

use super::{Cloud, Variables, context, sign_with, variable};
use crate::routes::Target;

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const PROJECT_VARIABLES: [&str; 3] = ["VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"];
const LOCATION_VARIABLES: [&str; 3] = ["VERTEX_LOCATION", "GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"];

pub fn is_set_up(variables: &Variables) -> bool {
    variable(variables, &PROJECT_VARIABLES).is_some() || credentials_file(variables).is_some()
}

fn credentials_file(variables: &Variables) -> Option<PathBuf> {
    let of_gcloud = || {
        let usual = variable(variables, &["HOME"]).map(|home| PathBuf::from(home).join(".config/gcloud"));
        let folder = variable(variables, &["CLOUDSDK_CONFIG"]).map(PathBuf::from).or(usual)?;
        Some(folder.join("application_default_credentials.json")).filter(|path| path.is_file())
    };
    variable(variables, &["GOOGLE_APPLICATION_CREDENTIALS"]).map(PathBuf::from).or_else(of_gcloud)
}

/// What a file of credentials says besides them.
#[derive(Default, Deserialize)]
struct Details {
    project_id: Option<String>,
    quota_project_id: Option<String>,
    token_uri: Option<String>,
}

pub struct Account {
    project: Option<String>,
    signer: Signer<Credential>,
}

impl Account {
    pub async fn load(variables: &Variables, net: &Arc<Net>) -> Result<Account, Failure> {
        let signer = RequestSigner::new("aiplatform").with_scope(SCOPE);
        let Some(path) = credentials_file(variables) else {
            let provider = VmMetadataCredentialProvider::new().with_scope(SCOPE);
            return Ok(Account {
                project: None,
                signer: Signer::new(context::new(variables, net, None), provider, signer),
            });
        };
        let unreadable = |cause: String| {
            Failure::fatal(format!("cannot read the credentials in {}: {cause}", path.display()))
                .hint(Cloud::Google.hint())
        };
        let bytes = tokio::fs::read(&path).await.map_err(|error| unreadable(error.to_string()))?;
        let details: Details = serde_json::from_slice(&bytes).map_err(|error| unreadable(error.to_string()))?;
        let provider = FileCredentialProvider::new(path.to_string_lossy()).with_scope(SCOPE);
        Ok(Account {
            project: details.project_id.or(details.quota_project_id),
            signer: Signer::new(context::new(variables, net, details.token_uri), provider, signer),
        })
    }

    pub fn complete(&self, target: &mut Target, variables: &Variables) -> Result<(), Failure> {
        let project = variable(variables, &PROJECT_VARIABLES).or(self.project.as_deref());
        if project.is_none() && target.base_url.contains("{project}") {
            return Err(Failure::fatal("no Google Cloud project is named").hint("set GOOGLE_CLOUD_PROJECT"));
        }
        let location = variable(variables, &LOCATION_VARIABLES).unwrap_or("global");
        let host = match location {
            "global" => "aiplatform.googleapis.com".to_owned(),
            "us" | "eu" => format!("aiplatform.{location}.rep.googleapis.com"),
            region => format!("{region}-aiplatform.googleapis.com"),
        };
        for (gap, text) in [("{host}", &*host), ("{project}", project.unwrap_or_default()), ("{location}", location)] {
            target.base_url = target.base_url.replace(gap, text);
        }
        Ok(())
    }

    pub async fn sign(&self, request: &mut Request) -> Result<(), Failure> {
        sign_with(&self.signer, Cloud::Google, request).await
    }
}
