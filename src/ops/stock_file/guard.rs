//! The apostrophe that keeps text from being run as a formula, or turned into a number or a date.

use std::borrow::Cow;

use super::cell;

pub fn add(text: &str) -> Cow<'_, str> {
    if is_needed(text) { format!("'{text}").into() } else { text.into() }
}

/// The text behind a guard: the apostrophe that [`add`] writes, or the `="007"` that other programs write.
/// Any other apostrophe belongs to the text.
pub fn remove(cell: &str) -> Option<&str> {
    let cell = cell.trim_matches(' ');
    let formula = || cell.strip_prefix("=\"")?.strip_suffix('"').filter(|text| !text.contains('"'));
    cell.strip_prefix('\'').filter(|text| is_needed(text)).or_else(formula)
}

/// Without white space around it, including the kinds that come unseen with text pasted from the web.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}'))
}

fn is_needed(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    let is_formula = text.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let would_not_import = trim(text) != text || cell::damage(text).is_some();
    is_formula || would_not_import || would_be_converted(text)
}

fn would_be_converted(text: &str) -> bool {
    const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        // From 12 digits on, a spreadsheet shows and saves 1.23E+11.
        return text.len() > 11 || (text.len() > 1 && text.starts_with('0'));
    }
    let word = text.trim_matches(|c: char| c.is_ascii_digit() || " .,:/+-%$()".contains(c));
    let has_digit = text.bytes().any(|byte| byte.is_ascii_digit());
    let is = |name: &str| word.eq_ignore_ascii_case(name);
    let is_exponent = is("e") && text.starts_with(|c: char| c.is_ascii_digit());
    is("true") || is("false") || (has_digit && (word.is_empty() || is_exponent || MONTHS.into_iter().any(is)))
}
