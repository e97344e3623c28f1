//! Uploaded files, and the app and user that each belongs to.

use leat_core::Value;
use leat_core::file::File;

use crate::sql::{Row, cells};
use crate::{Db, Result, now};

impl Db<'_> {
    pub fn add_upload(&self, id: &str, app: &str, user: &str, file: &File) -> Result<()> {
        let insert = "INSERT INTO uploads (id, app, end_user, created_at, file) VALUES (?1, ?2, ?3, ?4, ?5)";
        self.sql.execute(insert, cells![id, app, user, now(), Value::of(file).to_string()])?;
        self.give_file(&file.hash, id)
    }

    pub fn upload(&self, id: &str, app: &str, user: &str) -> Result<Option<Value>> {
        let select = "SELECT file FROM uploads WHERE id = ?1 AND app = ?2 AND end_user = ?3";
        self.first(select, cells![id, app, user], Row::json)
    }
}
