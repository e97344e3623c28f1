//! What code cannot do, tried on files and listeners that each test makes for itself.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::code::program;
use crate::support::server::Gate;
use crate::support::{Folder, Server, assert_has, finish, read_until};

/// Runs each row's `v` as Python, one call after another in one leat.
fn interpreter(keys: &str) -> Folder {
    program(
        "python3",
        "import ctypes, os\nscope = {'os': os, 'libc': ctypes.CDLL(None)}\nexec(v, scope)\nreturn {'out': {'r': scope.get('r')}}",
        keys,
    )
}

const BATCH: &[&str] = &["run", "flow.yaml", "--batch", "-", "--concurrency", "1", "--json"];

fn rows(scripts: &[&str]) -> String {
    scripts.iter().map(|script| format!("{}\n", json!({"v": script}))).collect()
}

/// What each script left in `r`, or its error.
fn results(folder: &Folder, scripts: &[&str]) -> Vec<Value> {
    let result = |run: &Value| {
        if run["error"].is_null() { run["outputs"]["out"]["r"].clone() } else { run["error"].to_string().into() }
    };
    folder.leat_with_stdin(BATCH, &rows(scripts)).json_lines().iter().map(result).collect()
}

#[track_caller]
fn assert_refused(folder: &Folder, scripts: &[&str], words: &str) {
    let results = results(folder, scripts);
    assert_eq!(results.len(), scripts.len());
    results.iter().for_each(|result| assert_has(&result.to_string(), &[words]));
}

#[test]
fn code_cannot_read_or_write_outside_its_folder() {
    let folder = interpreter("").file("private.txt", "private");
    let file = folder.path("private.txt");
    let new = folder.path("new.txt");
    let before = fs::metadata(&file).unwrap();
    let attempts = [
        format!("open({file:?}).read()"),
        format!("open({file:?}, 'a').write('x')"),
        format!("open({new:?}, 'w')"),
        format!("os.listdir({:?})", folder.path("")),
        format!("os.truncate({file:?}, 0)"),
        format!("os.open({file:?}, os.O_RDONLY | os.O_TRUNC)"),
        format!("os.remove({file:?})"),
        format!("os.rename({file:?}, 'mine')"),
        format!("os.link({file:?}, 'mine')"),
        "os.listdir('..')".to_owned(),
    ];
    assert_refused(&folder, &attempts.each_ref().map(String::as_str), "PermissionError");
    let own = format!(
        "import shutil\nos.chmod({file:?}, 0o777)\nos.makedirs('a/b')\nopen('x', 'w').write('mine')\nshutil.copy2('x', 'a/b/y')\nr = open('a/b/y').read()"
    );
    assert_eq!(results(&folder, &[&own]), ["mine"]);
    assert_eq!(
        (fs::read_to_string(&file).unwrap(), fs::metadata(&file).unwrap().mode()),
        ("private".into(), before.mode())
    );
    assert!(!new.exists());
}

#[test]
fn code_connects_only_where_the_settings_grant_it() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let connect =
        format!("import socket\nsocket.create_connection(('127.0.0.1', {}))", listener.local_addr().unwrap().port());
    let folder = interpreter("");
    assert_refused(&folder, &[&connect], "`network = true`");
    assert_eq!(results(&folder, &["r = [libc.socket(family, 1, 0) for family in (1, 2, 10)]"]), [json!([-1, -1, -1])]);
    assert!(listener.accept().is_err());

    let server = Server::echo();
    let fetch = format!("from urllib.request import urlopen\nr = urlopen('{}/granted').read().decode()", server.url);
    assert_eq!(
        results(&folder.file("leat.toml", "code.network = true"), &[&fetch, "r = libc.socket(1, 1, 0)"]),
        [json!("/granted"), json!(-1)]
    );
}

