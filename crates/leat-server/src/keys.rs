//! Making and finding keys.

use leat_core::print;
use leat_project::Problem;
use leat_runtime::services::History;
pub use leat_store::{Key, KeyKind};

/// A key's beginning is its id.
pub fn id_of(key: &str) -> String {
    key.trim().chars().take(13).collect()
}

/// Gives the key itself, which is not stored. It has too many random bits for a slow hash to add anything.
pub async fn create(store: &History, key: Key) -> Result<String, Problem> {
    let secret = format!("leat-{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple());
    let key = Key { id: id_of(&secret), created_at: leat_store::now(), ..key };
    let hash = print::sha256(&secret);
    store.write(move |db| db.add_key(&hash, &key)).await.map(|()| secret)
}

pub async fn find(store: &History, secret: &str) -> Result<Option<Key>, Problem> {
    let hash = print::sha256(secret.trim());
    store.read(move |db| db.key(&hash)).await
}

/// By its id, or by the key itself. Says whether there was one.
pub async fn revoke(store: &History, id_or_key: &str) -> Result<bool, Problem> {
    let id = id_of(id_or_key);
    store.write(move |db| db.revoke_key(&id)).await
}
