//! The store through its public surface, on SQLite and on PostgreSQL.

mod migrations;
mod sharing;

use std::fs;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Waker};

use leat_core::effect::EffectKey;
use leat_core::{Status, Value};
use leat_store::{
    Approval, ApprovalState, Database, Db, Entry, EntryKey, Error, Files, Key, KeyKind, NewCall, NewRun, Prune, Result,
    RunFilter, RunKey, Scope, Signal, Store,
};
use serde_json::json;
use tempfile::TempDir;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use self::sharing::{
    any_text_and_any_value_come_back, every_version_of_a_growing_value_takes_little_more_room_than_the_last,
};

/// Where a test's store is: a folder, and perhaps a PostgreSQL database of its own.
struct Place {
    home: TempDir,
    database: Option<Database>,
}

impl Place {
    fn sqlite() -> Place {
        Place { home: TempDir::new().unwrap(), database: None }
    }

    fn postgres() -> Place {
        let server = std::env::var("LEAT_TEST_POSTGRES").expect("LEAT_TEST_POSTGRES names a server");
        let name = format!("store_{}", uuid::Uuid::new_v4().simple());
        on_postgres(&server, &format!("CREATE DATABASE {name}"));
        let url = format!("{}/{name}?sslmode=disable", server.rsplit_once('/').unwrap().0);
        Place { database: Some(Database { url, folder: PathBuf::new(), cert_file: None }), ..Place::sqlite() }
    }

    fn released_sqlite() -> Place {
        let place = Place::sqlite();
        fs::write(place.file(), fs::read(fixture("sqlite-6/home/leat.db")).unwrap()).unwrap();
        place
    }

    fn released_postgres() -> Place {
        let place = Place::postgres();
        place.execute(&fs::read_to_string(fixture("postgres-3/dump.sql")).unwrap());
        place
    }

    fn file(&self) -> PathBuf {
        Store::file_in(self.home.path())
    }

    fn open(&self) -> Arc<Store> {
        let store = match &self.database {
            Some(database) => Store::shared(database),
            None => Store::open(self.home.path(), false),
        };
        Arc::new(store.unwrap())
    }

    /// Runs SQL behind the store's back.
    fn execute(&self, sql: &str) {
        match &self.database {
            Some(database) => drop(on_postgres(&database.url, sql)),
            None => rusqlite::Connection::open(self.file()).unwrap().execute_batch(sql).unwrap(),
        }
    }

    /// The first column of a query, which must be text.
    fn texts(&self, sql: &str) -> Vec<String> {
        if let Some(database) = &self.database {
            return on_postgres(&database.url, sql);
        }
        let connection = rusqlite::Connection::open(self.file()).unwrap();
        let mut statement = connection.prepare(sql).unwrap();
        statement.query_map([], |row| row.get(0)).unwrap().map(|text| text.unwrap()).collect()
    }
}

/// Gives the first column. The client blocks, so it gets a thread of its own.
fn on_postgres(url: &str, sql: &str) -> Vec<String> {
    let query = || postgres::Client::connect(url, postgres::NoTls).unwrap().simple_query(sql).unwrap();
    let messages = std::thread::scope(|scope| scope.spawn(query).join().unwrap());
    let first_column = |message| match message {
        postgres::SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
        _ => None,
    };
    messages.into_iter().filter_map(first_column).collect()
}

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../leat/tests/leat/fixtures").join(path)
}

fn create_run(db: &Db<'_>, id: &str) -> Result<RunKey> {
    db.create_run(&NewRun {
        pinned: None,
        files: Vec::new(),
        id: id.into(),
        app: "app".into(),
        conversation: None,
        batch_row: None,
        served_as: None,
        end_user: None,
        started_at: 1,
        start: Value::Null,
    })
}

fn all_runs() -> RunFilter {
    RunFilter { limit: 1000, ..RunFilter::default() }
}

async fn run_ids(store: &Store) -> Vec<String> {
    let runs = store.read(|db| db.runs(&all_runs())).await.unwrap();
    runs.into_iter().rev().map(|run| run.id).collect()
}

async fn status_of(store: &Store, run: RunKey) -> Status {
    store.read(move |db| db.run_by_key(run)).await.unwrap().unwrap().status
}

fn effect(text: &str) -> EffectKey {
    text.parse().unwrap()
}

