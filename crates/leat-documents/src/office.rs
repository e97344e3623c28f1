//! What Word and Excel files share: a zip archive of XML parts.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, BufWriter, Cursor, Read, Write};

use leat_core::effect::Failure;
use leat_core::limits;
use quick_xml::Reader;
use quick_xml::escape::{resolve_xml_entity, unescape};
use quick_xml::events::{BytesStart, Event};
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

/// How many bytes of XML are allowed for each byte of text.
const MARKUP_RATIO: u64 = 8;

/// Room for the styles and themes that even an empty file has.
const BOILERPLATE_BYTES: u64 = 4 << 20;

pub struct Package<'a> {
    archive: ZipArchive<Cursor<&'a [u8]>>,
    extension: &'static str,
}

/// Names have no prefix.
pub enum Xml<'a> {
    Open(&'a str, &'a BytesStart<'a>),
    Close(&'a str),
    Text(&'a str),
}

impl<'a> Package<'a> {
    /// Refuses an archive that unpacks to far more than `limit` bytes of text could need.
    pub fn open(bytes: &'a [u8], extension: &'static str, limit: usize) -> Result<Package<'a>, Failure> {
        let Package { mut archive, .. } = Package::reopen(bytes, extension)?;
        // Pictures hardly compress, so the file's own size makes room for them.
        let most = (limit as u64).saturating_mul(MARKUP_RATIO).saturating_add(BOILERPLATE_BYTES + bytes.len() as u64);
        if archive.decompressed_size().is_some_and(|size| size > most.into())
            || !unpacks_within(&mut archive, most).map_err(|error| unreadable(extension, error))?
        {
            let message = format!("the file unpacks to more than {most} bytes");
            return Err(Failure::fatal(message).hint(limits::raise("text_bytes")));
        }
        Ok(Package { archive, extension })
    }

    /// Opens an archive whose size has been checked.
    pub fn reopen(bytes: &'a [u8], extension: &'static str) -> Result<Package<'a>, Failure> {
        let archive = ZipArchive::new(Cursor::new(bytes)).map_err(|error| unreadable(extension, error))?;
        Ok(Package { archive, extension })
    }

    pub fn has(&self, part: &str) -> bool {
        self.archive.index_for_name(part).is_some()
    }

    /// A copy, in which the `chosen` parts have gone through `change`.
    pub fn rewrite(
        &mut self,
        chosen: impl Fn(&str) -> bool,
        change: impl Fn(&mut dyn BufRead, &mut dyn Write) -> Result<(), quick_xml::Error>,
    ) -> Result<Vec<u8>, Failure> {
        let mut rewrite = || -> Result<Vec<u8>, Box<dyn std::error::Error>> {
            let mut copy = ZipWriter::new(Cursor::new(Vec::new()));
            for index in 0..self.archive.len() {
                let name = self.archive.by_index_raw(index)?.name()?.to_string();
                if !chosen(&name) {
                    copy.raw_copy_file(self.archive.by_index_raw(index)?)?;
                    continue;
                }
                copy.start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))?;
                let mut out = BufWriter::new(&mut copy);
                change(&mut BufReader::new(self.archive.by_index(index)?), &mut out)?;
                out.flush()?;
            }
            Ok(copy.finish()?.into_inner())
        };
        rewrite().map_err(|error| unreadable(self.extension, error))
    }

    /// The parts that a part refers to, by their ids.
    pub fn targets(&mut self, part: &str) -> Result<HashMap<String, String>, Failure> {
        let (folder, name) = part.rsplit_once('/').unwrap_or(("", part));
        let mut targets = HashMap::new();
        self.walk(&format!("{folder}/_rels/{name}.rels"), &[], |xml| {
            if let Xml::Open("Relationship", tag) = xml
                && let Some((id, target)) = attribute(tag, "Id").zip(attribute(tag, "Target"))
            {
                targets.insert(id, target.strip_prefix('/').map_or_else(|| format!("{folder}/{target}"), Into::into));
            }
            Ok(())
        })?;
        Ok(targets)
    }

    /// Streams a part, without the elements named in `skip`. Gives false if there is no such part.
    pub fn walk(
        &mut self,
        part: &str,
        skip: &[&str],
        mut take: impl FnMut(Xml<'_>) -> Result<(), Failure>,
    ) -> Result<bool, Failure> {
        let extension = self.extension;
        let mut reader = match self.archive.by_name(part) {
            Ok(file) => Reader::from_reader(BufReader::new(file)),
            Err(ZipError::FileNotFound) => return Ok(false),
            Err(error) => return Err(unreadable(extension, error)),
        };
        reader.config_mut().expand_empty_elements = true;
        let mut buffer = Vec::new();
        let mut skipping = 0_usize;
        loop {
            buffer.clear();
            match reader.read_event_into(&mut buffer).map_err(|error| unreadable(extension, error))? {
                Event::Eof => return Ok(true),
                Event::Start(tag) if skipping > 0 || skip.contains(&tag.local_name().into_inner()) => skipping += 1,
                Event::End(_) if skipping > 0 => skipping -= 1,
                _ if skipping > 0 => {}
                Event::Start(tag) => take(Xml::Open(tag.local_name().into_inner(), &tag))?,
                Event::End(tag) => take(Xml::Close(tag.local_name().into_inner()))?,
                Event::Text(text) => take(Xml::Text(&text.xml10_content()))?,
                Event::CData(text) => take(Xml::Text(&text.xml10_content()))?,
                Event::GeneralRef(entity) => match entity.resolve_char_ref() {
                    Ok(Some(character)) => take(Xml::Text(character.encode_utf8(&mut [0; 4])))?,
                    _ => take(Xml::Text(resolve_xml_entity(&entity).unwrap_or_default()))?,
                },
                _ => {}
            }
        }
    }

    pub fn title(&mut self) -> Option<String> {
        let mut title = String::new();
        let mut inside = false;
        let found = self.walk("docProps/core.xml", &[], |xml| {
            match xml {
                Xml::Open("title", _) => inside = true,
                Xml::Text(text) if inside => title.push_str(text),
                _ => inside = false,
            }
            Ok(())
        });
        found.ok()?.then_some(title)
    }
}

/// The sizes that an archive states may be false.
fn unpacks_within(archive: &mut ZipArchive<Cursor<&[u8]>>, mut room: u64) -> Result<bool, ZipError> {
    for index in 0..archive.len() {
        let size = io::copy(&mut archive.by_index(index)?.take(room.saturating_add(1)), &mut io::sink())?;
        let Some(left) = room.checked_sub(size) else { return Ok(false) };
        room = left;
    }
    Ok(true)
}

pub fn attribute(tag: &BytesStart<'_>, name: &str) -> Option<String> {
    let found = tag.attributes().with_checks(false).flatten().find(|it| it.key.local_name().into_inner() == name);
    found.map(|it| unescape(&it.value).map_or_else(|_| it.value.to_string(), Into::into))
}

pub fn number(tag: &BytesStart<'_>, name: &str) -> Option<usize> {
    attribute(tag, name)?.parse().ok()
}

/// A switch is on unless its value says otherwise.
pub fn is_on(tag: &BytesStart<'_>) -> bool {
    !matches!(attribute(tag, "val").as_deref(), Some("0" | "false" | "off"))
}

pub fn locked() -> Failure {
    Failure::fatal("the file is protected by a password").hint("save a copy with no password")
}

pub fn unreadable(extension: &str, error: impl Display) -> Failure {
    Failure::fatal(format!("the file cannot be read as {extension}: {error}"))
        .hint(format!("save it again as {extension}, with no password"))
}
