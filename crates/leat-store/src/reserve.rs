//! A file that holds some of the disk back, since even deleting from the database needs room.

use std::fs::{self, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

const FILE_NAME: &str = "reserve";

/// As much as SQLite's log holds before it starts again.
const BYTES: u64 = 8 << 20;

/// Does nothing if there is no room for it.
pub fn keep_reserve(home: &Path) {
    let Ok(mut file) = OpenOptions::new().write(true).create_new(true).mode(0o600).open(home.join(FILE_NAME)) else {
        return;
    };
    if io::copy(&mut io::repeat(0xff).take(BYTES), &mut file).is_err() {
        free_reserve(home);
    }
}

pub fn free_reserve(home: &Path) {
    let _ = fs::remove_file(home.join(FILE_NAME));
}
