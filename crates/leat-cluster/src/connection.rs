//! Reaching Temporal, and saying why it cannot be reached.

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use leat_project::Problem;
use leat_settings::TemporalSettings;
use temporalio_client::tonic::{self, IntoRequest};
use temporalio_client::{Client, ClientOptions, ClientTlsOptions, Connection, ConnectionOptions, TlsOptions, Url};
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeNamespaceRequest;

pub async fn connect(settings: &TemporalSettings) -> Result<Client, Problem> {
    let tls = tls(settings)?;
    let TemporalSettings { address, namespace, .. } = settings;
    let url = Url::parse(&format!("{}://{address}", if tls.is_some() { "https" } else { "http" }));
    let url = url.ok().filter(|url| url.path() == "/" && address.contains(':')).ok_or_else(|| {
        Problem::invalid(format!("`{address}` is not an address for Temporal"))
            .hint("write it as HOST:PORT, such as temporal.example.com:7233")
    })?;
    let options = ConnectionOptions::new(url)
        .connect_timeout(Duration::from_secs(10))
        .maybe_tls_options(tls)
        .maybe_api_key(settings.api_key.clone())
        // Temporal Cloud routes a request that has an API key by this.
        .headers([("temporal-namespace".to_owned(), namespace.clone())].into());
    let connection = Connection::connect(options.build()).await.map_err(|error| unusable(settings, &error))?;
    let request = DescribeNamespaceRequest { namespace: namespace.clone(), ..Default::default() };
    let found = connection.workflow_service().describe_namespace(request.into_request()).await;
    found.map_err(|error| unusable(settings, &error))?;
    Client::new(connection, ClientOptions::new(namespace).build()).map_err(|error| unusable(settings, &error))
}

fn tls(settings: &TemporalSettings) -> Result<Option<TlsOptions>, Problem> {
    let read = |path: &Option<PathBuf>| {
        let unreadable = |path: &PathBuf, error| {
            Problem::invalid(format!("cannot read {}: {error}", path.display()))
                .hint("a path under [temporal] starts from the folder of leat.toml")
        };
        let pem = |path: &PathBuf| match std::fs::read_to_string(path) {
            Ok(text) if text.contains("-----BEGIN ") => Ok(text.into_bytes()),
            Ok(_) => Err(Problem::invalid(format!("{} is not a PEM file", path.display()))
                .hint("it should have a line that starts with -----BEGIN")),
            Err(error) => Err(unreadable(path, error)),
        };
        path.as_ref().map(pem).transpose()
    };
    let client = match (read(&settings.cert_file)?, read(&settings.key_file)?) {
        (Some(cert), Some(key)) => Some(ClientTlsOptions::builder().client_cert(cert).client_private_key(key).build()),
        (None, None) => None,
        _ => return Err(Problem::invalid("[temporal] has only one of `cert_file` and `key_file`").hint("give both")),
    };
    let authority = read(&settings.ca_file)?;
    let name = settings.server_name.clone();
    let implied = settings.api_key.is_some() || authority.is_some() || name.is_some() || client.is_some();
    let options = TlsOptions::builder().maybe_server_root_ca_cert(authority).maybe_domain(name);
    Ok(settings.tls.unwrap_or(implied).then(|| options.maybe_client_tls_options(client).build()))
}

pub fn unusable(settings: &TemporalSettings, error: &(dyn Error + 'static)) -> Problem {
    Problem::failed(format!("cannot use Temporal at {}: {}", settings.address, described(error)))
        .hint("check that it is running, and whether it needs `tls = true` under [temporal] or LEAT_TEMPORAL_API_KEY")
}

/// The innermost cause, which is the one in plain words.
pub fn described(error: &(dyn Error + 'static)) -> String {
    let status = match error.downcast_ref() {
        Some(temporalio_client::errors::ClientConnectError::SystemInfoCallError(status)) => status,
        _ => error,
    };
    let cause = std::iter::successors(Some(status), |error| (*error).source()).last().unwrap_or(error);
    cause.downcast_ref::<tonic::Status>().map_or_else(|| cause.to_string(), |status| status.message().to_owned())
}