/// A job that has begun, and does not end until it is released.
struct Held {
    release: mpsc::Sender<()>,
    task: JoinHandle<Result<()>>,
}

impl Held {
    async fn write(store: &Arc<Store>, id: &'static str) -> Held {
        let store = store.clone();
        Held::start(|wait| async move { store.write(move |db| create_run(db, id).map(|_| wait())).await }).await
    }

    async fn read(store: &Arc<Store>) -> Held {
        let store = store.clone();
        Held::start(|wait| async move { store.read(move |db| db.run("").map(|_| wait())).await }).await
    }

    async fn start<F>(job: impl FnOnce(Box<dyn FnOnce() + Send>) -> F) -> Held
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (begin, begun) = oneshot::channel();
        let (release, released) = mpsc::channel();
        let task = tokio::spawn(job(Box::new(move || {
            begin.send(()).unwrap();
            released.recv().unwrap();
        })));
        begun.await.unwrap();
        Held { release, task }
    }

    async fn finish(self) {
        self.release.send(()).unwrap();
        self.task.await.unwrap().unwrap();
    }
}

/// Makes a test for each database out of a function that takes a [`Place`].
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod on_sqlite {
            $(#[tokio::test]
            async fn $test() {
                super::$test(super::Place::sqlite()).await;
            })*
        }

        mod on_postgres {
            $(#[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn $test() {
                super::$test(super::Place::postgres()).await;
            })*
        }
    };
}

on_both!(
    reads_pass_a_write_and_see_it_once_it_returns,
    a_slow_read_holds_up_nothing,
    a_job_that_panics_fails_alone,
    entries_keep_their_keys,
    approvals_say_how_they_stand,
    a_run_is_interrupted_once_its_store_is_closed,
    keys_keep_their_kinds,
    files_are_kept_until_pruned,
    any_text_and_any_value_come_back,
    every_version_of_a_growing_value_takes_little_more_room_than_the_last,
);

async fn reads_pass_a_write_and_see_it_once_it_returns(place: Place) {
    let store = place.open();
    store.write_brief(Scope::Everything, |db| create_run(db, "first")).await.unwrap();
    let write = Held::write(&store, "second").await;
    assert_eq!(run_ids(&store).await, ["first"]);
    write.finish().await;
    assert_eq!(run_ids(&store).await, ["first", "second"]);
}

async fn a_slow_read_holds_up_nothing(place: Place) {
    let store = place.open();
    let read = Held::read(&store).await;
    store.write(|db| create_run(db, "a")).await.unwrap();
    assert_eq!(run_ids(&store).await, ["a"]);
    read.finish().await;
}

async fn a_job_that_panics_fails_alone(place: Place) {
    fn panics(db: &Db<'_>) -> Result<()> {
        create_run(db, "undone")?;
        panic!("on purpose")
    }
    let is_panic = |result: Result<()>| matches!(result, Err(Error::Panicked(message)) if message == "on purpose");
    let store = place.open();
    assert!(is_panic(store.write(panics).await));
    assert!(is_panic(store.write_brief(Scope::Everything, panics).await));
    assert!(is_panic(store.read(|_| panic!("on purpose")).await));

    // Polling queues these three behind the held write, so they commit as one group.
    let held = Held::write(&store, "held").await;
    let mut before = pin!(store.write(|db| create_run(db, "before")));
    let mut panicking = pin!(store.write(panics));
    let mut after = pin!(store.write(|db| create_run(db, "after")));
    let context = &mut Context::from_waker(Waker::noop());
    assert!(before.as_mut().poll(context).is_pending());
    assert!(panicking.as_mut().poll(context).is_pending());
    assert!(after.as_mut().poll(context).is_pending());
    held.finish().await;
    before.await.unwrap();
    assert!(is_panic(panicking.await));
    after.await.unwrap();
    assert_eq!(run_ids(&store).await, ["held", "before", "after"]);
}

