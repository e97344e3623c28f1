//! Microsoft Entra ID's tokens, for an Azure OpenAI resource that takes no keys.

use std::sync::OnceLock;

use leat_core::effect::{Cause, Failure};
use leat_net::Net;
use leat_net::oauth::{ClientCredentials, TokenSource};
use reqwest::Request;
use reqwest::header::{AUTHORIZATION, HeaderValue};

use super::{Cloud, Variables, variable};

const TOKEN: &str = "AZURE_OPENAI_AD_TOKEN";
const AUTHORITY: &str = "https://login.microsoftonline.com";
const SCOPE: &str = "https://cognitiveservices.azure.com/.default";

pub fn is_set_up(variables: &Variables) -> bool {
    variable(variables, &[TOKEN]).is_some() || service_principal(variables).is_some()
}

fn service_principal(variables: &Variables) -> Option<ClientCredentials> {
    let authority = variable(variables, &["AZURE_AUTHORITY_HOST"]).unwrap_or(AUTHORITY).trim_end_matches('/');
    let scheme = if authority.contains("://") { "" } else { "https://" };
    Some(ClientCredentials {
        token_url: format!("{scheme}{authority}/{}/oauth2/v2.0/token", variable(variables, &["AZURE_TENANT_ID"])?),
        trusted_host: true,
        client_id: variable(variables, &["AZURE_CLIENT_ID"])?.to_owned(),
        client_secret: variable(variables, &["AZURE_CLIENT_SECRET"])?.to_owned(),
        scope: Some(SCOPE.to_owned()),
        resource: None,
    })
}

pub async fn sign(
    request: &mut Request,
    source: &OnceLock<TokenSource>,
    variables: &Variables,
    net: &Net,
) -> Result<(), Failure> {
    let token = match (variable(variables, &[TOKEN]), service_principal(variables)) {
        (None, Some(principal)) => {
            let token = source.get_or_init(|| TokenSource::new(principal)).token(net).await;
            token.map_err(|failure| failure.hint(Cloud::Azure.hint()).caused_by(Cause::Provider))?
        }
        (token, _) => token.unwrap_or_default().into(),
    };
    let value = HeaderValue::try_from(format!("Bearer {token}"));
    let value = value
        .map_err(|_| Failure::fatal("the token has a character that no token has").hint(format!("check {TOKEN}")))?;
    request.headers_mut().insert(AUTHORIZATION, value);
    Ok(())
}
