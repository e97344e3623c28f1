//! The little that the queries need from a database.

use std::borrow::Cow;

use crate::{Index, Result};

/// Parameters are written `?1`, `?2` and so on.
pub trait Sql: Index {
    /// A transaction that `writes` has the write lock from its start, so what it reads stays true until it commits.
    fn begin(&self, writes: bool) -> Result<()>;

    /// Gives the number of rows changed, if there are parameters.
    fn execute(&self, sql: &str, parameters: &[Cell<'_>]) -> Result<usize>;

    /// Inserts one row, and gives its `key`.
    fn insert(&self, sql: &str, parameters: &[Cell<'_>]) -> Result<i64>;

    fn query(&self, sql: &str, parameters: &[Cell<'_>]) -> Result<Vec<Row>>;

    /// Gives freed space back to the disk.
    fn shrink(&self) -> Result<()>;

    /// The condition that a run's id, user, inputs or result match the pattern `?`, in either case.
    fn run_has_text(&self) -> &'static str;

    /// This process's name. It takes a new one if it may have seemed dead to the others.
    fn me(&self) -> String;

    fn is_alive(&self, process: &str) -> Result<bool>;

    fn query_one(&self, sql: &str, parameters: &[Cell<'_>]) -> Result<Option<Row>> {
        Ok(self.query(sql, parameters)?.into_iter().next())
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

/// Its cells are taken in order.
pub struct Row(pub std::vec::IntoIter<Cell<'static>>);

impl Row {
    pub fn maybe_integer(&mut self) -> Option<i64> {
        if let Cell::Integer(number) = self.0.next()? { Some(number) } else { None }
    }

    pub fn maybe_text(&mut self) -> Option<String> {
        if let Cell::Text(text) = self.0.next()? { Some(text.into_owned()) } else { None }
    }

    pub fn real(&mut self) -> f64 {
        if let Some(Cell::Real(number)) = self.0.next() { number } else { 0.0 }
    }

    pub fn bytes(&mut self) -> Vec<u8> {
        if let Some(Cell::Bytes(bytes)) = self.0.next() { bytes.into_owned() } else { Vec::new() }
    }

    pub fn integer(&mut self) -> i64 {
        self.maybe_integer().unwrap_or_default()
    }

    pub fn text(&mut self) -> String {
        self.maybe_text().unwrap_or_default()
    }
}
