//! What an apply would do.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;

use super::{
    ApplyOptions,
    check::{Checked, Plan},
    desired::{Definitions, Desired},
    drift::drift,
    ignore::ignored_paths,
    normalize::SET_BY_SERVER,
    pointer::Pointer,
    redact::mask_diff,
    stage::{Rejected, Run},
    stages,
};
use crate::{Action, Cause, Drift, Error, Failure, Manager, ObjectId, packed::Packed};

/// What an apply would do to one object.
///
/// Both sides lack `status`, ignored fields and the metadata that the server sets. The values of
/// a Secret read `***`, or `*** (before)` and `*** (after)` if they differ.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diff {
    /// The object.
    pub id: ObjectId,
    /// What would be done.
    pub action: Action,
    /// The live object, if it would be changed or recreated.
    pub before: Option<Value>,
    /// The object as it would be, if it would be written.
    pub after: Option<Value>,
    /// The fields that would change in an existing object.
    pub drift: Vec<Drift>,
    /// Warnings from the server, and the unknown fields that would be dropped.
    pub warnings: Vec<String>,
    /// False if the server cannot judge the object until something is written: a Namespace or CRD
    /// of the same set, or a migration. `after` is then the manifest, without the server's defaults.
    pub validated: bool,
}

impl Diff {
    /// The difference as an RFC 6902 patch from `before` to `after`.
    pub fn patch(&self) -> Value {
        let [before, after] =
            [&self.before, &self.after].map(|s| s.as_ref().unwrap_or(&Value::Null));
        serde_json::json!(json_patch::diff(before, after))
    }
}

/// The result of [`Manager::diff`]. Each object is in one of the two lists, in apply order.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DiffSet {
    /// The objects that could be applied.
    pub diffs: Vec<Diff>,
    /// The objects that would fail.
    pub failures: Vec<Failure>,
}

impl Manager {
    /// Shows what [`apply`](Self::apply) would do, by dry runs alone. It needs the right to patch,
    /// but writes nothing.
    ///
    /// # Errors
    /// For objects that lack an API version, a kind or a name, or that nest more than 127 deep. Those
    /// that the server rejects, or whose group cannot be discovered, are in the result.
    pub fn diff<'a>(
        &'a self,
        objects: impl IntoIterator<Item: Serialize>,
        options: &'a ApplyOptions,
    ) -> impl Future<Output = Result<DiffSet, Error>> + Send {
        let set = Desired::read_all(objects);
        async move { Ok(self.diff_set(set?, options).await) }
    }

    async fn diff_set(&self, set: Vec<Desired<Packed>>, options: &ApplyOptions) -> DiffSet {
        let (set, definitions) = self.prepare(set).await;
        let run = Run { manager: self, options, read_only: true, fresh: HashMap::new() };
        let mut result = DiffSet::default();
        for objects in stages(set, options).into_values() {
            for checked in run.check_all(objects).await {
                match checked {
                    Ok(checked) => result.diffs.push(run.describe(checked)),
                    Err(rejected) if is_early(&rejected, &definitions, &result.diffs) => {
                        result.diffs.push(run.presume(rejected));
                    }
                    Err(rejected) => result.failures.push(rejected.failure),
                }
            }
        }
        result
    }
}

/// Whether an object fails only for want of something that an earlier stage would have written.
fn is_early(rejected: &Rejected, definitions: &Definitions, earlier: &[Diff]) -> bool {
    let is_pending = |id: &ObjectId| earlier.iter().any(|d| d.id == *id && d.action.is_change());
    match &rejected.failure.cause {
        Cause::NamespaceMissing(name) => is_pending(&ObjectId::new("", "Namespace", "", name)),
        Cause::KindUnknown(_) | Cause::Invalid => {
            let Desired { id, version, .. } = &rejected.desired;
            let definition = definitions.get(id.group_kind());
            definition.is_some_and(|new| new.versions.contains(version) && is_pending(&new.crd))
        }
        _ => false,
    }
}

impl Run<'_> {
    fn describe(&self, checked: Checked) -> Diff {
        let Checked { desired, live, merged, plan } = checked;
        let (mut desired, live) = (desired.unpack(), live.map(|live| live.unpack()));
        // A migration has to be written before a dry run can pass.
        let validated = merged.is_some() || !matches!(plan, Plan::Update { .. });
        let (action, drift) = match plan {
            Plan::Skip => (Action::Skipped, Vec::new()),
            Plan::Keep => (Action::Unchanged, Vec::new()),
            Plan::Create(_) | Plan::Recreate(_) => (Action::Created, Vec::new()),
            Plan::Overwrite { .. } => (Action::Configured, Vec::new()),
            Plan::Update { drift, clean_up, .. } => {
                if clean_up {
                    let warning = "it would be taken over, which may remove more than is shown";
                    desired.warn(vec![warning.to_owned()], None);
                }
                (Action::Configured, drift)
            }
        };
        Diff { drift, validated, ..self.sides(desired, action, live, merged) }
    }

    fn presume(&self, Rejected { desired, live, .. }: Rejected) -> Diff {
        let action = if live.is_some() { Action::Configured } else { Action::Created };
        let mut diff = Diff { validated: false, ..self.sides(desired, action, live, None) };
        if let (Some(before), Some(after)) = (&diff.before, &diff.after) {
            diff.drift = drift(before, after, &[], &self.manager.field_manager);
        }
        diff
    }

    fn sides(
        &self,
        desired: Desired,
        action: Action,
        live: Option<Value>,
        merged: Option<Value>,
    ) -> Diff {
        let mut hidden = vec![Pointer::new(["status"])];
        hidden.extend(SET_BY_SERVER.map(|field| Pointer::new(["metadata", field])));
        if let (Action::Configured, Some(live)) = (action, &live) {
            hidden.extend(ignored_paths(&self.options.ignore, &desired, live));
        }
        let Desired { id, body, warnings, .. } = desired;
        let (mut before, mut after) = (live.unwrap_or_default(), merged.unwrap_or(body));
        Pointer::remove_all(&hidden, &mut before);
        Pointer::remove_all(&hidden, &mut after);
        if id.is_secret() {
            mask_diff(&mut before, &mut after);
        }
        let [before, after] =
            [before, after].map(|s| (action.is_change() && !s.is_null()).then_some(s));
        Diff { id, action, before, after, drift: Vec::new(), warnings, validated: true }
    }
}
