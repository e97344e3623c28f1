//! The credentials of Azure, AWS and Google. Every token and metadata service is one on loopback.

use super::mock::*;
use super::*;
use crate::support::{Server, assert_has};

const AWS_KEYS: &str = "AWS_ACCESS_KEY_ID=AKIDTEST\nAWS_SECRET_ACCESS_KEY=secret\n";

/// A flow that calls the mock twice, and has no key for it.
fn without_key(mock: &Mock) -> Folder {
    let flow = "steps: [{id: a, type: llm, prompt: Hi}, {id: b, type: llm, prompt: Hi}]\noutputs: {}";
    let keys = ["AZURE_OPENAI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK", "VERTEX_API_KEY"];
    keys.iter().fold(mock.serves(Folder::with_flow(flow)), |folder, key| folder.env(key, ""))
}

fn token_service() -> Server {
    Server::start(|_, reply| {
        reply.json(&json!({"access_token": "granted", "token_type": "Bearer", "expires_in": 3600}))
    })
}

/// Answers as a container's agent and STS do.
fn aws_services() -> Server {
    Server::start(|request, reply| {
        let expiration = "2099-01-01T00:00:00Z";
        match &*request.path {
            "/container" => reply.json(&json!({
                "Code": "Success",
                "AccessKeyId": "ASIAGIVEN",
                "SecretAccessKey": "secret",
                "Token": "given",
                "Expiration": expiration,
            })),
            _ => {
                let is_web = format!("{}{}", request.path, request.body).contains("WithWebIdentity");
                let action = if is_web { "AssumeRoleWithWebIdentity" } else { "AssumeRole" };
                let credentials = format!(
                    "<Credentials><AccessKeyId>ASIAGIVEN0000000</AccessKeyId><SecretAccessKey>secret</SecretAccessKey>\
                     <SessionToken>given</SessionToken><Expiration>{expiration}</Expiration></Credentials>"
                );
                reply.text(
                    200,
                    &format!("<{action}Response><{action}Result>{credentials}</{action}Result></{action}Response>"),
                );
            }
        }
    })
}

#[test]
fn azure_takes_a_token_or_gets_one_for_a_service_principal() {
    let mock = Mock::saying(Azure, "Hello");
    without_key(&mock).env("AZURE_OPENAI_AD_TOKEN", "given").outputs(json!({}));
    assert_eq!(mock.last().headers["authorization"], "Bearer given");

    let entra = token_service();
    let principal = "AZURE_TENANT_ID=shop\nAZURE_CLIENT_ID=leat\nAZURE_CLIENT_SECRET=secret";
    without_key(&mock).file(".env", principal).env("AZURE_AUTHORITY_HOST", &entra.url).outputs(json!({}));
    assert_eq!(mock.last().headers["authorization"], "Bearer granted");
    assert_eq!(entra.paths(), ["/shop/oauth2/v2.0/token"]);
    assert_has(&entra.requests()[0].body, &["grant_type=client_credentials", "cognitiveservices.azure.com"]);
}

#[test]
fn bedrock_is_signed_with_whatever_credentials_the_usual_chain_finds() {
    let services = aws_services();
    let url = &services.url;
    let role = "arn:aws:iam::123456789012:role/leat";
    let config =
        format!("[profile work]\nregion = eu-west-1\n[profile admin]\nrole_arn = {role}\nsource_profile = work\n");
    for (variables, key, region) in [
        (AWS_KEYS.to_owned(), "AKIDTEST", "us-east-1"),
        (format!("{AWS_KEYS}AWS_REGION=ap-south-1"), "AKIDTEST", "ap-south-1"),
        ("AWS_PROFILE=work".into(), "AKIDWORK", "eu-west-1"),
        ("AWS_PROFILE=admin".into(), "ASIAGIVEN", "us-east-1"),
        (format!("AWS_WEB_IDENTITY_TOKEN_FILE=identity\nAWS_ROLE_ARN={role}"), "ASIAGIVEN", "us-east-1"),
        (format!("AWS_CONTAINER_CREDENTIALS_FULL_URI={url}/container"), "ASIAGIVEN", "us-east-1"),
    ] {
        let mock = Mock::saying(Bedrock, "Hello");
        without_key(&mock)
            .env("AWS_ENDPOINT_URL_STS", url)
            // Keeps a request on loopback even if that address were passed over.
            .env("HTTPS_PROXY", url)
            .file(".env", &variables)
            .file("identity", "a.b.c")
            .file("user/.aws/config", &config)
            .file("user/.aws/credentials", "[work]\naws_access_key_id = AKIDWORK\naws_secret_access_key = secret\n")
            .outputs(json!({}));
        let headers = mock.last().headers;
        let signed = [&format!("AWS4-HMAC-SHA256 Credential={key}"), &*format!("/{region}/bedrock/aws4_request")];
        assert_has(&headers["authorization"], &signed);
        assert_eq!(headers.contains_key("x-amz-security-token"), key == "ASIAGIVEN", "{variables}");
    }
}

