//! The characters that symbol fonts and scripts show.

/// A font that draws other signs than its letters say.
#[derive(Clone, Copy)]
pub enum Font {
    Symbol,
    Wingdings,
    Wingdings2,
}

#[derive(Clone, Copy)]
pub enum Script {
    Superscript,
    Subscript,
}

/// The Symbol font's signs for `A` to `z`, and for the codes from 0xA1 on.
const SYMBOL_LETTERS: &str = "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ";
const SYMBOL_SIGNS: &str = "ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…|—↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑";

const PLAIN: &str = "0123456789+-−=()n";
const SUPERSCRIPTS: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ⁿ";
const SUBSCRIPTS: &str = "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎ₙ";

/// Raised text that means the same on the line.
const ORNAMENTS: [&str; 13] = ["st", "nd", "rd", "th", "er", "re", "e", "ème", "o", "®", "™", "©", "*"];

impl Font {
    pub fn named(name: &str) -> Option<Font> {
        match name {
            "Symbol" => Some(Font::Symbol),
            "Wingdings" => Some(Font::Wingdings),
            "Wingdings 2" => Some(Font::Wingdings2),
            _ => None,
        }
    }

    /// Word stores a sign's code as it is, or moved into the private area at 0xF000.
    pub fn shows(self, stored: char) -> char {
        let (0x21..=0xff | 0xf021..=0xf0ff) = stored as usize else { return stored };
        let code = stored as usize & 0xff;
        let sign = match (self, code) {
            (Font::Symbol, 0x41..=0x7a) => SYMBOL_LETTERS.chars().nth(code - 0x41),
            (Font::Symbol, 0xa1..) => SYMBOL_SIGNS.chars().nth(code - 0xa1),
            (Font::Symbol, _) => Some(char::from(code as u8)),
            (Font::Wingdings, 0xfe) | (Font::Wingdings2, 0x52) => Some('☑'),
            (Font::Wingdings, 0x78 | 0xfd) | (Font::Wingdings2, 0x51 | 0x53 | 0x54) => Some('☒'),
            (Font::Wingdings, 0x6f..=0x72 | 0xa8) | (Font::Wingdings2, 0x2a | 0x30 | 0x35 | 0xa3) => Some('☐'),
            (Font::Wingdings, 0xfc) | (Font::Wingdings2, 0x50) => Some('✓'),
            (Font::Wingdings, 0xfb) | (Font::Wingdings2, 0x4f) => Some('✗'),
            (Font::Wingdings, 0x6e) | (Font::Wingdings2, 0xa2) => Some('■'),
            (Font::Wingdings, 0x6c | 0xa4) | (Font::Wingdings2, 0x98 | 0x9c | 0x9d) => Some('●'),
            (Font::Wingdings, 0x6d | 0xa1) | (Font::Wingdings2, 0x99 | 0x9a) => Some('○'),
            (Font::Wingdings, 0xe0 | 0xe8 | 0xf0) => Some('→'),
            (Font::Wingdings, 0xdf | 0xe7 | 0xef) => Some('←'),
            (Font::Wingdings, 0x4a) => Some('☺'),
            (Font::Wingdings, 0x4c) => Some('☹'),
            (Font::Wingdings, 0x28) => Some('☎'),
            (Font::Wingdings, 0x2a) => Some('✉'),
            _ => None,
        };
        sign.unwrap_or('•')
    }
}

impl Script {
    pub fn named(name: &str) -> Option<Script> {
        match name {
            "superscript" => Some(Script::Superscript),
            "subscript" => Some(Script::Subscript),
            _ => None,
        }
    }

    /// In Unicode's small signs where it has them all, as in `10³`, and else as in `x^(a+b)`.
    fn shows(self, text: &str) -> String {
        let (signs, mark) = match self {
            Script::Superscript => (SUPERSCRIPTS, '^'),
            Script::Subscript => (SUBSCRIPTS, '_'),
        };
        let words = text.trim();
        if words.is_empty() || (mark == '^' && ORNAMENTS.contains(&words)) {
            return text.to_owned();
        }
        let small = |plain: char| signs.chars().nth(PLAIN.chars().position(|it| it == plain)?);
        let shown = words.chars().map(small).collect::<Option<String>>();
        text.replacen(words, &shown.unwrap_or_else(|| format!("{mark}({words})")), 1)
    }
}

/// `None` where the text shows what it says.
pub fn displayed(text: &str, font: Option<Font>, script: Option<Script>) -> Option<String> {
    let signs: Option<String> = font.map(|font| text.chars().map(|stored| font.shows(stored)).collect());
    script.map(|script| script.shows(signs.as_deref().unwrap_or(text))).or(signs)
}