#[test]
fn code_sees_nothing_of_leat_or_of_an_earlier_call() {
    let folder = interpreter("").env("LEAT_SECRET_KEY", "hunter2").env("OTHER", "hunter2");
    let leave = "import builtins, random\nbuiltins.left = 1\nopen('left', 'w')\nr = random.random()";
    let look = "import builtins\nr = [hasattr(builtins, 'left'), os.listdir(), [it for it in os.environ if it.startswith(('LEAT', 'OTHER'))]]";
    let open_files = "r = sum(libc.fcntl(it, 1) >= 0 for it in range(3, 200))";
    let seen = results(&folder, &[leave, leave, look, open_files]);
    assert!(seen[0].is_f64() && seen[0] != seen[1], "{seen:?}");
    assert_eq!(seen[2..], [json!([false, [], []]), json!(1)]);

    let folder = program(
        "javascript",
        "const seen = globalThis.left ?? null\nglobalThis.left = 1\nreturn {out: {r: [seen, Math.random()]}}",
        "",
    );
    let seen = results(&folder, &["", ""]);
    assert!(seen[1][0].is_null() && seen[0][1] != seen[1][1], "{seen:?}");
}

#[test]
fn code_cannot_reach_leat_or_start_a_process() {
    let folder = interpreter("");
    let mut child = folder.spawn(BATCH);
    let leat = child.id();
    let scripts = [
        format!("os.kill({leat}, 15)"),
        format!("open('/proc/{leat}/environ').read()"),
        format!("import fcntl\nfcntl.fcntl(1, fcntl.F_SETOWN, {leat})"),
        "import subprocess\nsubprocess.run(['true'])".into(),
        "r = [libc.fork(), libc.execl(b'/bin/true', b'true', None)]".into(),
        "import asyncio\nr = asyncio.run(asyncio.to_thread(lambda: 'threads work'))".into(),
    ];
    child.stdin.take().unwrap().write_all(rows(&scripts.each_ref().map(String::as_str)).as_bytes()).unwrap();
    let runs = finish(child).json_lines();
    runs[..4].iter().for_each(|run| assert_has(&run["error"].to_string(), &["PermissionError"]));
    assert_eq!(
        [&runs[4]["outputs"]["out"]["r"], &runs[5]["outputs"]["out"]["r"]],
        [&json!([-1, -1]), &json!("threads work")]
    );
}

#[test]
fn each_hog_is_stopped_with_its_own_error_and_the_next_call_works() {
    let slow = interpreter("limits: {timeout_ms: 1500}");
    let greedy = interpreter("limits: {memory_bytes: 100000000, max_output_bytes: 100000}")
        .file("leat.toml", "code.main.max_disk_bytes = 3000000");
    let hogs = [
        (&slow, "while True:\n  try:\n    while True: pass\n  except BaseException: pass", "timeout_ms"),
        (&slow, "import time\ntime.sleep(600)", "timeout_ms"),
        (&greedy, "r = []\nwhile True: r.append(bytearray(1 << 20))", "memory_bytes"),
        (&greedy, "f = open('one', 'wb')\nwhile True: f.write(bytes(1 << 20))", "max_disk_bytes"),
        (&greedy, "for n in range(9): open(str(n), 'wb').write(bytes(1 << 20))", "max_disk_bytes"),
        (
            &greedy,
            "import tempfile, time\nfs = [tempfile.TemporaryFile() for _ in range(9)]\nfor f in fs: f.write(bytes(1 << 20))\ntime.sleep(600)",
            "max_disk_bytes",
        ),
        (&greedy, "while True: print('flood')", "printed too much"),
    ];
    for (folder, hog, words) in hogs {
        let seen = results(folder, &[hog, "r = 'next'"]);
        assert_has(&seen[0].to_string(), &[words]);
        assert_eq!(seen[1], "next");
    }
    let flood = program("javascript", "for (;;) console.log('flood')", "limits: {max_output_bytes: 1000}");
    assert_has(&flood.error(json!({})), &["printed too much"]);
}

#[test]
fn calls_run_side_by_side() {
    let arrived = Gate::default();
    let server = Server::start(move |_, reply| {
        arrived.open();
        arrived.wait_for(3);
        reply.text(200, "met");
    });
    let meet = format!("from urllib.request import urlopen\nr = urlopen('{}').read().decode()", server.url);
    let folder = interpreter("").file("leat.toml", "code.network = true");
    folder
        .leat_with_stdin(&["run", "flow.yaml", "--batch", "-", "--concurrency", "3"], &rows(&[meet.as_str(); 3]))
        .exits(0);
}

