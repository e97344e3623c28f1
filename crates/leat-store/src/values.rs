//! Values as JSON in which each large part is stored once, under its hash.
//!
//! `{"\u{FDD3}": "hash"}` stands for a part. A real object with only that key is written `{"\u{FDD3}": [value]}`.
//!
//! A long list or text is cut into pieces, as `{"\u{FDD3}": {"items": [piece, …]}}` or the same with `text`. The pieces'
//! lengths are the powers of two that add up to its own. So one that grows at its end keeps its earlier pieces, and
//! storing every version of it takes little more room than the last does.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use leat_core::lock;
use leat_core::{Map, Value, print};
use serde::Serialize;

use crate::sql::{Row, cells};
use crate::{Db, Error, Result, RunKey};

pub(crate) const MARK: &str = "\u{FDD3}";
const LARGE_BYTES: usize = 4096;

/// A smaller piece is not worth a row of its own.
const PIECE_BYTES: usize = 1024;

/// An item of a long list, such as a step of a trace. Most are small, but some hold large values.
pub trait Record: Serialize {
    /// The values in it that may be large.
    fn values(&self) -> [&Value; 2];

    /// The same JSON as it serializes to, but with those values shared instead of copied.
    fn to_value(&self) -> Value;
}

struct Part {
    json: Vec<u8>,
    hash: String,
}

impl Part {
    /// Runs of one flow tend to come together, so the last flow's is kept.
    fn of_flow(text: &Arc<str>) -> Result<Arc<Part>> {
        static LAST: Mutex<Option<(Arc<str>, Arc<Part>)>> = Mutex::new(None);
        let mut last = lock(&LAST);
        if let Some((_, part)) = last.as_ref().filter(|(known, _)| known == text) {
            return Ok(part.clone());
        }
        let json = serde_json::to_vec(text)?;
        let part = Arc::new(Part { hash: print::sha256(&json), json });
        *last = Some((text.clone(), part.clone()));
        Ok(part)
    }
}

struct Packer<'a> {
    db: &'a Db<'a>,
    run: RunKey,
    /// The packed form of large parts, by their address. Steps share values, so this saves hashing each many times.
    known: HashMap<*const (), Vec<u8>>,
}

