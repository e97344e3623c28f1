//! What a task's `verification` is, as far as its text shows.

/// Comments, `true` and a plain `echo` pass whatever has been done.
pub fn checks_nothing(text: &str) -> bool {
    let always_passes = |line: &str| {
        let program = line.split_whitespace().next().unwrap_or(":");
        line.starts_with('#')
            || line == "exit 0"
            || (matches!(program, ":" | "true" | "echo" | "printf") && !line.contains(['|', '&', ';']))
    };
    text.lines().map(|line| line.trim().trim_end_matches(';')).all(always_passes)
}

/// Whether the line begins with a program's path, or with a name and an option. Prose does neither.
pub fn is_surely_a_command(text: &str) -> bool {
    let is_option = |word: &str| {
        word.starts_with('-') && word.trim_start_matches('-').starts_with(|c: char| c.is_ascii_alphabetic())
    };
    text.trim_start().starts_with("./")
        || (text.trim_start().starts_with(|c: char| c.is_ascii_lowercase())
            && text.split_whitespace().nth(1).is_some_and(is_option))
}
