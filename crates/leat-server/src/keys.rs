//! Making and finding keys.

use leat_core::diagnostic::suggest;
use leat_core::input::Input;
use leat_core::{Map, print};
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

/// The inputs for a key to pin, each as its declared type has it.
pub fn pinned(declared: &[Input], given: Map) -> Result<Map, Problem> {
    let accept = |(name, value): (leat_core::Name, _)| {
        let Some(input) = declared.iter().find(|input| input.name == name) else {
            let hint = suggest(&name, declared.iter().map(|input| &*input.name), "its inputs");
            return Err(Problem::invalid(format!("the app has no input `{name}`")).hint(hint));
        };
        if input.ty.holds_files() {
            return Err(Problem::invalid(format!("input `{name}` is a file, which cannot be pinned")));
        }
        let value = input.accept(&value).map_err(|fault| Problem::invalid(format!("input `{name}` {fault}")))?;
        Ok((name, value))
    };
    given.into_iter().map(accept).collect()
}

pub async fn find(store: &History, secret: &str) -> Result<Option<Key>, Problem> {
    let hash = print::sha256(secret.trim());
    store.read(move |db| db.key(&hash)).await
}

/// By its id, or by the key itself. Says whether there was one.
pub async fn revoke(store: &History, id_or_key: &str) -> Result<bool, Problem> {
    let id = id_of(id_or_key);
    let existed = store.write(move |db| db.revoke_key(&id)).await?;
    store.sync().await.map(|()| existed)
}