fn children(process: u32) -> Vec<u32> {
    let is_child = |id: &u32| {
        let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
        status.contains(&format!("\nPPid:\t{process}\n"))
    };
    let ids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    ids.filter(is_child).collect()
}

fn is_alive(process: &u32) -> bool {
    fs::read_to_string(format!("/proc/{process}/status")).is_ok_and(|status| !status.contains("State:\tZ"))
}

fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let held = (0..6000).any(|_| holds() || (std::thread::sleep(std::time::Duration::from_millis(10)), false).1);
    assert!(held, "it never came about that {what}");
}

fn ask(leat: &mut Child, script: &str) {
    leat.stdin.as_mut().unwrap().write_all(rows(&[script]).as_bytes()).unwrap();
}

#[test]
fn a_dead_server_is_replaced_and_none_outlives_leat() {
    let folder = interpreter("");
    fs::create_dir(folder.path("tmp")).unwrap();
    let mut leat = folder.command(BATCH).env("TMPDIR", folder.path("tmp")).spawn().unwrap();
    ask(&mut leat, "r = 1");
    assert_has(&read_until(&mut leat, "\n"), &["succeeded"]);
    let servers = children(leat.id());
    assert_eq!(servers.len(), 2, "one for each language");
    for server in &servers {
        assert!(Command::new("sh").arg("-c").arg(format!("kill -9 {server}")).status().unwrap().success());
    }
    wait_until("the servers died", || !servers.iter().any(is_alive));
    ask(&mut leat, "r = 2");
    assert_has(&read_until(&mut leat, "\n"), &["succeeded"]);

    ask(&mut leat, "while True: pass");
    let servers = children(leat.id());
    let calls = || servers.iter().flat_map(|server| children(*server)).collect::<Vec<_>>();
    wait_until("the call began", || !calls().is_empty());
    let all = [calls(), servers.clone()].concat();
    leat.kill().unwrap();
    leat.wait().unwrap();
    wait_until("all had gone", || !all.iter().any(is_alive));
    assert_eq!(fs::read_dir(folder.path("tmp")).unwrap().count(), 0);
}

#[test]
fn a_flow_without_code_starts_no_server() {
    let folder = Folder::with_flow("answer: done");
    let mut leat = folder.spawn(BATCH);
    ask(&mut leat, "");
    read_until(&mut leat, "\n");
    assert_eq!(children(leat.id()), [0; 0]);
    finish(leat).exits(0);
}

/// The other tests run as whoever runs them. For root, this one also tries the other case.
#[test]
fn an_ordinary_user_is_confined_too() {
    let folder = interpreter("").file("public.txt", "public");
    fs::set_permissions(folder.path(""), fs::Permissions::from_mode(0o777)).unwrap();
    fs::copy(env!("CARGO_BIN_EXE_leat"), folder.path("leat")).unwrap();
    let mut command = Command::new(folder.path("leat"));
    command
        .args(BATCH)
        .arg("--no-history")
        .current_dir(folder.path(""))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    if fs::metadata(folder.path("leat")).unwrap().uid() == 0 {
        command.uid(65534).gid(65534).env_clear().env("PATH", "/usr/local/bin:/usr/bin:/bin");
    }
    // Another test's fork may hold the new file open for writing for a moment.
    let mut leat = std::iter::repeat_with(|| command.spawn())
        .find(|spawned| !spawned.as_ref().is_err_and(|error| error.kind() == std::io::ErrorKind::ExecutableFileBusy))
        .unwrap()
        .unwrap();
    ask(&mut leat, "open('mine', 'w').write('x')");
    ask(&mut leat, &format!("open({:?})", folder.path("public.txt")));
    let runs = finish(leat).json_lines();
    assert_eq!(runs[0]["status"], "succeeded", "{}", runs[0]);
    assert_has(&runs[1]["error"].to_string(), &["PermissionError"]);
}
