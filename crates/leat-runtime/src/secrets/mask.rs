//! Keeps secrets out of everything that is shown.

use std::borrow::Cow;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use leat_core::effect::{Failure, Outcome};
use leat_core::file::File;
use leat_core::{Name, Value, print};

use super::reach::Reach;

/// Anything shorter turns up in ordinary text by chance, and masking it would ruin that text.
const SHORTEST: usize = 4;

const SEAL: &str = "\u{FDD2}";

#[derive(Default)]
pub struct Masker {
    /// Each spelling of each secret, with the secret's name and the spelling's number.
    forms: Vec<(String, Name, usize)>,
    searcher: Option<AhoCorasick>,
    reach: Reach,
    /// Where stored files are on this machine. A text that names one by its path is shown with its address.
    local_files: Option<String>,
}

/// The ways in which a secret is written on its way out, and so may come back.
/// The store refers to them by number, so a new one goes at the end.
fn spellings(secret: &str) -> Vec<String> {
    let encoded: String = print::url_encoded(secret).collect();
    let form = encoded.replace("%20", "+").replace("%2A", "*").replace('~', "%7E");
    let json = |ascii| {
        let quoted = print::json(&secret.into(), print::JsonStyle { ascii, ..Default::default() });
        quoted[1..quoted.len() - 1].to_owned()
    };
    let slashed = json(true).replace('/', "\\/");
    vec![
        secret.into(),
        secret.trim().into(),
        encoded,
        form,
        json(false),
        json(true),
        slashed,
        BASE64_STANDARD_NO_PAD.encode(secret),
    ]
}

/// A value from the store, as it may be shown.
pub fn masked(sealed: &Value) -> Value {
    Masker::default().unseal(sealed)
}

pub fn shown_name(name: &str) -> &str {
    name.split('@').next().unwrap_or(name)
}

impl Masker {
    /// What follows an `@` in a name is not shown.
    pub fn new(secrets: &[(Name, Value)]) -> Masker {
        let secrets = secrets.iter().filter_map(|(name, value)| Some((name, value.as_str()?)));
        let forms: Vec<_> = secrets
            .filter(|(_, secret)| secret.trim().len() >= SHORTEST)
            .flat_map(|(name, secret)| {
                spellings(secret).into_iter().zip(0..).map(move |(form, number)| (form, name.clone(), number))
            })
            .collect();
        let build =
            || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(forms.iter().map(|it| &it.0));
        let searcher =
            (!forms.is_empty()).then(|| build().expect("the environment is too small to overflow a searcher"));
        let reach = Reach::of(forms.iter().map(|(form, ..)| form.as_str()));
        Masker { forms, searcher, reach, local_files: None }
    }

    pub fn hiding_files_in(self, local_url: &str) -> Masker {
        Masker { local_files: Some(local_url.to_owned()).filter(|url| !url.is_empty()), ..self }
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let text = self.without_secrets(text);
        match &self.local_files {
            Some(local) if text.contains(local) => text.replace(local, File::URL_PREFIX).into(),
            _ => text,
        }
    }