async fn entries_keep_their_keys(place: Place) {
    let store = place.open();
    let run = store.write(|db| create_run(db, "a")).await.unwrap();
    let outcome = EntryKey::Outcome(effect("a#1"));
    let definition = EntryKey::Definition(effect("a#1"));
    for key in [outcome.clone(), definition.clone(), EntryKey::Retired(3)] {
        let entry = Entry { key, position: 3, edition: 0, request_hash: String::new(), at: 0, outcome: None };
        store.write(move |db| db.record(run, &entry)).await.unwrap();
    }
    assert_eq!(place.texts("SELECT effect FROM journal ORDER BY effect"), ["a#1", "a#1/", "~3"]);

    let keys = |entries: Vec<Entry>| Vec::from_iter(entries.into_iter().map(|entry| entry.key));
    assert_eq!(keys(store.read(move |db| db.definitions(run)).await.unwrap()), std::slice::from_ref(&definition));
    store.write(move |db| db.forget(run, &definition)).await.unwrap();
    let mut left = keys(store.read(move |db| db.journal(run)).await.unwrap());
    left.sort_by_key(EntryKey::to_string);
    assert_eq!(left, [outcome, EntryKey::Retired(3)]);
}

async fn approvals_say_how_they_stand(place: Place) {
    let states = |db: &Db<'_>| {
        let run = create_run(db, "a")?;
        for (token, due_at) in [("open", None), ("expired", Some(1)), ("closed", None)] {
            let request_hash = String::new();
            let question = "why".into();
            db.ask(run, &Approval { token: token.into(), effect: effect("a#1"), request_hash, due_at, question })?;
        }
        db.withdraw("expired")?;
        db.withdraw("closed")?;
        Ok(["open", "expired", "closed", "unknown"].map(|token| db.approval(token).unwrap().map(|found| found.1)))
    };
    assert_eq!(
        place.open().write(states).await.unwrap(),
        [Some(ApprovalState::Open("why".into())), Some(ApprovalState::Expired), Some(ApprovalState::Closed), None]
    );
}

async fn a_run_is_interrupted_once_its_store_is_closed(place: Place) {
    let owner = place.open();
    let other = place.open();
    let run = owner.write(|db| create_run(db, "a")).await.unwrap();
    assert_eq!(status_of(&owner, run).await, Status::Running);
    assert_eq!(status_of(&other, run).await, Status::Running);
    assert!(owner.read(move |db| db.is_ours(run)).await.unwrap());
    drop(owner);
    // PostgreSQL frees the lock a moment after the connection has closed.
    while status_of(&other, run).await == Status::Running {}
    for (status, count) in [(Status::Interrupted, 1), (Status::Running, 0)] {
        let filter = RunFilter { status: Some(status), ..all_runs() };
        assert_eq!(other.read(move |db| db.runs(&filter)).await.unwrap().len(), count);
    }
}

async fn keys_keep_their_kinds(place: Place) {
    let store = place.open();
    for kind in [KeyKind::Admin, KeyKind::App, KeyKind::Link, KeyKind::Session, KeyKind::Once] {
        let key = Key { id: kind.name().into(), kind, ..Key::default() };
        store.write(move |db| db.add_key(kind.name(), &key)).await.unwrap();
        assert_eq!(store.read(move |db| db.key(kind.name())).await.unwrap().unwrap().kind, kind);
        assert_eq!(json!(kind), kind.name());
    }
}

async fn files_are_kept_until_pruned(place: Place) {
    let shared = place.database.is_some().then(|| place.open());
    let files = Files::new(place.home.path()).shared_through(shared);
    let file = files.put("a.txt", None, b"text".to_vec()).await.unwrap();
    if place.database.is_some() {
        fs::remove_dir_all(place.home.path().join("files")).unwrap();
    }
    let later = leat_store::now() + 3_600_000;
    let store = place.open();
    let upload = file.clone();
    store.write(move |db| db.add_upload("id", "app", "ann", &upload)).await.unwrap();
    let held = || async { store.read(|db| db.held_files()).await.unwrap() };
    files.prune(later, held().await).await.unwrap();
    assert_eq!(files.get(&file).await.unwrap(), b"text");
    assert_eq!(files.get_by_url(&file.url).await.unwrap(), b"text");
    store.write(move |db| db.prune_uploads(later)).await.unwrap();
    files.prune(later, held().await).await.unwrap();
    assert!(files.get(&file).await.unwrap_err().message.contains("not stored here"));
}

