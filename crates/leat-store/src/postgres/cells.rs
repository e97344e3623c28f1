//! Cells, as PostgreSQL sends and takes them.

use std::borrow::Cow;
use std::error::Error;

use bytes::{BufMut, BytesMut};
use postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::sql::Cell;

type Converted<T> = Result<T, Box<dyn Error + Sync + Send>>;

/// PostgreSQL's text cannot hold NUL, so a code point that is no character stands for it.
const NUL: char = '\u{FDEF}';

/// Another such code point goes before a real `NUL` or `ESCAPE`.
const ESCAPE: char = '\u{FDEE}';

fn escaped(text: &str) -> Cow<'_, str> {
    if !text.contains('\0') && (text.is_ascii() || !text.contains([NUL, ESCAPE])) {
        return text.into();
    }
    let spell = |c| match c {
        '\0' => [None, Some(NUL)],
        NUL | ESCAPE => [Some(ESCAPE), Some(c)],
        _ => [None, Some(c)],
    };
    text.chars().flat_map(spell).flatten().collect()
}

fn unescaped(text: &str) -> String {
    if text.is_ascii() || !text.contains([NUL, ESCAPE]) {
        return text.into();
    }
    let mut chars = text.chars();
    let next = || match chars.next()? {
        NUL => Some('\0'),
        ESCAPE => chars.next(),
        other => Some(other),
    };
    std::iter::from_fn(next).collect()
}

impl ToSql for Cell<'_> {
    fn to_sql(&self, ty: &Type, out: &mut BytesMut) -> Converted<IsNull> {
        match self {
            Cell::Null => Ok(IsNull::Yes),
            Cell::Integer(number) => number.to_sql_checked(ty, out),
            Cell::Real(number) => number.to_sql_checked(ty, out),
            Cell::Text(text) => escaped(text).to_sql_checked(ty, out),
            // The number of dimensions, a word that is not used, and big-endian floats.
            Cell::Bytes(bytes) if ty.name() == "vector" => {
                let floats = bytes.as_chunks::<4>().0;
                out.put_u16(floats.len().try_into()?);
                out.put_u16(0);
                floats.iter().for_each(|float| out.put_f32(f32::from_le_bytes(*float)));
                Ok(IsNull::No)
            }
            Cell::Bytes(bytes) => (&**bytes).to_sql_checked(ty, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl FromSql<'_> for Cell<'static> {
    fn from_sql(ty: &Type, raw: &[u8]) -> Converted<Self> {
        Ok(match *ty {
            Type::INT8 => Cell::Integer(i64::from_sql(ty, raw)?),
            Type::INT4 => Cell::Integer(i32::from_sql(ty, raw)?.into()),
            Type::FLOAT8 => Cell::Real(f64::from_sql(ty, raw)?),
            Type::TEXT => Cell::Text(unescaped(<&str>::from_sql(ty, raw)?).into()),
            Type::BYTEA => Cell::Bytes(raw.to_vec().into()),
            _ => return Err(format!("a column has the type {ty}").into()),
        })
    }

    fn from_sql_null(_: &Type) -> Converted<Self> {
        Ok(Cell::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}
