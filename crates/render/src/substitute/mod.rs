//! `postBuild`: variables in built objects.
//!
//! As in Flux, an object is written as YAML, the text is expanded, and the result is parsed again.
//! That is what makes `replicas: ${n}` a number and `args: ${list}` a list, and manifests rely on it.

mod expand;
mod glob;
mod template;

use std::collections::BTreeSet;

use serde_json::{Value, json};
use weir_api::kustomize::SUBSTITUTE;
use weir_sops::Masker;

use self::expand::{Expander, TOO_LARGE, WORK_PER_GROWTH};
use crate::Variables;
use crate::{Object, Problem, error};

/// What a substitution depended on, and what it must not reveal.
#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) used: BTreeSet<String>,
    pub(crate) secrets: Masker,
}

/// Substitutes in the objects of one render, which share a bound on the work.
pub(crate) struct Substitution<'v> {
    expander: Expander<'v>,
    strict: bool,
}

impl<'v> Substitution<'v> {
    pub(crate) fn new(variables: &'v Variables, strict: bool) -> Result<Self, Vec<Problem>> {
        let invalid = variables.invalid_names().map(|name| {
            let rule = "use letters, digits and `_`, and no digit first";
            Problem::new(None, format_args!("postBuild: {name:?} is not a variable name: {rule}"))
        });
        error::none(invalid.collect())?;
        Ok(Self { expander: Expander::new(variables), strict })
    }

    pub(crate) fn apply(
        &mut self,
        object: &mut Object,
        has_plaintext: impl Fn(&str) -> bool,
    ) -> Result<(), Problem> {
        let expander = &mut self.expander;
        if !is_affected(object) {
            return Ok(());
        }
        if object.decrypted {
            // A plaintext that is expanded is as secret as before.
            find(&object.value, &mut |text| {
                let is_secret = text.contains('$') && has_plaintext(text);
                let expanded = is_secret.then(|| expander.expand(text).ok()).flatten();
                expander.secrets.extend(expanded.map(|expanded| expanded.text));
                false
            });
        }
        let value = substitute(object, expander, self.strict);
        object.value = value.map_err(|fault| explain(object, fault, expander.variables))?;
        Ok(())
    }

    pub(crate) fn finish(self) -> Outcome {
        let Expander { variables, used, mut secrets, .. } = self.expander;
        // What YAML makes of a secret, such as the items of a list or the text before ` #`, is secret.
        let hidden = used.iter().filter_map(|name| variables.get(name)).filter(|it| it.secret);
        for value in hidden.filter_map(|variable| parse(&variable.value).ok()) {
            add_scalars(&value, &mut secrets);
        }
        Outcome { used, secrets }
    }
}

fn add_scalars(value: &Value, secrets: &mut Masker) {
    match value {
        Value::String(text) => secrets.add(text),
        Value::Number(number) => secrets.add(number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| add_scalars(item, secrets)),
        Value::Object(fields) => fields.values().for_each(|field| add_scalars(field, secrets)),
        Value::Null | Value::Bool(_) => {}
    }
}

fn is_affected(object: &Object) -> bool {
    let disabled = |section| object.metadata(section, SUBSTITUTE) == "disabled";
    has_dollar(&object.value) && !disabled("labels") && !disabled("annotations")
}

fn has_dollar(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains('$'),
        Value::Array(items) => items.iter().any(has_dollar),
        Value::Object(fields) => {
            fields.iter().any(|(key, value)| key.contains('$') || has_dollar(value))
        }
        _ => false,
    }
}

enum Fault {
    Expansion(expand::Fault),
    Unset(Vec<String>),
    Yaml(String),
    NoIdentity,
}

fn substitute(object: &Object, expander: &mut Expander<'_>, strict: bool) -> Result<Value, Fault> {
    let mut value = object.value.clone();
    let mut room = expander.variables.max_growth();
    for slot in string_only(&mut value) {
        if let Value::String(text) = slot
            && let Some(verbatim) = verbatim(text, expander, strict)
        {
            room = room
                .checked_sub(verbatim.len().saturating_sub(text.len()))
                .ok_or(Fault::Expansion(TOO_LARGE))?;
            *text = verbatim.replace('$', "$$");
        }
    }
    let value = through_yaml(&value, expander, strict)?;
    let named = |pointer| {
        value.pointer(pointer).and_then(Value::as_str).is_some_and(|text| !text.is_empty())
    };
    let identified = ["/apiVersion", "/kind", "/metadata/name"].into_iter().all(named);
    if identified { Ok(value) } else { Err(Fault::NoIdentity) }
}

fn through_yaml(value: &Value, expander: &mut Expander<'_>, strict: bool) -> Result<Value, Fault> {
    let text = weir_yaml::emit_json(value);
    let expanded = expander.expand(&text).map_err(Fault::Expansion)?;
    if strict && !expanded.unset.is_empty() {
        return Err(Fault::Unset(expanded.unset.into_iter().map(str::to_owned).collect()));
    }
    parse(&expanded.text).map_err(|error| Fault::Yaml(error.problem().to_owned()))
}

