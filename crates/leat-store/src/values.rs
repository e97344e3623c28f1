//! Values as JSON in which each large part is stored once, under its hash.
//!
//! `{"\u{FDD3}": "hash"}` stands for a part. A real object with only that key is written `{"\u{FDD3}": [value]}`.

use std::collections::HashMap;
use std::sync::Arc;

use leat_core::{Map, Value, print};
use serde::{Deserialize, Serialize};

use crate::sql::{Row, cells};
use crate::{Db, Error, Result, RunKey};

pub(crate) const MARK: &str = "\u{FDD3}";
const LARGE_BYTES: usize = 4096;

/// An item of a long list, such as a step of a trace. Most are small, but some hold large values.
pub trait Record: Serialize {
    /// The values in it that may be large.
    fn values(&self) -> [&Value; 2];

    /// The same JSON as it serializes to, but with those values shared instead of copied.
    fn to_value(&self) -> Value;
}

struct Packer<'a> {
    db: &'a Db<'a>,
    run: RunKey,
    json: Vec<u8>,
    /// The hashes of large parts by their address. Steps share values, so this saves hashing each many times.
    known: HashMap<*const (), String>,
}

impl Db<'_> {
    pub(crate) fn pack(&self, run: RunKey, value: &Value) -> Result<String> {
        let mut packer = Packer { db: self, run, json: Vec::new(), known: HashMap::new() };
        packer.whole(value)?;
        Ok(String::from_utf8(packer.json).expect("JSON is UTF-8"))
    }

    /// Packs a list. A small record is serialized directly, which costs far less than making a value of it.
    pub(crate) fn pack_all(&self, run: RunKey, records: &[impl Record]) -> Result<String> {
        let mut packer = Packer { db: self, run, json: vec![b'['], known: HashMap::new() };
        // The packer knows values by their addresses, so none may be freed before it is done.
        let mut large = Vec::new();
        for (index, record) in records.iter().enumerate() {
            packer.json.extend((index > 0).then_some(b','));
            if record.values().iter().all(|value| room_after(value, LARGE_BYTES).is_some()) {
                serde_json::to_writer(&mut packer.json, record)?;
            } else {
                large.push(record.to_value());
                packer.whole(&large[large.len() - 1])?;
            }
        }
        packer.json.push(b']');
        Ok(String::from_utf8(packer.json).expect("JSON is UTF-8"))
    }

    pub(crate) fn unpack(&self, json: &str) -> Result<Value> {
        self.expand(parse(json.as_bytes())?, &mut HashMap::new())
    }

    fn expand(&self, value: Value, loaded: &mut HashMap<Arc<str>, Value>) -> Result<Value> {
        let marked = value.as_object().filter(|map| map.len() == 1).and_then(|map| map.get(MARK));
        Ok(match (&value, marked) {
            (_, Some(Value::String(hash))) => match loaded.get(hash) {
                Some(part) => part.clone(),
                None => {
                    let content = self.blob(hash)?.ok_or_else(|| Error::Damaged(format!("value {hash} is missing")))?;
                    let part = self.expand(parse(&content)?, loaded)?;
                    loaded.entry(hash.clone()).or_insert(part).clone()
                }
            },
            (_, Some(Value::Array(escaped))) => {
                leat_core::map! { MARK => self.expand(escaped.first().cloned().unwrap_or_default(), loaded)? }.into()
            }
            (Value::Array(items), _) => {
                items.iter().map(|item| self.expand(item.clone(), loaded)).collect::<Result<_>>()?
            }
            (Value::Object(map), _) => {
                let entries = map.iter().map(|(key, item)| Ok((key.clone(), self.expand(item.clone(), loaded)?)));
                entries.collect::<Result<Map>>()?.into()
            }
            _ => value,
        })
    }

    fn blob(&self, hash: &str) -> Result<Option<Vec<u8>>> {
        self.first("SELECT content FROM blobs WHERE hash = ?1", cells![hash], Row::bytes)
    }

    /// Keeps `content` for as long as the run, and gives its hash.
    fn put_blob(&self, run: RunKey, content: &[u8]) -> Result<String> {
        let hash = print::sha256(content);
        if self.sql.query_one("SELECT 1 FROM blobs WHERE hash = ?1", cells![&hash])?.is_none() {
            self.sql.execute("INSERT INTO blobs (hash, content) VALUES (?1, ?2)", cells![&hash, content])?;
        }
        self.sql.execute(
            "INSERT INTO blob_uses (run, hash) VALUES (?1, ?2) ON CONFLICT DO NOTHING",
            cells![run.0, &hash],
        )?;
        Ok(hash)
    }
}

/// Parses with no limit on depth, since a value that was just within the limit is deeper inside a record.
pub(crate) fn parse(json: &[u8]) -> Result<Value> {
    let mut deserializer = serde_json::Deserializer::from_slice(json);
    deserializer.disable_recursion_limit();
    Ok(Value::deserialize(&mut deserializer)?)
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
    fn part(&mut self, value: &Value) -> Result<()> {
        let address = match value {
            Value::String(text) => Arc::as_ptr(text).cast(),
            Value::Array(items) => Arc::as_ptr(items).cast(),
            Value::Object(map) => Arc::as_ptr(map).cast(),
            _ => return self.whole(value),
        };
        if !self.known.contains_key(&address) {
            let start = self.json.len();
            self.whole(value)?;
            if self.json.len() - start < LARGE_BYTES {
                return Ok(());
            }
            self.known.insert(address, self.db.put_blob(self.run, &self.json[start..])?);
            self.json.truncate(start);
        }
        self.json.extend(format!("{{\"{MARK}\":\"{}\"}}", self.known[&address]).bytes());
        Ok(())
    }

    fn whole(&mut self, value: &Value) -> Result<()> {
        match value {
            Value::Array(items) => {
                self.json.push(b'[');
                for (index, item) in items.iter().enumerate() {
                    self.json.extend((index > 0).then_some(b','));
                    self.part(item)?;
                }
                self.json.push(b']');
            }
            Value::Object(map) => {
                let escaped = map.len() == 1 && map.contains_key(MARK);
                self.json.push(b'{');
                for (index, (key, item)) in map.iter().enumerate() {
                    self.json.extend((index > 0).then_some(b','));
                    serde_json::to_writer(&mut self.json, key)?;
                    self.json.extend(if escaped { &b":["[..] } else { b":" });
                    self.part(item)?;
                }
                self.json.extend(if escaped { &b"]}"[..] } else { b"}" });
            }
            scalar => serde_json::to_writer(&mut self.json, scalar)?,
        }
        Ok(())
    }
}
