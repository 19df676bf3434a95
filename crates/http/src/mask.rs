use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

const MASK: &str = "*****";

/// Shorter values are masked only where they stand alone: `a` would otherwise ruin every message.
const SHORTEST_WITHIN_WORDS: usize = 6;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Hides known secret values in text from outside, such as a server's error message.
///
/// A value is recognised as it is, line by line, and in its base64, URL and JSON encodings.
#[derive(Clone, Default)]
pub struct Masker {
    needles: BTreeSet<String>,
}

impl Masker {
    /// Adds one value.
    pub fn add(&mut self, value: impl AsRef<[u8]>) {
        let value = value.as_ref();
        let trimmed = value.trim_ascii();
        if trimmed.is_empty() {
            return;
        }
        self.needles.extend([STANDARD.encode(value), STANDARD.encode(trimmed)]);
        self.needles.insert(percent_encode(trimmed, RESERVED).to_string());
        if let Ok(text) = str::from_utf8(trimmed) {
            let quoted = serde_json::Value::from(text).to_string();
            self.needles.extend([text.to_owned(), quoted[1..quoted.len() - 1].to_owned()]);
            let lines =
                text.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_WITHIN_WORDS);
            self.needles.extend(lines.map(str::to_owned));
        }
    }

    /// Whether [`mask`](Self::mask) would hide anything.
    pub fn finds_any(&self, text: &str) -> bool {
        self.needles.iter().any(|needle| occurrences(text, needle).next().is_some())
    }

    /// The text with `*****` in place of each value.
    pub fn mask(&self, text: &str) -> String {
        let mut found: Vec<_> =
            self.needles.iter().flat_map(|needle| occurrences(text, needle)).collect();
        found.sort_by_key(|range| range.start);

        let mut masked = String::with_capacity(text.len());
        let mut done = 0;
        for range in found {
            if range.start >= done {
                masked.extend([&text[done..range.start], MASK]);
            }
            done = done.max(range.end);
        }
        masked + &text[done..]
    }
}

fn occurrences<'a>(text: &'a str, needle: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let in_word = |range: &Range<usize>| {
        text[..range.start].ends_with(char::is_alphanumeric)
            || text[range.end..].starts_with(char::is_alphanumeric)
    };
    text.match_indices(needle)
        .map(|(start, found)| start..start + found.len())
        .filter(move |range| needle.len() >= SHORTEST_WITHIN_WORDS || !in_word(range))
}

impl<V: AsRef<[u8]>> Extend<V> for Masker {
    fn extend<I: IntoIterator<Item = V>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.add(value));
    }
}

impl<V: AsRef<[u8]>> FromIterator<V> for Masker {
    fn from_iter<I: IntoIterator<Item = V>>(values: I) -> Self {
        let mut masker = Self::default();
        masker.extend(values);
        masker
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Masker").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_masked_in_every_encoding() {
        let masker = Masker::from_iter(["p@ss \"word\"\n"]);
        let text = r#"p@ss "word", p%40ss%20%22word%22, p@ss \"word\", cEBzcyAid29yZCIK"#;
        assert_eq!(masker.mask(text), "*****, *****, *****, *****");
    }

    #[test]
    fn overlapping_values_leave_no_remainder() {
        assert_eq!(Masker::from_iter(["abcdefgh", "efghijkl"]).mask("<abcdefghijkl>"), "<*****>");
    }

    #[test]
    fn short_values_are_masked_only_as_words() {
        assert_eq!(
            Masker::from_iter(["in", "", " \n"]).mask("invalid pin 'in'"),
            "invalid pin '*****'"
        );
    }
}
