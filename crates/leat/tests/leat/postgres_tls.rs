//! A PostgreSQL server of the test's own, which takes only TLS.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use tempfile::TempDir;

use crate::support::network::{Authority, Identity};
use crate::support::{Folder, assert_has};

struct Postgres {
    folder: TempDir,
    port: u16,
    /// It refuses to run as root.
    user: Option<u32>,
}

impl Postgres {
    fn start(identity: &Identity) -> Postgres {
        const NOBODY: u32 = 65534;
        let postgres = Postgres {
            folder: tempfile::tempdir_in("/tmp").unwrap(),
            port: TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port(),
            user: rustix::process::geteuid().is_root().then_some(NOBODY),
        };
        chown(&postgres.folder, postgres.user, postgres.user).unwrap();
        assert!(postgres.run("initdb", &["--username", "leat", "--auth", "trust", "--encoding", "UTF8", "--no-sync"]));
        let rules = "hostssl all all 127.0.0.1/32 trust";
        for (name, text) in
            [("server.crt", &*identity.certificate), ("server.key", &identity.key), ("pg_hba.conf", rules)]
        {
            let path = postgres.folder.path().join(name);
            fs::write(&path, text).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
            chown(&path, postgres.user, postgres.user).unwrap();
        }
        let options = format!("-h 127.0.0.1 -p {} -k '' -c ssl=on -c fsync=off", postgres.port);
        assert!(postgres.run("pg_ctl", &["start", "--log", "log", "--options", &options]));
        postgres
    }

    fn run(&self, program: &str, args: &[&str]) -> bool {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.folder).env("PGDATA", self.folder.path());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command.output().expect("PostgreSQL's programs are in PATH").status.success()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.run("pg_ctl", &["stop", "--mode", "immediate"]);
    }
}

#[test]
#[ignore = "needs PostgreSQL's programs"]
fn the_certificate_is_checked_as_the_url_says() {
    let authority = Authority::new();
    let postgres = Postgres::start(&authority.issue(&["localhost"]));
    let folder = Folder::new().file("our ca.pem", authority.pem()).file("other.pem", Authority::new().pem());
    let connect = |folder: &Folder, host: &str, query: &str| {
        let url = format!("postgres://leat@{host}:{}/postgres?hostaddr=127.0.0.1&{query}", postgres.port);
        folder.clone().env("LEAT_DATABASE_URL", &url).leat(&["keys", "list"])
    };
    for (host, query) in [
        ("localhost", "sslmode=verify-full&sslrootcert=our%20ca.pem"),
        ("127.0.0.1", "sslrootcert=our%20ca.pem&sslmode=verify-ca&application_name=leat"),
        ("127.0.0.1", "sslmode=require&sslrootcert=our%20ca.pem"),
        ("127.0.0.1", "sslrootcert=our%20ca.pem"),
    ] {
        connect(&folder, host, query).exits(0);
    }
    for (host, query, said) in [
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=our%20ca.pem", "not valid for name"),
        ("localhost", "sslmode=verify-ca&sslrootcert=other.pem", "UnknownIssuer"),
        ("localhost", "sslrootcert=system", "UnknownIssuer"),
        ("localhost", "sslmode=verify-full", "sslrootcert=FILE"),
        ("localhost", "sslrootcert=gone.pem", "gone.pem: No such file"),
        ("localhost", "sslmode=disable", "no encryption"),
    ] {
        assert_has(&connect(&folder, host, query).exits(1).stderr, &[said]);
    }

    folder.write(".env", "SSL_CERT_FILE='our ca.pem'");
    connect(&folder, "localhost", "sslmode=verify-full").exits(0);
    assert_has(&connect(&folder, "127.0.0.1", "sslmode=verify-ca").exits(1).stderr, &["not valid for name"]);
    assert_has(&connect(&folder, "localhost", "sslrootcert=other.pem").exits(1).stderr, &["UnknownIssuer"]);
}
