//! How much of a text's end could be the start of a secret, judged without looking at what the secrets are.
//!
//! Holding back only what does begin a secret would tell a user whether a guess is right, a letter at a time. So the
//! last word is held back whatever it is, and more words if a secret has several.

/// Both are rounded up, so that they say next to nothing of any secret. They are 0 if there is none.
#[derive(Clone, Copy, Default)]
pub struct Reach {
    bytes: usize,
    words: usize,
}

/// Text in scripts that have no spaces is not held up by secrets that are in ASCII.
fn ends_a_word(c: char) -> bool {
    !c.is_ascii_graphic()
}

impl Reach {
    pub fn of<'a>(secrets: impl Iterator<Item = &'a str>) -> Reach {
        secrets.fold(Reach::default(), |reach, secret| Reach {
            bytes: reach.bytes.max(secret.len().next_power_of_two()).max(128),
            words: reach.words.max(secret.split(ends_a_word).count().next_power_of_two()),
        })
    }

    /// Where that end of `text` begins.
    pub fn start_in(self, text: &str) -> usize {
        let earliest = text.floor_char_boundary(text.len().saturating_sub(self.bytes));
        let word_end = text[earliest..].rmatch_indices(ends_a_word).nth(self.words.saturating_sub(1));
        word_end.map_or(earliest, |(at, gap)| earliest + at + gap.len())
    }
}
