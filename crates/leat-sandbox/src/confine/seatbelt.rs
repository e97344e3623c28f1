//! Confinement on macOS: a Seatbelt profile for each child. It passes `cargo check`, but has never been run.

use std::ffi::{CStr, CString, c_char, c_int};
use std::io::{Seek, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use crate::CodeError;

/// Descriptors that are already open stay usable. The allocator asks the kernel about the machine.
const COMPUTE_ONLY: &str = r#"(version 1)
(deny default)
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "kern.os") (sysctl-name-prefix "machdep.cpu."))
"#;

/// The system's libraries and time zones, Homebrew's libraries, and what `uname` asks.
const PYTHON: &str = r#"(allow file-read-metadata)
(allow signal (target self))
(allow sysctl-read (sysctl-name "kern.hostname") (sysctl-name "kern.version"))
(allow file-read* file-write-data (literal "/dev/null"))
(allow file-read* file-map-executable
  (subpath "/System/Library") (subpath "/System/Volumes/Preboot/Cryptexes/OS") (subpath "/private/var/db/timezone")
  (subpath "/opt/homebrew/Cellar") (subpath "/usr/local/Cellar") (literal "/private/etc/apache2/mime.types"))
"#;

/// Names are looked up through a socket and a service of the system's. Each Python has its own authorities.
const NETWORK: &str = r#"(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow file-read* (regex #"^/(opt/homebrew|usr/local)/etc/(openssl@3|ca-certificates)/cert\.pem$")
  (regex #"^/Library/Frameworks/Python\.framework/Versions/[^/]+/etc/openssl/"))
(allow mach-lookup (global-name "com.apple.dnssd.service") (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration") (global-name "com.apple.system.opendirectoryd.libinfo"))
"#;

pub fn describe() -> Result<String, CodeError> {
    Ok("Seatbelt, which does not limit Python's memory".into())
}

/// A file that holds the profile, which Python's child reads and enters.
pub fn ruleset(readable: &[PathBuf], scratch: &Path, network: bool) -> Result<OwnedFd, CodeError> {
    let allow = |rights: &str, path: &Path| {
        let path = path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
        format!("(allow {rights} (subpath \"{path}\"))\n")
    };
    let mut profile = [COMPUTE_ONLY, PYTHON, if network { NETWORK } else { "" }].concat();
    profile.extend(readable.iter().map(|path| allow("file-read* file-map-executable", path)));
    // Seatbelt goes by the real path, and the temporary folder is behind a link.
    profile += &allow("file-read* file-write*", &scratch.canonicalize()?);
    let mut file = tempfile::tempfile()?;
    file.write_all(profile.as_bytes())?;
    file.rewind()?;
    Ok(file.into())
}

/// The profile does what seccomp's filters do on Linux.
pub fn python_filters(_network: bool) -> Result<Vec<String>, CodeError> {
    Ok(Vec::new())
}

/// Gives the function by which a child limits itself to computing, with the descriptors that it has.
#[expect(unsafe_code)]
pub fn compute_only() -> impl Fn() -> Result<(), String> {
    unsafe extern "C" {
        fn sandbox_init(profile: *const c_char, flags: u64, error: *mut *mut c_char) -> c_int;
    }
    let profile = CString::new(COMPUTE_ONLY).expect("it has no NUL");
    move || {
        let mut error = std::ptr::null_mut();
        // SAFETY: the profile ends in NUL, and `error` is either left null or set to a string that does.
        unsafe {
            match sandbox_init(profile.as_ptr(), 0, &mut error) {
                0 => Ok(()),
                _ if error.is_null() => Err("Seatbelt refused the profile".into()),
                _ => Err(CStr::from_ptr(error).to_string_lossy().into()),
            }
        }
    }
}

/// macOS has no such signal. The fork server kills its children when leat goes.
pub fn die_with_parent() {}