impl Db<'_> {
    pub(crate) fn pack(&self, run: RunKey, value: &Value) -> Result<String> {
        let mut json = Vec::new();
        Packer { db: self, run, known: HashMap::new() }.whole(&mut json, value)?;
        Ok(String::from_utf8(json).expect("JSON is UTF-8"))
    }

    /// The flow's text never grows, so it is one part, which costs each run fewer rows than pieces would.
    pub(crate) fn pack_start(&self, run: RunKey, start: &Value) -> Result<String> {
        let mut packer = Packer { db: self, run, known: HashMap::new() };
        if let Some(flow @ Value::String(text)) = start.get("text")
            && !is_plain(flow)
        {
            let Part { json, hash } = &*Part::of_flow(text)?;
            self.put_blob(run, hash, json)?;
            packer.known.insert(Arc::as_ptr(text).cast(), reference_to(hash));
        }
        let mut json = Vec::new();
        packer.whole(&mut json, start)?;
        Ok(String::from_utf8(json).expect("JSON is UTF-8"))
    }

    /// Packs a list. A small record is serialized directly, which costs far less than making a value of it.
    pub(crate) fn pack_all(&self, run: RunKey, records: &[impl Record]) -> Result<String> {
        let mut packer = Packer { db: self, run, known: HashMap::new() };
        let mut json = vec![b'['];
        // The packer knows values by their addresses, so none may be freed before it is done.
        let mut large = Vec::new();
        for (index, record) in records.iter().enumerate() {
            json.extend((index > 0).then_some(b','));
            if record.values().into_iter().all(is_plain) {
                serde_json::to_writer(&mut json, record)?;
            } else {
                large.push(record.to_value());
                packer.whole(&mut json, &large[large.len() - 1])?;
            }
        }
        json.push(b']');
        Ok(String::from_utf8(json).expect("JSON is UTF-8"))
    }

    pub(crate) fn unpack(&self, json: &str) -> Result<Value> {
        self.expand(&Value::from_own_json(json.as_bytes())?, &mut HashMap::new())
    }

    /// Only these fields of an object, so that the large parts of the others are not read.
    pub(crate) fn unpack_fields(&self, json: &str, fields: &[&str]) -> Result<Value> {
        let mut object = Value::from_own_json(json.as_bytes())?.as_object().cloned().unwrap_or_default();
        object.retain(|name, _| fields.contains(&&**name));
        self.expand(&object.into(), &mut HashMap::new())
    }

    fn expand(&self, value: &Value, loaded: &mut HashMap<Arc<str>, Value>) -> Result<Value> {
        let marked = value.as_object().filter(|map| map.len() == 1).and_then(|map| map.get(MARK));
        Ok(match (value, marked) {
            (_, Some(Value::String(hash))) => match loaded.get(hash) {
                Some(part) => part.clone(),
                None => {
                    let content = self.blob(hash)?.ok_or_else(|| Error::Damaged(format!("value {hash} is missing")))?;
                    let part = self.expand(&Value::from_own_json(&content)?, loaded)?;
                    loaded.entry(hash.clone()).or_insert(part).clone()
                }
            },
            (_, Some(Value::Array(escaped))) => {
                leat_core::map! { MARK => self.expand(escaped.first().unwrap_or(&Value::Null), loaded)? }.into()
            }
            (_, Some(pieces)) => join(&self.expand(pieces, loaded)?)
                .ok_or_else(|| Error::Damaged("a value's pieces do not fit together".into()))?,
            (Value::Array(items), _) => items.iter().map(|item| self.expand(item, loaded)).collect::<Result<_>>()?,
            (Value::Object(map), _) => {
                let entries = map.iter().map(|(key, item)| Ok((key.clone(), self.expand(item, loaded)?)));
                entries.collect::<Result<Map>>()?.into()
            }
            _ => value.clone(),
        })
    }

    fn blob(&self, hash: &str) -> Result<Option<Vec<u8>>> {
        self.first("SELECT content FROM blobs WHERE hash = ?1 LIMIT 1", cells![hash], Row::bytes)
    }

    /// Keeps `content` for as long as the run.
    fn put_blob(&self, run: RunKey, hash: &str, content: &[u8]) -> Result<()> {
        if self.sql.query_one("SELECT 1 FROM blobs WHERE hash = ?1", cells![hash])?.is_none() {
            self.sql.execute("INSERT INTO blobs (hash, content) VALUES (?1, ?2)", cells![hash, content])?;
        }
        let insert = "INSERT INTO blob_uses (run, hash) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
        self.sql.execute(insert, cells![run.0, hash]).map(drop)
    }
}

fn reference_to(hash: &str) -> Vec<u8> {
    format!("{{\"{MARK}\":\"{hash}\"}}").into_bytes()
}

fn join(pieces: &Value) -> Option<Value> {
    if let Some(texts) = pieces.get("text") {
        return Some(texts.as_array()?.iter().map(Value::as_str).collect::<Option<String>>()?.into());
    }
    let lists = pieces.get("items")?.as_array()?.iter().map(Value::as_array);
    Some(lists.collect::<Option<Vec<_>>>()?.concat().into())
}

/// Cuts `0..length` into powers of two, from the longest down to `shortest`, and then the rest.
fn pieces(length: usize, shortest: usize) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let left = length - start;
        let piece = if left >= shortest { 1 << left.ilog2() } else { left };
        start += piece;
        (piece > 0).then_some(start - piece..start)
    })
}

/// Whether it is small, and needs no escaping.
pub(crate) fn is_plain(value: &Value) -> bool {
    room_after(value, LARGE_BYTES).is_some()
}