fn parse(text: &str) -> Result<Value, weir_yaml::Error> {
    let documents = weir_yaml::parse(&weir_yaml::decode(text.as_bytes())?)?;
    documents.first().map_or(Ok(Value::Null), weir_yaml::Node::to_json)
}

/// The expansion of `text`, if YAML would make something other than a string of it. Whatever is a
/// string in Flux too, such as a value that brings its own quotes, is left to the usual path.
fn verbatim(text: &str, expander: &mut Expander<'_>, strict: bool) -> Option<String> {
    if !text.contains("${") {
        return None;
    }
    match through_yaml(&json!({ "value": text }), expander, strict) {
        Ok(parsed) if parsed["value"].is_string() => None,
        Ok(_) | Err(Fault::Yaml(_)) => expander.expand(text).ok().map(|expanded| expanded.text),
        Err(_) => None,
    }
}

/// The places where Kubernetes takes nothing but a string.
fn string_only(object: &mut Value) -> Vec<&mut Value> {
    let data_fields: &[&str] = match (object["apiVersion"].as_str(), object["kind"].as_str()) {
        (Some("v1"), Some("ConfigMap")) => &["data"],
        (Some("v1"), Some("Secret")) => &["stringData"],
        _ => &[],
    };
    let mut slots = Vec::new();
    for (key, value) in object.as_object_mut().into_iter().flatten() {
        match data_fields.contains(&key.as_str()) {
            true => slots.extend(values(value)),
            false => collect_strings("", key, value, &mut slots),
        }
    }
    slots
}

/// Goes by the shape, so that it also serves the pod templates inside custom resources.
fn collect_strings<'a>(
    parent: &str,
    key: &str,
    value: &'a mut Value,
    slots: &mut Vec<&'a mut Value>,
) {
    match (parent, key, value) {
        ("metadata" | "commonMetadata", "labels" | "annotations", value)
        | ("postBuild", "substitute", value)
        | (_, "matchLabels", value) => slots.extend(values(value)),
        ("containers" | "initContainers", "env", Value::Array(entries)) => {
            slots.extend(entries.iter_mut().filter_map(|entry| entry.get_mut("value")));
        }
        // What a chart does with its values is unknown.
        ("spec", "values", _) => {}
        (_, _, Value::Array(items)) => {
            items.iter_mut().for_each(|item| collect_strings(parent, key, item, slots));
        }
        (_, _, Value::Object(fields)) => {
            fields.iter_mut().for_each(|(name, field)| collect_strings(key, name, field, slots));
        }
        _ => {}
    }
}

fn values(map: &mut Value) -> impl Iterator<Item = &mut Value> {
    map.as_object_mut().into_iter().flat_map(|map| map.values_mut())
}

/// Says what is wrong and in which field, without quoting a value.
fn explain(object: &Object, fault: Fault, variables: &Variables) -> Problem {
    let mut expander = Expander::new(variables);
    let mut place = |is_it: fn(&Fault) -> bool| {
        let mut fails = |text: &str| {
            text.contains('$')
                && through_yaml(&json!({ "value": text }), &mut expander, true)
                    .is_err_and(|fault| is_it(&fault))
        };
        find(&object.value, &mut fails)
            .map_or(String::new(), |path| format!("{}: ", path.trim_start_matches('.')))
    };
    let message = match &fault {
        // What looks like a variable may be part of a password.
        Fault::Unset(_) if object.decrypted => {
            let place = place(|fault| matches!(fault, Fault::Unset(_)));
            format!(
                "{place}the decrypted text uses a variable that is not set; write `$${{` for a plain `${{`"
            )
        }
        Fault::Unset(names) => {
            let subject = if names.len() == 1 { "variable" } else { "variables" };
            let problem =
                Problem::of(object, format_args!("{subject} not set: {}", names.join(", ")));
            return Problem { unset: names.clone(), ..problem };
        }
        Fault::Expansion(TOO_LARGE) => format!(
            "{TOO_LARGE} of {} bytes added to an object, and {WORK_PER_GROWTH} times that in all",
            variables.max_growth()
        ),
        Fault::Expansion(reason) => {
            let place = place(|fault| matches!(fault, Fault::Expansion(_)));
            format!("{place}{reason}; write `$${{` for a plain `${{`")
        }
        Fault::Yaml(reason) => {
            format!(
                "{}not valid YAML after substitution: {reason}",
                place(|fault| matches!(fault, Fault::Yaml(_)))
            )
        }
        Fault::NoIdentity => {
            "after substitution, apiVersion, kind or metadata.name is empty or not a string"
                .to_owned()
        }
    };
    Problem::of(object, message)
}

/// The path of the first string that passes `test`.
fn find(value: &Value, test: &mut impl FnMut(&str) -> bool) -> Option<String> {
    match value {
        Value::String(text) => test(text).then(String::new),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(n, item)| Some(format!("[{n}]{}", find(item, test)?))),
        Value::Object(fields) => {
            fields.iter().find_map(|(key, field)| Some(format!(".{key}{}", find(field, test)?)))
        }
        _ => None,
    }
}
