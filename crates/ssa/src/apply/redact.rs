//! Keeps the values of Secrets out of messages and diffs.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::pointer::Pointer;

const MASK: &str = "***";
/// A shorter value is masked only as a whole word, or a password `a` would garble every message.
const DISTINCTIVE: usize = 6;
/// Holds a copy of the whole manifest.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Decodes as the server does, which skips line breaks.
pub(super) fn decode_base64(text: &str) -> Option<String> {
    let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Masks the values of `secrets` in text from the server or a webhook: plain, in base64, quoted,
/// and line by line.
pub(crate) fn redact(message: &mut String, secrets: &[&Value]) {
    // The server prints a value of the wrong type in Go's notation, which cannot be predicted.
    *message = message
        .lines()
        .map(|line| line.split_once(", got ").map_or(line, |(complaint, _)| complaint))
        .collect::<Vec<_>>()
        .join("\n");

    let mut forms = Vec::new();
    for secret in secrets {
        collect(&secret["data"], &mut forms);
        collect(&secret["stringData"], &mut forms);
    }
    // Longest first, so that a value which contains another is masked whole.
    forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
    for form in forms.iter().filter(|form| !form.is_empty()) {
        *message = mask(message, form);
    }
}

fn collect(value: &Value, forms: &mut Vec<String>) {
    match value {
        Value::Null => {}
        Value::Object(map) => map.values().for_each(|value| collect(value, forms)),
        Value::Array(list) => list.iter().for_each(|value| collect(value, forms)),
        Value::String(written) => {
            for text in [Some(written.clone()), decode_base64(written)].into_iter().flatten() {
                let lines = text.lines().map(str::trim).filter(|line| line.len() >= DISTINCTIVE);
                forms.extend(lines.map(str::to_owned));
                let quoted = Value::from(text.as_str()).to_string();
                forms.extend(quoted.get(1..quoted.len() - 1).map(str::to_owned));
                forms.push(BASE64_STANDARD.encode(&text));
                forms.push(text.trim().to_owned());
            }
        }
        scalar => forms.push(scalar.to_string()),
    }
}

fn mask(message: &str, value: &str) -> String {
    let mut masked = String::new();
    let mut rest = message;
    while let Some((before, after)) = rest.split_once(value) {
        masked.push_str(before);
        let in_word =
            masked.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric);
        masked.push_str(if in_word && value.len() < DISTINCTIVE { value } else { MASK });
        rest = after;
    }
    masked + rest
}

/// Masks both sides of a Secret's diff so that it still shows which keys change.
pub(super) fn mask_diff(before: &mut Value, after: &mut Value) {
    let mut paths = vec![Pointer::new(["metadata", "annotations", LAST_APPLIED])];
    for field in ["data", "stringData"] {
        for side in [&*before, &*after] {
            match &side[field] {
                Value::Object(map) => {
                    paths.extend(map.keys().map(|key| Pointer::new([field, key])))
                }
                Value::Null => {}
                _ => paths.push(Pointer::new([field])),
            }
        }
    }
    let differs =
        |path: &Pointer| path.get(before).zip(path.get(after)).is_some_and(|(b, a)| b != a);
    let paths: Vec<_> = paths.into_iter().map(|path| (differs(&path), path)).collect();
    for (side, name) in [(before, "before"), (after, "after")] {
        for (differs, path) in &paths {
            if path.get(side).is_some() {
                let mask = if *differs { format!("{MASK} ({name})") } else { MASK.to_owned() };
                path.set(side, mask.into());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_form_of_a_value_is_masked_and_the_rest_stays_readable() {
        let key = BASE64_STANDARD.encode("first line\nsecond \"line\"");
        let secret =
            json!({"data": {"key": key}, "stringData": {"short": "a", "pin": 1234, "none": ""}});
        for (message, expected) in [
            (format!("bad data: {key}"), "bad data: ***"),
            (r#"bad: "first line\nsecond \"line\"""#.into(), r#"bad: "***""#),
            ("xfirst linex".into(), "x***x"),
            ("value a or 1234".into(), "value *** or ***"),
            ("pin: expected string, got {Value:1.234e+03}".into(), "pin: expected string"),
        ] {
            let mut message = message;
            redact(&mut message, &[&secret]);
            assert_eq!(message, expected);
        }
    }
}