#[tokio::test]
async fn reads_pass_a_write_that_waits_for_another_process() {
    let place = Place::sqlite();
    let store = place.open();
    let other = Held::write(&place.open(), "other").await;
    let mut waiting = pin!(store.write(|db| create_run(db, "ours")));
    assert!(waiting.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    assert!(run_ids(&store).await.is_empty());
    other.finish().await;
    waiting.await.unwrap();
    assert_eq!(run_ids(&store).await, ["other", "ours"]);
}

#[test]
fn processes_that_start_together_all_open_the_store() {
    for place in [Place::sqlite(), Place::released_sqlite()] {
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| place.open());
            }
        });
        assert_eq!(place.texts("SELECT user_version || '' FROM pragma_user_version"), ["11"]);
        assert_eq!(place.texts("PRAGMA journal_mode"), ["wal"]);
    }
}

#[tokio::test]
async fn a_closed_store_is_one_file() {
    let place = Place::sqlite();
    let store = place.open();
    store.write(|db| create_run(db, "a")).await.unwrap();
    assert_eq!(run_ids(&store).await, ["a"]);
    drop(store);
    assert!(!place.home.path().join("leat.db-wal").exists());
}

#[tokio::test]
async fn a_store_in_memory_reads_what_it_wrote() {
    let store = Store::in_memory().unwrap();
    store.write_brief(Scope::Everything, |db| create_run(db, "a")).await.unwrap();
    assert_eq!(run_ids(&store).await, ["a"]);
}

#[tokio::test]
async fn a_cell_of_the_wrong_type_is_damage() {
    for change in ["tokens = 'many'", "app = x'00'", "ended_at = 1.5", "status = 'asleep'"] {
        let place = Place::sqlite();
        let store = place.open();
        store.write(|db| create_run(db, "a")).await.unwrap();
        place.execute(&format!("UPDATE runs SET {change}"));
        assert!(matches!(store.read(|db| db.run("a")).await, Err(Error::Damaged(_))), "{change}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn only_a_lost_writer_lets_go_of_runs() {
    let place = Place::postgres();
    let store = place.open();
    let run = store.write(|db| create_run(db, "a")).await.unwrap();
    let holder = store.read(|db| Ok(db.holder())).await.unwrap();
    let still_holds = || {
        let holder = holder.clone();
        store.write(move |db| db.require_holder(&holder))
    };
    let cut_off = |condition: &str| {
        place.texts(&format!(
            "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
            WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()
            AND pid {condition} (SELECT pid FROM pg_locks WHERE locktype = 'advisory')"
        ))
    };

    assert_eq!(cut_off("NOT IN"), ["t"]);
    assert_eq!(status_of(&store, run).await, Status::Running);
    still_holds().await.unwrap();

    assert_eq!(cut_off("IN"), ["t"]);
    assert_eq!(status_of(&store, run).await, Status::Interrupted);
    assert!(matches!(still_holds().await, Err(Error::LetGo)));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_signal_is_owed_until_it_is_sent() {
    let store = Place::postgres().open();
    let owed = |db: &Db<'_>| {
        let run = create_run(db, "a")?;
        db.hand_over(run, false, Some(Signal::Answer))?;
        db.open_call(run, &NewCall { effect: effect("a#1"), edition: 0, request_hash: String::new(), ms: None })?;
        assert_eq!(db.calls(run)?[0].effect, effect("a#1"));
        let mut owed = db.owed_signals(-1000, -1000)?;
        db.ask_to_stop(run, Signal::Stop)?;
        db.signal_sent("a", Signal::Answer)?;
        owed.extend(db.owed_signals(-1000, -1000)?);
        db.signal_sent("a", Signal::Stop)?;
        owed.extend(db.owed_signals(-1000, -1000)?);
        Ok(Vec::from_iter(owed.into_iter().map(|(_, signal)| signal)))
    };
    assert_eq!(store.write(owed).await.unwrap(), [Signal::Answer, Signal::Stop, Signal::Wake]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_servers_log_stays_small_under_steady_writes_and_loses_none() {
    let place = Place::sqlite();
    let store = place.open();
    let log = place.home.path().join("leat.db-wal");
    let mut longest = 0;
    for number in 0..2000 {
        store.write(move |db| create_run(db, &format!("run-{number}"))).await.unwrap();
        longest = longest.max(fs::metadata(&log).unwrap().len());
    }
    assert!(longest < 9 << 20, "the log grew to {longest} bytes");
    store.scrub().await.unwrap();
    assert_eq!(fs::metadata(&log).unwrap().len(), 0);
    assert_eq!(place.texts("SELECT id FROM runs").len(), 2000);
}
