//! Stores of earlier formats.

use super::*;

const HINT: &str = "resume the run once more to send it again";

#[test]
fn an_early_sqlite_store_is_refused_untouched() {
    let place = Place::sqlite();
    place.execute("CREATE TABLE runs (key INTEGER); PRAGMA user_version = 5");
    let before = fs::read(place.file()).unwrap();
    let error = Store::open(place.home.path(), false).err().unwrap();
    assert!(matches!(error, Error::Older { found: 5, oldest: 6 }));
    assert!(error.cure().contains("0.1.0"));
    assert_eq!(fs::read(place.file()).unwrap(), before);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_early_postgres_store_is_refused_untouched() {
    let place = Place::postgres();
    place.execute("CREATE TABLE leat_format AS SELECT 2::bigint AS version");
    let store = place.open();
    assert!(matches!(store.read(|db| db.run("a")).await, Err(Error::Older { found: 2, oldest: 3 })));
    assert!(matches!(store.write(|db| db.run("a")).await, Err(Error::Older { found: 2, oldest: 3 })));
    assert_eq!(place.texts("SELECT version FROM leat_format"), ["2"]);
}

#[test]
fn a_new_sqlite_store_has_the_tables_of_a_migrated_one() {
    let columns = "SELECT concat_ws(' ', t.name, c.name, c.type, c.\"notnull\", c.dflt_value, c.pk)
        FROM sqlite_schema AS t, pragma_table_info(t.name) AS c WHERE t.name NOT LIKE 'words%' ORDER BY t.name, c.cid";
    let indexes = "SELECT coalesce(sql, name) FROM sqlite_schema WHERE type = 'index' ORDER BY name";
    let new = Place::sqlite();
    new.open();
    let released = Place::released_sqlite();
    released.open();
    for query in [columns, indexes] {
        assert_eq!(new.texts(query), released.texts(query));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_new_postgres_store_has_the_tables_of_a_migrated_one() {
    let columns =
        "SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default, collation_name)
        FROM information_schema.columns WHERE table_schema = 'public' AND table_name <> 'vectors'
        ORDER BY table_name, ordinal_position";
    let indexes = "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' AND tablename <> 'vectors' ORDER BY 1";
    let new = Place::postgres();
    assert!(run_ids(&new.open()).await.is_empty());
    let released = Place::released_postgres();
    run_ids(&released.open()).await;
    for query in [columns, indexes] {
        assert_eq!(new.texts(query), released.texts(query));
    }
}

/// Adds to a released store a run whose failure is in a blob, and one whose user data only looks like a failure.
/// The user data shares that blob.
fn add_awkward_runs(place: &Place) {
    let large = json!({ "message": "m".repeat(4080), "hint": HINT }).to_string();
    let content = if place.database.is_some() { format!("'{large}'") } else { format!("CAST('{large}' AS BLOB)") };
    let blob = json!({ "\u{FDD3}": "large" });
    let failed = json!({ "failed": blob });
    let error = json!({ "error": blob });
    let data = json!({ "outputs": { "failed": blob, "error": { "hint": HINT } } });
    let other_failure = json!({ "failed": { "message": HINT, "hint": "another" } });
    place.execute(&format!(
        "INSERT INTO blobs VALUES ('large', {content});
        INSERT INTO blob_uses VALUES (901, 'large'), (902, 'large');
        INSERT INTO runs (key, id, app, status, started_at, start, result) VALUES
            (901, 'large', 'a', 'failed', 1, 'null', '{error}'), (902, 'data', 'a', 'succeeded', 1, 'null', '{data}');
        INSERT INTO journal VALUES (901, 'large#1', 0, 0, '', 0, '{failed}'),
            (902, 'data#1', 0, 0, '', 0, '{data}'), (902, 'other#1', 1, 0, '', 0, '{other_failure}')"
    ));
}

/// Reads every run, and checks that just the right failures have gained their cause.
async fn assert_migrated(store: &Store) {
    let find_marked = |db: &Db<'_>| {
        let mut marked = Vec::new();
        for run in db.runs(&all_runs())?.into_iter().rev() {
            db.approvals(run.key)?;
            let mut values = vec![(format!("result of {}", run.app), "error", db.result_of(run.key)?)];
            for entry in db.journal(run.key)? {
                values.push((entry.key.to_string(), "failed", entry.outcome.unwrap_or_default()));
            }
            for (name, field, value) in values {
                if value.to_string().contains(r#""cause":"unconfirmed""#) {
                    assert_eq!(value.to_json()[field]["cause"], "unconfirmed");
                    assert_eq!(value.to_json()[field]["hint"], HINT);
                    marked.push(name);
                }
            }
        }
        Ok(marked)
    };
    assert_eq!(store.read(find_marked).await.unwrap(), ["result of order", "confirm#1", "result of a", "large#1"]);
}

/// Every kind of row in a released store has cells of the types that its reader expects.
async fn assert_readable(store: &Store) {
    let read = |db: &Db<'_>| {
        assert!(!db.keys()?.is_empty());
        assert!(!db.agents()?.is_empty());
        assert!(!db.waiting_approvals(100, |_| true)?.is_empty());
        assert!(db.activity(None, 0, i64::MAX, 1)?[0].runs > 0);
        assert!(!db.held_files()?.is_empty());
        let conversation = db.runs(&all_runs())?.iter().find_map(|run| run.conversation).unwrap();
        assert_eq!(db.turns(conversation, None, 100)?.len(), db.conversation(conversation, 100)?.turns.len());
        let base = db.bases()?.into_iter().find(|base| base.model.is_some()).unwrap();
        assert!(!db.sources(&base)?.is_empty());
        let vector = vec![0.5; db.index().dimensions(&base)?.unwrap()];
        let passage = db.passage(db.index().nearest(&base, &vector, 1, None)?[0].0)?.unwrap();
        let word = passage.content.split_whitespace().find(|word| word.chars().all(char::is_alphabetic)).unwrap();
        assert!(!db.index().postings(&base, word)?.is_empty());
        Ok(())
    };
    store.read(read).await.unwrap();
}

#[tokio::test]
async fn sqlite_6_gains_causes() {
    let place = Place::released_sqlite();
    add_awkward_runs(&place);
    let store = place.open();
    assert_migrated(&store).await;
    assert_readable(&store).await;
    assert_eq!(place.texts("SELECT user_version || '' FROM pragma_user_version"), ["11"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_3_gains_causes() {
    let place = Place::released_postgres();
    add_awkward_runs(&place);
    let failed = json!({ "failed": { "hint": HINT } });
    place.execute(&format!(
        "INSERT INTO calls (run, effect, edition, request_hash, outcome, due_at)
        VALUES (901, 'a#1', 0, '', '{failed}', 0)"
    ));
    let store = place.open();
    assert_migrated(&store).await;
    assert_readable(&store).await;
    let calls = store.read(|db| db.calls(db.run("large")?.unwrap().key)).await.unwrap();
    assert_eq!(calls[0].outcome.as_ref().unwrap().to_json()["failed"]["cause"], "unconfirmed");
    assert_eq!(place.texts("SELECT version FROM leat_format"), ["8"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn sqlite_6_is_copied_with_its_causes() {
    let from = Place::released_sqlite();
    add_awkward_runs(&from);
    let to = Place::postgres();
    let copy = || leat_store::copy_to_postgres(from.home.path(), to.database.as_ref().unwrap());
    std::thread::scope(|scope| scope.spawn(copy).join().unwrap()).unwrap();
    let store = to.open();
    assert_migrated(&store).await;
    assert_readable(&store).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_3_keeps_its_odd_characters_and_gets_back_those_that_it_could_not_read() {
    let place = Place::released_postgres();
    place.execute(
        "INSERT INTO runs (key, id, app, status, started_at, end_user, start)
        VALUES (900, 'odd', 'app', 'failed', 1, 'a\u{FDEE}\u{FDEF}', '{\"text\": \"\u{FDEF}\u{FDEE}\"}')",
    );
    let read = |db: &Db<'_>| db.run("odd")?.map(|row| Ok((row.end_user, db.start_of(row.key)?))).unwrap();
    let (user, start) = place.open().read(read).await.unwrap();
    assert_eq!(user.as_deref(), Some("a\u{FDEE}\0"));
    assert_eq!(start.to_json(), json!({"text": "\u{FDEF}\u{FDEE}"}));
}

#[tokio::test]
async fn a_paused_dify_form_stays_its_users_if_it_was_in_the_web_app() {
    let place = Place::released_sqlite();
    for (key, delivery) in [(911, "webapp"), (912, "email"), (913, "webapp, enabled: false")] {
        let start = json!({ "text": format!("type: human-input\ndelivery_methods: [{{type: {delivery}}}]") });
        let question = json!({ "token": delivery });
        let result = json!({ "pending": [question] });
        place.execute(&format!(
            "INSERT INTO runs (key, id, app, status, started_at, start, result)
            VALUES ({key}, '{delivery}', 'a', 'paused', 0, '{start}', '{result}');
            INSERT INTO approvals VALUES ('{delivery}', {key}, 'ask#1', '', NULL, '{question}')"
        ));
    }
    let read = |db: &Db<'_>| {
        let users = db.waiting_approvals(100, |question| question.get("by").is_some())?;
        Ok((Vec::from_iter(users.iter().map(|(_, question)| question.to_json())), db.result_of(users[0].0.key)?))
    };
    let (questions, result) = place.open().read(read).await.unwrap();
    assert_eq!(questions, [json!({ "token": "webapp", "by": ["user"] })]);
    assert_eq!(result.to_json()["pending"], json!(questions));
}
