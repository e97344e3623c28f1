//! Users' ratings of messages.

use axum::Json;
use axum::extract::{Path, Query, State};
use leat_runtime::pinned_text;
use leat_store::{Db, Rating, RunFilter, RunRow};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use super::messages::turn;
use super::{User, success};
use crate::apps::App;
use crate::error::{ApiError, Result};
use crate::{Server, Shared};

#[derive(Deserialize, ToSchema)]
pub struct Feedback {
    #[serde(flatten)]
    user: User,
    /// `like`, `dislike`, or null to take it back.
    rating: Option<String>,
    /// What the user has to say of it.
    content: Option<String>,
}

/// Rates a message.
#[utoipa::path(post, path = "/v1/messages/{id}/feedbacks", tag = "dify",
    responses((status = 200, description = "Success")))]
pub async fn give(
    State(server): State<Shared>,
    app: App,
    Path(id): Path<String>,
    Json(given): Json<Feedback>,
) -> Result<Json<Value>> {
    server.rate(&app, given.user.required()?, id, Rating { rating: given.rating, comment: given.content }).await?;
    Ok(success())
}

impl Server {
    pub(crate) async fn rate(
        &self,
        app: &App,
        user: &str,
        id: String,
        Rating { rating, comment }: Rating,
    ) -> Result<()> {
        if turn(self, app, user, &id).await.is_err() {
            self.own_run(app, &id, Some(user)).await?;
        }
        if !matches!(rating.as_deref(), None | Some("like" | "dislike")) {
            return Err(ApiError::invalid("`rating` is `like`, `dislike` or null"));
        }
        let comment = comment.filter(|text| !text.is_empty()).map(|text| app.runtime.masker().text(&text).into_owned());
        Ok(self.store.write(move |db| db.rate(&id, &Rating { rating, comment })).await?)
    }
}

#[derive(Deserialize, IntoParams)]
pub struct Page {
    page: Option<u32>,
    limit: Option<u32>,
}

/// The ratings of the app's runs, newest run first.
#[utoipa::path(get, path = "/v1/app/feedbacks", tag = "dify", params(Page),
    responses((status = 200, description = "A page of them")))]
pub async fn list(State(server): State<Shared>, app: App, Query(asked): Query<Page>) -> Result<Json<Value>> {
    let limit = asked.limit.unwrap_or(20).clamp(1, 101) as usize;
    let filter = RunFilter {
        served_as: Some(app.name.clone()),
        pinned: pinned_text(&app.pinned),
        rating: Some(Rating::ANY.into()),
        skip: (asked.page.unwrap_or(1).max(1) as usize - 1) * limit,
        limit,
        ..RunFilter::default()
    };
    let described = move |db: &Db<'_>, run: RunRow| {
        let start = db.fields_of_start(run.key, &["sys"])?;
        let at = jiff::Timestamp::from_millisecond(run.started_at).unwrap_or_default().strftime("%FT%T").to_string();
        Ok(json!({
            "id": run.id,
            "app_id": app.name,
            "conversation_id": start.get("sys").and_then(|sys| sys.get("conversation_id")),
            "message_id": run.id,
            "rating": run.rating.rating,
            "content": run.rating.comment,
            "from_source": "user",
            "from_end_user_id": run.end_user,
            "from_account_id": null,
            "created_at": at,
            "updated_at": at,
        }))
    };
    let read = move |db: &Db<'_>| db.runs(&filter)?.into_iter().map(|run| described(db, run)).collect();
    Ok(Json(json!({ "data": server.store.read::<Value>(read).await? })))
}