#[test]
fn geo_stands_for_the_regions_part_of_the_world() {
    for (region, area) in [("us-west-2", "us"), ("eu-central-1", "eu"), ("ap-northeast-1", "apac")] {
        let mock = Mock::saying(Bedrock, "Hello");
        mock.serves(hello())
            .env("AWS_REGION", region)
            .env("LEAT_MODEL", "bedrock/geo.amazon.nova-v1:0")
            .outputs(json!({}));
        assert_eq!(mock.last().path, format!("/model/{area}.amazon.nova-v1%3A0/converse-stream"));
    }
}

#[test]
fn vertex_gets_a_token_for_a_service_account_or_for_gclouds_user() {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap().serialize_pem();
    let account =
        json!({"type": "service_account", "project_id": "shop", "client_email": "leat@shop.test", "private_key": key});
    let user = json!({"type": "authorized_user", "quota_project_id": "shop", "client_id": "a", "client_secret": "b", "refresh_token": "c"});
    for (mut credentials, path, variable, grant) in [
        (account, "account.json", "account.json", "jwt-bearer"),
        (user, "user/.config/gcloud/application_default_credentials.json", "", "refresh_token"),
    ] {
        let tokens = token_service();
        credentials["token_uri"] = format!("{}/token", tokens.url).into();
        let mock = Mock::saying(Vertex, "Hello");
        without_key(&mock)
            .file(path, credentials.to_string())
            .env("GOOGLE_APPLICATION_CREDENTIALS", variable)
            .env("GOOGLE_CLOUD_PROJECT", "")
            // Keeps a request on loopback even if `token_uri` were passed over.
            .env("HTTPS_PROXY", &mock.server.url)
            .outputs(json!({}));
        assert_eq!(mock.last().headers["authorization"], "Bearer granted");
        assert_has(&mock.last().path, &["/projects/shop/locations/global/"]);
        assert_eq!(tokens.paths(), ["/token"]);
        assert_has(&tokens.requests()[0].body, &[grant]);
    }
}

#[test]
fn googles_metadata_service_is_asked_only_where_a_project_is_named() {
    let metadata = token_service();
    let mock = Mock::saying(VertexClaude, "Hello");
    let folder = without_key(&mock).env("GCE_METADATA_HOST", &metadata.url.replace("http://", ""));
    assert_has(&folder.clone().env("GOOGLE_CLOUD_PROJECT", "").error(json!({})), &["there are no credentials"]);
    assert!(metadata.requests().is_empty());

    folder.env("GOOGLE_CLOUD_LOCATION", "europe-west1").outputs(json!({}));
    assert_eq!(mock.last().headers["authorization"], "Bearer granted");
    assert_has(&mock.last().path, &["/locations/europe-west1/"]);
    assert_eq!(metadata.requests()[0].headers["metadata-flavor"], "Google");
}

#[test]
fn missing_credentials_fail_with_the_ways_to_give_them() {
    for (provider, variables, hint) in [
        (Azure, "", "AZURE_CLIENT_SECRET"),
        (Bedrock, "", "AWS_PROFILE"),
        (Bedrock, "AWS_REGION=eu-west-1", "AWS_PROFILE"),
        (Vertex, "GOOGLE_APPLICATION_CREDENTIALS=lost.json", "cannot read the credentials in lost.json"),
    ] {
        let mock = Mock::saying(provider, "Hello");
        assert_has(&without_key(&mock).file(".env", variables).error(json!({})), &["credentials", hint]);
        assert!(mock.server.requests().is_empty());
    }
}