/// About how many of `bytes` are left after writing `value`. `None` if it does not fit, or needs escaping.
fn room_after(value: &Value, bytes: usize) -> Option<usize> {
    let bytes = bytes.checked_sub(3)?;
    match value {
        Value::String(text) => bytes.checked_sub(text.len()),
        Value::Array(items) => items.iter().try_fold(bytes, |left, item| room_after(item, left)),
        Value::Object(map) => map.iter().try_fold(bytes, |left, (key, item)| {
            room_after(item, left.checked_sub(key.len()).filter(|_| &**key != MARK)?)
        }),
        _ => Some(bytes),
    }
}

impl Packer<'_> {
    fn part(&mut self, out: &mut Vec<u8>, value: &Value) -> Result<()> {
        let address = match value {
            Value::String(text) if !is_plain(value) => Arc::as_ptr(text).cast(),
            Value::Array(items) if !is_plain(value) => Arc::as_ptr(items).cast(),
            Value::Object(map) if !is_plain(value) => Arc::as_ptr(map).cast(),
            _ => return Ok(serde_json::to_writer(out, value)?),
        };
        if !self.known.contains_key(&address) {
            let packed = self.large(value)?;
            self.known.insert(address, packed);
        }
        out.extend(&self.known[&address]);
        Ok(())
    }

    fn large(&mut self, value: &Value) -> Result<Vec<u8>> {
        let (kind, pieces) = match value {
            Value::String(text) => {
                let json = |range: Range<usize>| {
                    serde_json::to_vec(
                        &text[text.floor_char_boundary(range.start)..text.floor_char_boundary(range.end)],
                    )
                };
                ("text", pieces(text.len(), PIECE_BYTES).map(json).collect::<serde_json::Result<Vec<_>>>()?)
            }
            Value::Array(items) => {
                let json = |range| {
                    let mut json = Vec::new();
                    self.list(&mut json, &items[range]).map(|()| json)
                };
                ("items", pieces(items.len(), 1).map(json).collect::<Result<Vec<_>>>()?)
            }
            _ => ("", Vec::new()),
        };
        if pieces.iter().map(Vec::len).sum::<usize>() < LARGE_BYTES {
            let mut json = Vec::new();
            self.whole(&mut json, value)?;
            return self.stored_from(LARGE_BYTES, json);
        }
        let mut stored = pieces.into_iter().map(|it| self.stored_from(PIECE_BYTES, it)).collect::<Result<Vec<_>>>()?;
        if stored.len() == 1 {
            return Ok(stored.remove(0));
        }
        // The list of pieces is a part too, so that a value which many steps hold is put together once.
        let opening = format!("{{\"{MARK}\":{{\"{kind}\":[");
        self.stored_from(0, [opening.as_bytes(), &stored.join(&b','), b"]}}"].concat())
    }

    /// What stands for the JSON once it is stored. JSON of fewer than `bytes` stands for itself.
    fn stored_from(&self, bytes: usize, json: Vec<u8>) -> Result<Vec<u8>> {
        if json.len() < bytes {
            return Ok(json);
        }
        let hash = print::sha256(&json);
        self.db.put_blob(self.run, &hash, &json)?;
        Ok(reference_to(&hash))
    }

    fn list(&mut self, out: &mut Vec<u8>, items: &[Value]) -> Result<()> {
        out.push(b'[');
        for (index, item) in items.iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            self.part(out, item)?;
        }
        out.push(b']');
        Ok(())
    }

    fn whole(&mut self, out: &mut Vec<u8>, value: &Value) -> Result<()> {
        match value {
            Value::Array(items) => self.list(out, items)?,
            Value::Object(map) => {
                let escaped = map.len() == 1 && map.contains_key(MARK);
                out.push(b'{');
                for (index, (key, item)) in map.iter().enumerate() {
                    out.extend((index > 0).then_some(b','));
                    serde_json::to_writer(&mut *out, key)?;
                    out.extend(if escaped { &b":["[..] } else { b":" });
                    self.part(out, item)?;
                }
                out.extend(if escaped { &b"]}"[..] } else { b"}" });
            }
            scalar => serde_json::to_writer(out, scalar)?,
        }
        Ok(())
    }
}
