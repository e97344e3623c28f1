//! SQLite 9 and PostgreSQL 6: who may answer, who holds a file, and what an agent's file said.

use std::collections::BTreeSet;

use leat_core::agent::Settings;
use leat_core::roles::Roles;
use leat_core::{Map, Value, map};
use regex::Regex;

use crate::sql::{Cell, Row, cells};
use crate::{Db, Result, RunKey};

const TABLES: &str = "ALTER TABLE keys ADD COLUMN roles TEXT;
    ALTER TABLE keys ADD COLUMN pinned TEXT NOT NULL DEFAULT '{}';
    ALTER TABLE runs ADD COLUMN pinned TEXT;
    ALTER TABLE runs ADD COLUMN rating_comment TEXT;
    ALTER TABLE turns ADD COLUMN rating_comment TEXT;
    ALTER TABLE closed_approvals ADD COLUMN answer TEXT;
    ALTER TABLE approvals ADD COLUMN notify_at BIGINT DEFAULT 0;
    ALTER TABLE approvals ADD COLUMN notices BIGINT NOT NULL DEFAULT 0;
    CREATE INDEX approvals_to_notify ON approvals (notify_at) WHERE notify_at IS NOT NULL;
    ALTER TABLE agent_files ADD COLUMN root TEXT NOT NULL DEFAULT '';
    ALTER TABLE agent_files ADD COLUMN settings TEXT NOT NULL DEFAULT '{}';
    CREATE TABLE file_holders (hash TEXT NOT NULL, holder TEXT NOT NULL, conversation BIGINT, PRIMARY KEY (hash, holder));
    CREATE INDEX files_of_holder ON file_holders (holder);
    CREATE INDEX files_of_conversation ON file_holders (conversation) WHERE conversation IS NOT NULL;";

/// Each gives a holder, its conversation, and a text that names files.
const FILE_MENTIONS: [&str; 5] = [
    "SELECT id, conversation, start || coalesce(result, '') || coalesce(trace, '') AS said FROM runs",
    "SELECT id, conversation, outcome AS said FROM journal JOIN runs ON runs.key = run",
    "SELECT run_id, conversation, turn AS said FROM turns",
    "SELECT 'conversation ' || key, key, variables || inputs AS said FROM conversations",
    "SELECT id, CAST(NULL AS BIGINT), file AS said FROM uploads",
];

pub fn keep_apart(db: &Db<'_>) -> Result<()> {
    db.sql.script(TABLES)?;
    find_file_holders(db)?;
    find_users_forms(db)?;
    recall_agent_files(db)
}

/// Whatever named a file could reach it, and still can.
fn find_file_holders(db: &Db<'_>) -> Result<()> {
    let address = Regex::new("leat://files/([0-9a-f]{64})").expect("the pattern is valid");
    let hashes = |text: &str| BTreeSet::from_iter(address.captures_iter(text).map(|found| found[1].to_owned()));
    let hold = |hash: &String, holder: &String, conversation: Option<i64>| {
        let insert = "INSERT INTO file_holders (hash, holder, conversation) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
        db.sql.execute(insert, cells![hash, holder, conversation]).map(drop)
    };
    for mentions in FILE_MENTIONS {
        let select = format!("SELECT * FROM ({mentions}) AS mentions WHERE said LIKE '%leat://files/%'");
        for mut row in db.sql.query(&select, &[])? {
            let holder = row.text()?;
            let conversation = row.maybe_integer()?;
            hashes(&row.text()?).iter().try_for_each(|hash| hold(hash, &holder, conversation))?;
        }
    }
    for blob in db.all::<_, Vec<_>>("SELECT hash FROM blobs", &[], Row::text)? {
        let content = db.first("SELECT content FROM blobs WHERE hash = ?1", cells![&blob], Row::bytes)?;
        for hash in hashes(&String::from_utf8_lossy(&content.unwrap_or_default())) {
            let select = "SELECT id, conversation FROM blob_uses JOIN runs ON runs.key = run WHERE hash = ?1";
            for mut row in db.sql.query(select, cells![&blob])? {
                hold(&hash, &row.text()?, row.maybe_integer()?)?;
            }
        }
    }
    Ok(())
}

/// A Dify app's forms are its user's if each is delivered in the web app. All others are for staff.
fn find_users_forms(db: &Db<'_>) -> Result<()> {
    let kind = |name| Regex::new(&format!(r#"type["']?: *["']?{name}\b"#)).expect("the pattern is valid");
    let [form, web_app] = ["human-input", "webapp"].map(kind);
    let switch = Regex::new(r#"enabled["']?: *(true|false)"#).expect("the pattern is valid");
    let for_user = |question: &Value| question.clone().with(map! { "by" => vec![Value::from(Roles::USER)] });
    for run in db.all::<_, Vec<_>>("SELECT DISTINCT run FROM approvals", &[], |row| row.integer().map(RunKey))? {
        let start = db.fields_of_start(run, &["text"])?;
        let text = start.get("text").and_then(Value::as_str).unwrap_or_default();
        // The store cannot read YAML. A delivery's switch is the one nearest to its type.
        let is_on = |delivery: &regex::Match<'_>| {
            let nearest = switch.find_iter(text).min_by_key(|it| it.start().abs_diff(delivery.start()));
            nearest.is_none_or(|it| it.as_str().ends_with("true"))
        };
        if !(1..=web_app.find_iter(text).filter(is_on).count()).contains(&form.find_iter(text).count()) {
            continue;
        }
        let mut tokens = Vec::new();
        // The key of a step in a called flow has its caller's in it.
        let select = "SELECT token, question FROM approvals WHERE run = ?1 AND effect NOT LIKE '%#%/%'";
        for mut row in db.sql.query(select, cells![run.0])? {
            let token = row.text()?;
            let question = db.pack(run, &for_user(&db.unpack(&row.text()?)?))?;
            db.sql.execute("UPDATE approvals SET question = ?2 WHERE token = ?1", cells![&token, question])?;
            tokens.push(Value::from(token));
        }
        let result = db.result_of(run)?;
        if let Some(pending) = result.get("pending").and_then(Value::as_array) {
            let is_users = |question: &Value| question.get("token").is_some_and(|token| tokens.contains(token));
            let pending: Value =
                pending.iter().map(|it| if is_users(it) { for_user(it) } else { it.clone() }).collect();
            let result = db.pack(run, &result.with(map! { "pending" => pending }))?;
            db.sql.execute("UPDATE runs SET result = ?2 WHERE key = ?1", cells![run.0, result])?;
        }
    }
    Ok(())
}

/// Where an agent has one file, that file said whatever was applied.
fn recall_agent_files(db: &Db<'_>) -> Result<()> {
    let files: Vec<String> = db.all("SELECT file FROM agent_files", &[], Row::text)?;
    let name_of = |file: &str| file.split('/').next().unwrap_or_default().to_owned();
    for file in files.iter().filter(|file| files.iter().filter(|it| name_of(it) == name_of(file)).count() == 1) {
        let mut said = Map::new();
        let mut before = Settings::default();
        for revision in db.revisions(&name_of(file))? {
            let after = revision.settings.unwrap_or_default();
            if revision.cause == "apply" {
                said.extend(after.changes_from(&before));
            }
            before = after;
        }
        let said = Cell::from(Value::from(said).to_string());
        db.sql.execute("UPDATE agent_files SET settings = ?2 WHERE file = ?1", &[file.into(), said])?;
    }
    Ok(())
}
