//! What a render writes: text, or the author's text with the values between it kept apart.

use std::cell::{Cell, RefCell};
use std::io;

use leat_core::formula::Piece;
use leat_core::{Value, print};
use minijinja::{AutoEscape, Error, State};

use crate::{JinjaValue, filters, repr, values};

/// Most texts then never have to move.
const USUAL_BYTES: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Text,
    Pieces,
    /// The one value of an expression, which need not be printed.
    Value,
}

thread_local! {
    static WANTED: Cell<Wanted> = const { Cell::new(Wanted::Text) };
    /// The value that is being written. If it goes to a macro's or a `set` block's text, the output never sees it.
    static WRITING: RefCell<Option<Value>> = const { RefCell::new(None) };
}

pub struct Output {
    pieces: Vec<Piece>,
    /// The text since the last value.
    text: Vec<u8>,
    room: usize,
}

/// Writes the value of a `{{ }}`.
pub fn format(out: &mut minijinja::Output, state: &mut State, value: &JinjaValue) -> Result<(), Error> {
    match (WANTED.get(), value.as_str()) {
        _ if *state.auto_escape() != AutoEscape::None => Ok(write!(out, "{}", filters::escape(state, value)?)?),
        (Wanted::Text, Some(text)) => Ok(out.write_str(text)?),
        (Wanted::Text, None) => Ok(out.write_str(&repr::python_str(state, value)?)?),
        (wanted, _) => {
            let value = values::shared(value).map_or_else(|| values::from_jinja(state, value, 0), Ok)?;
            let text =
                if wanted == Wanted::Value && value.as_str().is_none() { "".into() } else { print::text(&value) };
            WRITING.set(Some(value));
            let written = out.write_str(&text);
            WRITING.set(None);
            Ok(written?)
        }
    }
}

impl Output {
    /// It must be written to on this thread.
    pub fn new(wanted: Wanted, max_bytes: usize) -> Output {
        WANTED.set(wanted);
        Output { pieces: Vec::new(), text: Vec::with_capacity(USUAL_BYTES), room: max_bytes }
    }

    pub fn into_text(mut self) -> String {
        self.take_text()
    }

    pub fn into_pieces(mut self) -> Vec<Piece> {
        self.end_text();
        self.pieces
    }

    fn take_text(&mut self) -> String {
        String::from_utf8(std::mem::take(&mut self.text)).expect("templates write whole characters")
    }

    fn end_text(&mut self) {
        if !self.text.is_empty() {
            let text = self.take_text();
            self.pieces.push(Piece::Text(text.into()));
        }
    }
}

impl io::Write for Output {
    /// The default skips an empty write, which would lose a value that prints as nothing.
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.room = self.room.checked_sub(bytes.len()).ok_or(io::ErrorKind::FileTooLarge)?;
        match WRITING.take() {
            Some(value) => {
                self.end_text();
                self.pieces.push(Piece::Value(value));
            }
            None => self.text.extend(bytes),
        }
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