    fn without_secrets<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let Some(searcher) = self.searcher.as_ref().filter(|searcher| searcher.is_match(text)) else {
            return text.into();
        };
        let mut masked = String::new();
        searcher.replace_all_with(text, &mut masked, |found, _, out| {
            out.extend(["[secret:", shown_name(&self.forms[found.pattern()].1), "]"]);
            true
        });
        masked.into()
    }

    /// Masks a message, which may quote a reply that was cut short in the middle of a secret.
    pub fn message(&self, message: &str) -> String {
        let without_stub = |piece: &str| match piece.strip_suffix('…') {
            Some(cut) => format!("{}…", &cut[..self.reach.start_in(cut)]),
            None => piece.to_owned(),
        };
        self.text(message).split_inclusive('…').map(without_stub).collect()
    }

    pub fn value(&self, value: &Value) -> Value {
        if self.searcher.is_none() {
            return value.clone();
        }
        value.rewrite_strings(&|text| {
            if let Cow::Owned(masked) = self.without_secrets(text) { Some(masked) } else { None }
        })
    }

    /// For the store: each secret becomes `name:number` between two seals, and a `SEAL` that was there is written
    /// twice.
    pub fn seal(&self, value: &Value) -> Value {
        value.rewrite_strings(&|text| {
            let searcher = self.searcher.as_ref().filter(|searcher| searcher.is_match(text));
            if searcher.is_none() && !text.contains(SEAL) {
                return None;
            }
            let escaped = text.replace(SEAL, &SEAL.repeat(2));
            let mut sealed = String::new();
            let Some(searcher) = searcher else { return Some(escaped) };
            searcher.replace_all_with(&escaped, &mut sealed, |found, _, out| {
                let (_, name, number) = &self.forms[found.pattern()];
                out.push_str(&format!("{SEAL}{name}:{number}{SEAL}"));
                true
            });
            Some(sealed)
        })
    }

    /// A secret that is not set now comes back masked.
    pub fn unseal(&self, value: &Value) -> Value {
        let restore = |(position, piece): (usize, &str)| match piece.rsplit_once(':') {
            _ if position % 2 == 0 => piece.to_owned(),
            Some((name, number)) => {
                let form = self.forms.iter().find(|it| &*it.1 == name && Ok(it.2) == number.parse());
                form.map_or_else(|| format!("[secret:{}]", shown_name(name)), |(form, ..)| form.clone())
            }
            None => SEAL.to_owned(),
        };
        value.rewrite_strings(&|text| text.contains(SEAL).then(|| text.split(SEAL).enumerate().map(restore).collect()))
    }

    pub fn seal_text(&self, text: &str) -> String {
        print::text(&self.seal(&text.into())).to_string()
    }

    pub fn unseal_text(&self, sealed: &str) -> String {
        print::text(&self.unseal(&sealed.into())).to_string()
    }

    pub fn outcome(&self, sealed: &Value) -> Outcome {
        let unreadable = |error| Outcome::Failed(Failure::fatal(format!("its stored outcome cannot be read: {error}")));
        self.unseal(sealed).to_record().unwrap_or_else(unreadable)
    }

    /// Takes from `pending` the part that can be shown now, and masks it.
    pub fn release(&self, pending: &mut String) -> String {
        self.text(&self.take_whole(pending)).into_owned()
    }

    /// Takes from `pending` all but an ending that may be the start of a secret, or of a file's address, which a face
    /// replaces and so has to get in one piece.
    pub fn take_whole(&self, pending: &mut String) -> String {
        let prefixes = self.local_files.as_deref().into_iter().chain([File::URL_PREFIX]);
        let begun = prefixes.filter_map(|prefix| start_of_unfinished(pending, prefix));
        let mut cut = begun.fold(self.reach.start_in(pending), usize::min);
        let mut whole = self.searcher.iter().flat_map(|searcher| searcher.find_iter(pending.as_str()));
        if let Some(across) = whole.find(|found| found.start() < cut && cut < found.end()) {
            cut = across.start();
        }
        let rest = pending.split_off(cut);
        std::mem::replace(pending, rest)
    }
}

/// Where a word at the end of `text` begins, if it is the start of `whole`.
fn start_of_unfinished(text: &str, whole: &str) -> Option<usize> {
    let begins_it = |(before, end): (&str, &str)| !before.ends_with(char::is_alphabetic) && whole.starts_with(end);
    let mut starts = (text.len() + 1).saturating_sub(whole.len())..text.len();
    starts.find(|start| text.split_at_checked(*start).is_some_and(begins_it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_wherever_a_stream_splits_it() {
        let masker = Masker::new(&Vec::from_iter(leat_core::map! { "KEY" => "abab é/cd" }));
        let text = "x ab abab é/cd abab%20%C3%A9%2Fcd aba";
        for (split, _) in text.char_indices() {
            let mut pending = String::new();
            let mut shown = String::new();
            for piece in [&text[..split], &text[split..]] {
                pending.push_str(piece);
                shown += &masker.release(&mut pending);
            }
            assert_eq!(shown + &masker.text(&pending), "x ab [secret:KEY] [secret:KEY] aba");
        }
    }

    #[test]
    fn a_right_guess_is_cut_where_a_wrong_one_is() {
        for (secret, right, wrong) in [("c0ffee42", "c0ff", "d1aa"), ("open the gate", "open th", "shut up")] {
            let masker = Masker::new(&Vec::from_iter(leat_core::map! { "KEY" => secret }));
            let said = |guess| format!("one two three four five: {guess}");
            let shown = |guess| (masker.release(&mut said(guess)), masker.message(&(said(guess) + "…")));
            assert_eq!(shown(right), shown(wrong));
            assert!(shown(right).0.starts_with("one two"));
        }
    }

    #[test]
    fn sealing_hides_secrets_and_gives_none_to_text_that_mimics_a_seal() {
        let masker = Masker::new(&Vec::from_iter(leat_core::map! { "KEY" => "a b&c" }));
        let value = Value::from(format!("a b&c a%20b%26c {SEAL}KEY:0{SEAL} {SEAL}a b&c"));
        let sealed = masker.seal(&value);
        assert!(!sealed.to_string().contains("b&c") && !sealed.to_string().contains("b%26c"));
        assert_eq!(masker.unseal(&sealed), value);
    }

    #[test]
    fn a_message_cut_inside_a_secret_loses_the_stub() {
        let masker = Masker::new(&Vec::from_iter(leat_core::map! { "KEY" => "hunter2-hunter2" }));
        assert_eq!(masker.message("got hunter2-hun… again"), "got … again");
    }
}
