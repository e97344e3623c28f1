//! Files that clients send, and files that they fetch.

use axum::extract::Multipart;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use leat_core::file::File;
use leat_core::input::Input;
use leat_core::{Map, Value, print};
use leat_project::Problem;
use leat_runtime::Pending;
use leat_runtime::attachments::attach_url;
use utoipa::ToSchema;

use crate::Server;
use crate::auth::Caller;
use crate::error::{ApiError, Result};

#[derive(Default, ToSchema)]
pub struct Upload {
    #[schema(value_type = String, format = Binary)]
    pub file: Vec<u8>,
    #[schema(required = false)]
    pub user: String,
    /// For a base's document: its metadata, as a JSON object. A part named `meta` gives one `NAME=VALUE`.
    #[schema(required = false)]
    pub metadata: String,
    #[schema(ignore)]
    pub meta: Vec<String>,
    #[schema(ignore)]
    pub name: String,
    #[schema(ignore)]
    pub media_type: Option<String>,
}

impl Upload {
    /// What a client calls a file, as a name that has no folder in it.
    pub fn file_name(given: &str) -> String {
        let name = given.rsplit(['/', '\\']).next().unwrap_or_default().replace(char::is_control, "");
        if name.trim().trim_matches('.').is_empty() { "file".into() } else { print::excerpt(&name, 200) }
    }

    pub async fn read(mut form: Multipart) -> Result<Upload> {
        let broken =
            |error: axum::extract::multipart::MultipartError| ApiError::of_status(error.status(), &error.body_text());
        let mut upload = Upload::default();
        while let Some(field) = form.next_field().await.map_err(broken)? {
            match field.name() {
                Some("file") if !upload.name.is_empty() => {
                    return Err(ApiError::new(400, "too_many_files", "send one file at a time"));
                }
                Some("file") => {
                    upload.name = Upload::file_name(field.file_name().unwrap_or_default());
                    upload.media_type = field.content_type().map(Into::into);
                    upload.file = field.bytes().await.map_err(broken)?.into();
                }
                Some("user") => upload.user = field.text().await.map_err(broken)?,
                Some("metadata") => upload.metadata = field.text().await.map_err(broken)?,
                Some("meta") => upload.meta.push(field.text().await.map_err(broken)?),
                _ => {}
            }
        }
        if upload.name.is_empty() {
            Err(ApiError::new(400, "no_file_uploaded", "send the file in a part named `file`"))
        } else {
            Ok(upload)
        }
    }
}

impl Caller {
    /// Where this caller's key can fetch the files of a run.
    pub fn files_of(&self, run_id: &str) -> String {
        match self {
            Caller::Admin(_) | Caller::Approver(..) => crate::api::files_of(run_id),
            Caller::App(..) => crate::dify::files_of(run_id),
        }
    }
}

impl Server {
    /// Gives the id by which this user of this app can name it.
    pub(crate) async fn keep_upload(&self, app: &str, upload: Upload) -> Result<(String, File)> {
        let file = self
            .runtime()
            .services
            .stores
            .files
            .put(&upload.name, upload.media_type.as_deref(), upload.file)
            .await
            .map_err(Problem::from)?;
        Ok((self.note_upload(app, &upload.user, file.clone()).await?, file))
    }

    async fn note_upload(&self, app: &str, user: &str, file: File) -> Result<String> {
        let id = uuid::Uuid::new_v4().to_string();
        let [its_id, app, user] = [&id, app, user].map(str::to_owned);
        self.store
            .write_in(leat_store::Scope::named(&id), move |db| db.add_upload(&its_id, &app, &user, &file))
            .await?;
        Ok(id)
    }

    /// It counts as the user's upload, so that it is deleted with them even if no run comes of the request.
    pub(crate) async fn fetch_file(&self, url: &str, app: &str, user: &str) -> Result<Value> {
        let file = attach_url(&self.runtime(), url).await?;
        self.note_upload(app, user, File::of(&file).unwrap_or_default()).await.map(|_| file)
    }

    pub(crate) async fn upload(&self, id: &str, app: &str, user: &str) -> Result<Value> {
        let [id, app, user] = [id, app, user].map(str::to_owned);
        self.store.read(move |db| db.upload(&id, &app, &user)).await?.ok_or_else(|| ApiError::not_found("upload"))
    }

    /// A client names a file by its upload or by a URL. It is never taken at its word for a file that is stored here.
    pub(crate) async fn resolve_files(&self, named: &[Value], app: &str, user: &str) -> Result<Vec<Value>> {
        let mut files = Vec::new();
        for file in named {
            let text = |key| file.get(key).and_then(Value::as_str).filter(|text| !text.is_empty());
            files.push(
                match (
                    text("upload_file_id").filter(|_| text("transfer_method") != Some("remote_url")),
                    text("url").or(text("remote_url")),
                ) {
                    (Some(id), _) => self.upload(id, app, user).await?,
                    (None, Some(url)) => self.fetch_file(url, app, user).await?,
                    (None, None) => return Err(ApiError::invalid("a file needs an `upload_file_id` or a `url`")),
                },
            );
        }
        Ok(files)
    }

    pub(crate) async fn resolve_inputs(
        &self,
        declared: &[Input],
        inputs: &mut Map,
        app: &str,
        user: &str,
    ) -> Result<()> {
        for input in declared.iter().filter(|input| input.ty.holds_files()) {
            let Some(given) = inputs.get_mut(&input.name).filter(|given| !given.is_empty()) else { continue };
            let mut files =
                self.resolve_files(given.as_array().unwrap_or(std::slice::from_ref(given)), app, user).await?;
            *given = if input.ty == leat_core::Type::File && files.len() == 1 { files.remove(0) } else { files.into() };
        }
        Ok(())
    }

    /// A file that a run was given or has made, by the last part of its address.
    pub(crate) async fn file_of_run(&self, run_id: &str, name: &str) -> Result<Response> {
        let bytes = self.runs.file(run_id, name).await?.ok_or_else(|| ApiError::not_found("file"))?;
        Ok(download(name, bytes))
    }
}

/// Text in which the address of each stored file is under `base`.
pub fn with_file_links(text: String, base: &str) -> String {
    if text.contains(File::URL_PREFIX) { text.replace(File::URL_PREFIX, base) } else { text }
}

/// The same, for an approval's prompt.
pub fn with_prompt_links(pending: Pending, base: &str) -> Pending {
    let linked = |text: &str| with_file_links(text.into(), base);
    let prompt_parts = pending.prompt_parts.iter().map(|part| part.map(linked)).collect();
    Pending { prompt: linked(&pending.prompt), prompt_parts, ..pending }
}

/// Whatever a file holds, a browser shows it only if it is a plain picture, and never runs it.
pub fn download(name: &str, bytes: Vec<u8>) -> Response {
    let extension = name.rsplit('.').next().unwrap_or_default().to_lowercase().replace("jpg", "jpeg");
    let (media_type, disposition) = match &*extension {
        "png" | "jpeg" | "gif" | "webp" => (format!("image/{extension}"), "inline"),
        _ => ("application/octet-stream".into(), "attachment"),
    };
    let disposition = format!("{disposition}; filename*=UTF-8''{}", String::from_iter(print::url_encoded(name)));
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_DISPOSITION, disposition),
        (header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'".into()),
    ];
    (headers, bytes).into_response()
}
