//! The little that the queries need from a database.

use std::borrow::Cow;
use std::str::FromStr;

use leat_core::Value;

use crate::{Db, Error, Index, Result, Scope};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// Parameters are written `?1`, `?2` and so on.
pub trait Sql: Index {
    /// A transaction that writes has the write lock from its start, so what it reads stays true until it commits.
    fn begin(&self, access: Access) -> Result<()>;

    /// Begins to write, with at least what `scope` names to itself.
    fn begin_writing(&self, _scope: &Scope) -> Result<()> {
        self.begin(Access::Write)
    }

    /// Runs one or more statements that have no parameters.
    fn script(&self, sql: &str) -> Result<()>;

    /// Gives the number of rows changed, if there are parameters.
    fn execute(&self, sql: &str, parameters: &[Cell<'_>]) -> Result<usize>;

    /// Inserts one row, and gives its `key`.
    fn insert(&self, sql: &str, parameters: &[Cell<'_>]) -> Result<i64>;

    fn query(&self, sql: &str, parameters: &[Cell<'_>]) -> Result<Vec<Row>>;

    /// Gives some freed space back to the disk, and says whether there is more.
    fn shrink(&self) -> Result<bool>;

    /// Leaves no trace of deleted rows in the database's files. It is called outside any transaction.
    fn scrub(&self) -> Result<()>;

    /// The tables that only this database has, and in which rows of a run that has ended may be left.
    fn own_tables_of_runs(&self) -> &'static [&'static str] {
        &[]
    }

    /// The condition that a run's id, user, inputs or result match the pattern `?`, in either case.
    fn run_has_text(&self) -> &'static str;

    /// The name under which this process holds runs. It changes when the writing connection is lost and made again.
    fn process_name(&self) -> String;

    fn is_alive(&self, process: &str) -> Result<bool>;

    fn query_one(&self, sql: &str, parameters: &[Cell<'_>]) -> Result<Option<Row>> {
        Ok(self.query(sql, parameters)?.into_iter().next())
    }
}

impl Db<'_> {
    /// Every row of a query, each converted by `read`.
    pub(crate) fn all<T, C: FromIterator<T>>(
        &self,
        sql: &str,
        parameters: &[Cell<'_>],
        mut read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<C> {
        self.sql.query(sql, parameters)?.into_iter().map(|mut row| read(&mut row)).collect()
    }

    /// The first row of a query, converted by `read`.
    pub(crate) fn first<T>(
        &self,
        sql: &str,
        parameters: &[Cell<'_>],
        read: impl FnOnce(&mut Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.sql.query_one(sql, parameters)?.as_mut().map(read).transpose()
    }

    /// The result of a query that always gives one integer, such as a count.
    pub(crate) fn integer(&self, sql: &str, parameters: &[Cell<'_>]) -> Result<i64> {
        self.first(sql, parameters, Row::integer)?.ok_or_else(|| Error::Damaged("a query gave no row".into()))
    }
}

#[derive(Clone, Debug)]
pub enum Cell<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
}

/// Builds the parameters of a query.
macro_rules! cells {
    ($($value:expr),* $(,)?) => { &[$($crate::sql::Cell::from($value)),*] };
}
pub(crate) use cells;

macro_rules! cell_from {
    ($($source:ty => $variant:ident),*) => {
        $(impl<'a> From<$source> for Cell<'a> {
            fn from(value: $source) -> Cell<'a> {
                Cell::$variant(value.into())
            }
        })*
    };
}

cell_from!(i64 => Integer, f64 => Real, &'a str => Text, &'a String => Text, String => Text, &'a [u8] => Bytes);

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    fn from(value: Option<T>) -> Cell<'a> {
        value.map_or(Cell::Null, Into::into)
    }
}

/// A row of a result. Each getter takes the next cell, and fails if that has another type.
pub struct Row(pub std::vec::IntoIter<Cell<'static>>);

impl Row {
    pub fn integer(&mut self) -> Result<i64> {
        match self.0.next() {
            Some(Cell::Integer(number)) => Ok(number),
            other => Err(wrong_type(other, "an integer")),
        }
    }

    pub fn real(&mut self) -> Result<f64> {
        match self.0.next() {
            Some(Cell::Real(number)) => Ok(number),
            other => Err(wrong_type(other, "a real number")),
        }
    }

    pub fn text(&mut self) -> Result<String> {
        match self.0.next() {
            Some(Cell::Text(text)) => Ok(text.into_owned()),
            other => Err(wrong_type(other, "text")),
        }
    }

    pub fn bytes(&mut self) -> Result<Vec<u8>> {
        match self.0.next() {
            Some(Cell::Bytes(bytes)) => Ok(bytes.into_owned()),
            other => Err(wrong_type(other, "bytes")),
        }
    }

    /// Stored as 1 or 0.
    pub fn boolean(&mut self) -> Result<bool> {
        Ok(self.integer()? != 0)
    }

    /// Text that stands for a typed value, such as a status or a key.
    pub fn parsed<T: FromStr<Err = String>>(&mut self) -> Result<T> {
        self.text()?.parse().map_err(Error::Damaged)
    }

    /// Text that holds a whole value as JSON, not a packed one.
    pub fn json(&mut self) -> Result<Value> {
        Ok(Value::from_own_json(self.text()?.as_bytes())?)
    }

    pub fn maybe_integer(&mut self) -> Result<Option<i64>> {
        self.nullable(Row::integer)
    }

    pub fn maybe_text(&mut self) -> Result<Option<String>> {
        self.nullable(Row::text)
    }

    pub fn nullable<T>(&mut self, read: impl FnOnce(&mut Row) -> Result<T>) -> Result<Option<T>> {
        if let [Cell::Null, ..] = self.0.as_slice() {
            self.0.next();
            return Ok(None);
        }
        read(self).map(Some)
    }
}

fn wrong_type(found: Option<Cell<'_>>, expected: &str) -> Error {
    let found = match found {
        None | Some(Cell::Null) => "nothing",
        Some(Cell::Integer(_)) => "an integer",
        Some(Cell::Real(_)) => "a real number",
        Some(Cell::Text(_)) => "text",
        Some(Cell::Bytes(_)) => "bytes",
    };
    Error::Damaged(format!("a cell holds {found} instead of {expected}"))
}
