use std::{collections::BTreeMap, str::FromStr};

use crate::ParseError;

/// A label selector as `kubectl --selector` takes it. An empty one matches anything.
///
/// ```
/// let selector: ssa::LabelSelector = "env in (dev,test),!canary".parse()?;
/// assert!(selector.matches(&[("env".into(), "dev".into())].into()));
/// # Ok::<(), ssa::ParseError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct LabelSelector(Vec<(String, Test)>);

#[derive(Clone, Debug)]
enum Test {
    Exists(bool),
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

impl FromStr for LabelSelector {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let terms = text.split(move |c| {
            in_set = c == '(' || (in_set && c != ')');
            c == ',' && !in_set
        });
        let parse = |term: &str| {
            requirement(term.trim()).ok_or_else(|| {
                ParseError::new(format!("selector {text:?}: {term:?} is not a requirement"))
            })
        };
        terms.map(parse).collect::<Result<_, _>>().map(Self)
    }
}

impl LabelSelector {
    /// Whether `labels` meet every requirement.
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.admits(&labels.iter().map(|(key, value)| (&**key, &**value)).collect())
    }

    pub(super) fn admits(&self, pairs: &BTreeMap<&str, &str>) -> bool {
        self.0.iter().all(|(key, test)| {
            let value = pairs.get(key.as_str()).copied();
            let is_in = |set: &[String]| set.iter().any(|member| Some(member.as_str()) == value);
            let number = || value?.parse::<i64>().ok();
            match test {
                Test::Exists(wanted) => value.is_some() == *wanted,
                Test::In(set) => is_in(set),
                Test::NotIn(set) => !is_in(set),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }
}

fn requirement(term: &str) -> Option<(String, Test)> {
    if let Some(key) = term.strip_prefix('!') {
        return word(key).filter(|key| !key.is_empty()).map(|key| (key, Test::Exists(false)));
    }
    let (key, rest) = term.split_at(term.find(|c| !is_word_character(c)).unwrap_or(term.len()));
    let rest = rest.trim_start();
    let test = if rest.is_empty() {
        Test::Exists(true)
    } else if let Some(value) = rest.strip_prefix("!=") {
        Test::NotIn(vec![word(value)?])
    } else if let Some(value) = rest.strip_prefix("==").or_else(|| rest.strip_prefix('=')) {
        Test::In(vec![word(value)?])
    } else if let Some(bound) = rest.strip_prefix('>') {
        Test::Above(bound.trim().parse().ok()?)
    } else if let Some(bound) = rest.strip_prefix('<') {
        Test::Below(bound.trim().parse().ok()?)
    } else if let Some(members) = rest.strip_prefix("notin") {
        Test::NotIn(set(members)?)
    } else {
        Test::In(set(rest.strip_prefix("in")?)?)
    };
    (!key.is_empty()).then(|| (key.to_owned(), test))
}

fn set(text: &str) -> Option<Vec<String>> {
    text.trim().strip_prefix('(')?.strip_suffix(')')?.split(',').map(word).collect()
}

fn word(text: &str) -> Option<String> {
    let text = text.trim();
    text.chars().all(is_word_character).then(|| text.to_owned())
}

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.' | '/')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator() {
        let labels = BTreeMap::from([("a.io/tier", "web"), ("size", "3"), ("empty", "")]);
        let matches = |text| LabelSelector::from_str(text).unwrap().admits(&labels);
        for text in [
            "",
            "size",
            "!x",
            "size==3",
            "empty=",
            "x!=1",
            "x notin (1)",
            "size>2,size<4",
            " a.io/tier in (db, web) , size = 3",
        ] {
            assert!(matches(text), "{text}");
        }
        for text in ["x", "!size", "x=", "size!=3", "size notin (2,3)", "empty>0", "size=3,x"] {
            assert!(!matches(text), "{text}");
        }
    }
}
