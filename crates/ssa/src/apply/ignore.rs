//! Fields that are left to other writers once the object exists.

use std::borrow::Cow;

use regex::Regex;
use serde_json::Value;

use super::{
    desired::Desired,
    ownership::{Claim, entries},
    pointer::{Pointer, child},
    selector::LabelSelector,
};
use crate::{
    ParseError,
    object::{items, pairs},
};

/// Fields that are set when an object is created, and then neither count as drift nor get reverted.
///
/// A rule holds for every object until it is narrowed. Patterns are regular expressions that must
/// match the whole text; an empty pattern or selector matches anything.
///
/// ```
/// let autoscaled = ssa::IgnoreRule::new(["/spec/replicas"])?
///     .kind("Deployment|StatefulSet")?
///     .label_selector("scaling in (hpa,keda)")?;
/// let options = ssa::ApplyOptions::default().ignore(autoscaled);
/// # Ok::<(), ssa::ParseError>(())
/// ```
#[derive(Clone, Debug)]
pub struct IgnoreRule {
    paths: Vec<Pointer>,
    patterns: Vec<(Part, Regex)>,
    labels: LabelSelector,
    annotations: LabelSelector,
}

#[derive(Clone, Copy, Debug)]
enum Part {
    Group,
    Version,
    Kind,
    Namespace,
    Name,
}

/// Each method fails only if its text is malformed.
impl IgnoreRule {
    /// Ignores the fields at these JSON pointers. The empty pointer is the whole object.
    pub fn new(paths: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, ParseError> {
        let paths = paths.into_iter().map(|path| Pointer::parse(path.as_ref()));
        Ok(Self {
            paths: paths.collect::<Result<_, _>>()?,
            patterns: Vec::new(),
            labels: LabelSelector::default(),
            annotations: LabelSelector::default(),
        })
    }

    /// Narrows the rule by API group.
    pub fn group(self, pattern: &str) -> Result<Self, ParseError> {
        self.narrow(Part::Group, pattern)
    }

    /// Narrows the rule by API version, without the group.
    pub fn version(self, pattern: &str) -> Result<Self, ParseError> {
        self.narrow(Part::Version, pattern)
    }

    /// Narrows the rule by kind.
    pub fn kind(self, pattern: &str) -> Result<Self, ParseError> {
        self.narrow(Part::Kind, pattern)
    }

    /// Narrows the rule by namespace.
    pub fn namespace(self, pattern: &str) -> Result<Self, ParseError> {
        self.narrow(Part::Namespace, pattern)
    }

    /// Narrows the rule by name.
    pub fn name(self, pattern: &str) -> Result<Self, ParseError> {
        self.narrow(Part::Name, pattern)
    }

    /// Narrows the rule by the labels of the manifest and the live object together.
    pub fn label_selector(self, selector: &str) -> Result<Self, ParseError> {
        Ok(Self { labels: selector.parse()?, ..self })
    }

    /// Narrows the rule by annotations, in the syntax of a label selector.
    pub fn annotation_selector(self, selector: &str) -> Result<Self, ParseError> {
        Ok(Self { annotations: selector.parse()?, ..self })
    }

    fn narrow(mut self, part: Part, pattern: &str) -> Result<Self, ParseError> {
        if !pattern.is_empty() {
            // Alone first, so that the error quotes what the user wrote.
            let regex = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
            self.patterns.push((part, regex.map_err(|error| ParseError::new(error.to_string()))?));
        }
        Ok(self)
    }

    /// Whether the rule can hold for the object, before the live labels are known.
    pub(super) fn may_cover(&self, desired: &Desired) -> bool {
        self.patterns.iter().all(|(part, regex)| {
            regex.is_match(match part {
                Part::Group => desired.id.group(),
                Part::Version => &desired.version,
                Part::Kind => desired.id.kind(),
                Part::Namespace => desired.id.namespace().unwrap_or_default(),
                Part::Name => desired.id.name(),
            })
        })
    }

    fn covers(&self, desired: &Desired, live: &Value) -> bool {
        let merged = |map| pairs(live, map).chain(pairs(&desired.body, map)).collect();
        self.may_cover(desired)
            && self.labels.admits(&merged("labels"))
            && self.annotations.admits(&merged("annotations"))
    }
}

/// The paths of all rules that hold for an object.
pub(super) fn ignored_paths(rules: &[IgnoreRule], desired: &Desired, live: &Value) -> Vec<Pointer> {
    let rules = rules.iter().filter(|rule| rule.covers(desired, live));
    rules.flat_map(|rule| rule.paths.iter().cloned()).collect()
}

/// The manifest, changed so that applying it leaves the ignored fields as they are in `live`.
pub(super) fn spare<'a>(
    manifest: &'a Value,
    live: &Value,
    ignored: &[Pointer],
    ours: &str,
) -> Cow<'a, Value> {
    let mut request = Cow::Borrowed(manifest);
    let mut given_up = Vec::new();
    for path in ignored {
        let Some(target) = translate(path, live, manifest) else { continue };
        let (current, wanted) = (path.get(live), target.get(manifest));
        if current == wanted {
            continue;
        }
        let appliers = || entries(live).filter(|entry| entry.is_apply());
        let other_applies_it = appliers()
            .any(|entry| entry.manager() != ours && entry.claim(live, path) == Some(Claim::Field));
        // The server deletes what we applied once and now leave out.
        let we_hold_it = appliers().any(|e| e.manager() == ours && e.claim(live, path).is_some());
        match current {
            Some(_) if other_applies_it => given_up.push(target),
            Some(value) if wanted.is_some() || we_hold_it => {
                target.set(request.to_mut(), value.clone());
            }
            Some(_) => {}
            None => given_up.push(target),
        }
    }
    if !given_up.is_empty() {
        Pointer::remove_all(&given_up, request.to_mut());
    }
    request
}

/// Finds in the manifest what a path names in the live object. Their lists can differ, as when a
/// sidecar was injected, so named items are matched by name. `None` if the manifest has no such
/// item, or if the path leads into an item that is new and so must be created whole.
fn translate(path: &Pointer, mut live: &Value, mut manifest: &Value) -> Option<Pointer> {
    let mut target = Pointer::default();
    for (depth, key) in path.0.iter().enumerate() {
        let next = child(live, key).unwrap_or(&Value::Null);
        if manifest.is_array() && next.is_null() && depth + 1 < path.0.len() {
            return None;
        }
        let key = match (live, next["name"].as_str()) {
            (Value::Array(_), Some(name)) => {
                items(manifest).iter().position(|item| item["name"] == name)?.to_string()
            }
            (Value::Array(_), None) => child(manifest, key).map(|_| key.clone())?,
            _ => key.clone(),
        };
        (live, manifest) = (next, child(manifest, &key).unwrap_or(&Value::Null));
        target.0.push(key);
    }
    Some(target)
}
