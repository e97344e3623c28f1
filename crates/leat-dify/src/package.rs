//! An `.ifpkg` package: a ZIP archive with a manifest that names the app's file.

use std::io::{Read, Seek};
use std::path::Path;

use leat_core::{Limits, Source, print};
use zip::ZipArchive;

// Dify's own limits.
const MOST_BYTES: u64 = 512 << 20;
const MOST_MEMBERS: usize = 5000;
const MOST_MANIFEST_BYTES: u64 = 5 << 20;
const MOST_APP_BYTES: u64 = 10 << 20;

pub fn is_package(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("ifpkg"))
}

/// The bytes of the app's file, or what is wrong with the package. Nothing else is unpacked.
pub fn app_of(file: impl Read + Seek, size: u64) -> Result<Vec<u8>, String> {
    if size > MOST_BYTES {
        return Err(format!("a package may have {} MiB", MOST_BYTES >> 20));
    }
    let mut archive = ZipArchive::new(file).map_err(|error| format!("it is not a ZIP archive: {error}"))?;
    if archive.len() > MOST_MEMBERS {
        return Err(format!("a package may hold {MOST_MEMBERS} files"));
    }
    let manifest = member(&mut archive, "manifest.yaml", MOST_MANIFEST_BYTES)?;
    let manifest = Source::new("", String::from_utf8_lossy(&manifest));
    let manifest =
        leat_yaml::parse(&manifest, &Limits::default(), &mut Vec::new()).ok_or("its manifest is not YAML")?;
    let text = |yaml: &leat_yaml::Yaml, key| yaml.get(key).and_then(|it| it.spelling().cloned());
    if let Some(version) = text(&manifest, "format_version").filter(|it| !matches!(&**it, "1" | "2")) {
        return Err(format!("it is a package of version {version}, and leat reads 1 and 2"));
    }
    let [app] = manifest.get("apps").map_or(&[][..], leat_yaml::Yaml::items) else {
        return Err("its manifest does not name one app".into());
    };
    let path = text(app, "path").unwrap_or_default();
    let bytes = member(&mut archive, &path, MOST_APP_BYTES)?;
    if text(app, "sha256").is_some_and(|digest| *digest != print::sha256(&bytes)) {
        return Err(format!("`{path}` does not have the checksum that the manifest gives"));
    }
    Ok(bytes)
}

fn member(archive: &mut ZipArchive<impl Read + Seek>, name: &str, most: u64) -> Result<Vec<u8>, String> {
    let file = archive.by_name(name).map_err(|error| format!("`{name}` cannot be taken from it: {error}"))?;
    let too_large = || format!("`{name}` in it is larger than {} MiB", most >> 20);
    if file.size() > most {
        return Err(too_large());
    }
    // The size that an archive declares may be false.
    let mut bytes = Vec::new();
    file.take(most + 1).read_to_end(&mut bytes).map_err(|error| format!("`{name}` in it is damaged: {error}"))?;
    if bytes.len() as u64 > most { Err(too_large()) } else { Ok(bytes) }
}
