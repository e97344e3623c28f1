//! What a store needs when strangers' values and several servers meet in it.

use leat_core::map;

use super::*;

fn text(random: &mut fastrand::Rng, most: usize) -> String {
    let odd = ['a', '"', 'é', '好', '\0', '\u{FDEE}', '\u{FDEF}', '\u{FDD3}', '\u{10FFFF}'];
    (0..random.usize(..=most)).map(|_| odd[random.usize(..odd.len())]).collect()
}

fn value(random: &mut fastrand::Rng, levels: usize) -> Value {
    match random.usize(..if levels == 0 { 2 } else { 5 }) {
        0 => text(random, 3).into(),
        1 => text(random, if levels == 0 { 40 } else { 9000 }).into(),
        2 => (0..random.usize(..400)).map(|_| value(random, 0)).collect(),
        3 => (0..random.usize(..4)).map(|_| value(random, levels - 1)).collect(),
        _ => map! { text(random, 1) => value(random, levels - 1) }.into(),
    }
}

pub async fn any_text_and_any_value_come_back(place: Place) {
    let store = place.open();
    for seed in 0..150 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let id = format!("{seed} {}", text(random, 6));
        let start = Value::from(map! { "\u{FDD3}" => map! { "items" => value(random, 3) } });
        let stored = (id.clone(), start.clone());
        let write = move |db: &Db<'_>| create_run(db, &id).and_then(|run| db.set_start(run, &start).map(|()| run));
        let run = store.write(write).await.unwrap();
        let read = store.read(move |db| Ok((db.run_by_key(run)?.unwrap().id, db.start_of(run)?))).await.unwrap();
        assert!(read == stored, "seed {seed}");
    }
}

pub async fn every_version_of_a_growing_value_takes_little_more_room_than_the_last(place: Place) {
    const VERSIONS: usize = 200;
    let store = place.open();
    let notes: Vec<_> = (0..VERSIONS).map(|number| format!("{number} {}", "note ".repeat(200))).collect();
    for count in 1..=VERSIONS {
        let list: Value = notes[..count].iter().map(|note| Value::from(note.as_str())).collect();
        let start = Value::from(map! { "list" => list, "notes" => notes[..count].concat() });
        store.write(move |db| db.set_start(create_run(db, &count.to_string())?, &start)).await.unwrap();
    }
    let stored =
        || place.texts("SELECT coalesce(sum(length(content)), 0) || '' FROM blobs")[0].parse::<usize>().unwrap();
    let last = 2 * notes.concat().len();
    assert!(stored() < 6 * last, "{} bytes for a last version of {last}", stored());

    let prune = |keep| store.write(move |db| db.prune_some(Prune { started_before: 1, keep }));
    place.execute("UPDATE runs SET status = 'failed', owner = NULL");
    while prune(1).await.unwrap() > 0 {}
    let kept = store.read(|db| db.start_of(db.runs(&all_runs())?[0].key)).await.unwrap();
    assert_eq!(kept.get("notes").unwrap().as_str(), Some(&*notes.concat()));
    assert_eq!(prune(0).await.unwrap(), 1);
    assert_eq!(stored(), 0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn writers_to_different_runs_pass_each_other_and_those_to_one_take_turns() {
    let place = Place::postgres();
    let [first, second] = [place.open(), place.open()];
    let [a, b] = first.write(|db| Ok([create_run(db, "a")?, create_run(db, "b")?])).await.unwrap();
    let start = |note: &str| Value::from(map! { "shared" => "x".repeat(8192), "note" => note });
    let held = Held::start(|wait| {
        let first = first.clone();
        async move { first.write_in(Scope::run(a), move |db| db.set_start(a, &start("first")).map(|()| wait())).await }
    });
    let held = held.await;
    second.write_in(Scope::run(b), move |db| db.set_start(b, &start("other"))).await.unwrap();

    let mut same_run = pin!(second.write_in(Scope::run(a), move |db| db.start_of(a)));
    assert!(same_run.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    while place.texts("SELECT 1 FROM pg_locks JOIN pg_database ON oid = database WHERE NOT granted AND datname = current_database()").is_empty() {}
    held.finish().await;
    assert_eq!(same_run.await.unwrap(), start("first"));
}

#[tokio::test]
async fn an_owner_whose_lock_cannot_be_checked_is_not_taken_for_dead() {
    let place = Place::sqlite();
    let run = place.open().write(|db| create_run(db, "a")).await.unwrap();
    let lock = place.home.path().join("processes").join(&place.texts("SELECT owner FROM runs")[0]);
    // A link to itself can be opened no more than any file can without a descriptor.
    std::os::unix::fs::symlink(&lock, &lock).unwrap();
    let store = place.open();
    assert_eq!(status_of(&store, run).await, Status::Running);
    fs::remove_file(lock).unwrap();
    assert_eq!(status_of(&store, run).await, Status::Interrupted);
}
