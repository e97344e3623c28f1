//! Takes fenced parts, such as reasoning, out of a reply while it streams.

/// What opens and closes a part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fence(pub &'static str, pub &'static str);

pub const REASONING: Fence = Fence("<think>", "</think>");
pub const FORM: Fence = Fence("```ask", "```");

/// What a grounded model says in place of a guess. It counts only where it opens the reply, and nothing closes it, so
/// the model's reasons are not shown either.
pub const NO_ANSWER: Fence = Fence("NO_ANSWER", "\0");

/// A streaming filter. Its output is trimmed, and does not depend on how the reply is split into pieces. A marker that
/// follows a backtick is a quotation, and is kept as text.
pub struct FenceFilter {
    fences: &'static [Fence],
    /// Text that may yet turn out to be a marker.
    held: String,
    /// Space that is shown only if more text follows.
    space: String,
    inside: Option<Fence>,
    /// The last character shown.
    last: Option<char>,
    has_words: bool,
    caught: Vec<(Fence, String)>,
}

impl FenceFilter {
    pub fn new(fences: &'static [Fence]) -> FenceFilter {
        FenceFilter {
            fences,
            held: String::new(),
            space: String::new(),
            inside: None,
            last: None,
            has_words: false,
            caught: Vec::new(),
        }
    }

    /// The text of a whole reply, and its fenced parts, an unclosed one too.
    pub fn split(fences: &'static [Fence], reply: &str) -> (String, Vec<(Fence, String)>) {
        let mut filter = FenceFilter::new(fences);
        let mut text = filter.push(reply);
        match filter.caught.last_mut().filter(|_| filter.inside.is_some()) {
            Some((_, unclosed)) => unclosed.push_str(&filter.held),
            None => filter.release(filter.held.len(), &mut text),
        }
        (text, filter.caught)
    }

    /// Gives what can be shown now.
    pub fn push(&mut self, piece: &str) -> String {
        self.held.push_str(piece);
        let mut shown = String::new();
        loop {
            if let (Some(Fence(_, close)), Some((_, part))) = (self.inside, self.caught.last_mut()) {
                let Some(at) = self.held.find(close) else {
                    part.extend(
                        self.held.drain(..self.held.floor_char_boundary(self.held.len().saturating_sub(close.len()))),
                    );
                    return shown;
                };
                part.extend(self.held.drain(..at));
                self.held.drain(..close.len());
                self.inside = None;
            }
            let before = |at: usize| self.space.chars().chain(self.held[..at].chars()).next_back().or(self.last);
            let unquoted = |open| self.held.match_indices(open).map(|(at, _)| at).find(|at| before(*at) != Some('`'));
            let opens_reply = |at: usize| !self.has_words && !self.held[..at].contains(char::is_alphanumeric);
            let opening = self.fences.iter().filter_map(|fence| Some((unquoted(fence.0)?, *fence)));
            let opening = opening.filter(|(at, fence)| *fence != NO_ANSWER || opens_reply(*at));
            let Some((at, fence)) = opening.min_by_key(|(at, _)| *at) else {
                self.release(self.unsure_from(), &mut shown);
                return shown;
            };
            self.release(at, &mut shown);
            self.held.drain(..fence.0.len());
            self.inside = Some(fence);
            self.caught.push((fence, String::new()));
        }
    }

    fn unsure_from(&self) -> usize {
        let starts = self.fences.iter().flat_map(|Fence(open, _)| (1..open.len()).map(|length| &open[..length]));
        self.held.len() - starts.filter(|start| self.held.ends_with(start)).map(str::len).max().unwrap_or(0)
    }

    /// Shows what is held up to `end`, less the space at its end.
    fn release(&mut self, end: usize, shown: &mut String) {
        self.has_words |= self.held[..end].contains(char::is_alphanumeric);
        let text = if self.last.is_some() { &self.held[..end] } else { self.held[..end].trim_start() };
        let (sure, space) = text.split_at(text.trim_end().len());
        if !sure.is_empty() {
            self.last = sure.chars().next_back();
            shown.extend([&std::mem::take(&mut self.space), sure]);
        }
        self.space.push_str(space);
        self.held.drain(..end);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOTH: &[Fence] = &[REASONING, FORM];

    #[test]
    fn every_way_of_cutting_a_reply_shows_the_same() {
        let reply = " <think>是 a</think>\n Hi <b> `<think>`\n\n```ask\n{}\n```\nBye <think>open";
        let (text, caught) = FenceFilter::split(BOTH, reply);
        assert_eq!(text, "Hi <b> `<think>`\n\n\nBye");
        assert_eq!(caught, [(REASONING, "是 a".into()), (FORM, "\n{}\n".into()), (REASONING, "open".into())]);
        for size in 1..reply.len() {
            let mut filter = FenceFilter::new(BOTH);
            let letters = Vec::from_iter(reply.chars());
            let shown: String = letters.chunks(size).map(|piece| filter.push(&String::from_iter(piece))).collect();
            assert_eq!(shown, text, "in pieces of {size}");
        }
    }

    #[test]
    fn half_a_marker_at_the_end_is_text() {
        assert_eq!(FenceFilter::split(BOTH, "a <thi").0, "a <thi");
    }
}
