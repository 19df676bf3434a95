//! Lets go of the held objects that are no longer ours, and sees to it that the others move on.

use std::collections::BTreeSet;

use kube::{
    Api, ResourceExt,
    api::{DynamicObject, Patch, PatchParams},
};
use serde_json::json;
use ssa::{Manager, ObjectId, Outcome};
use weir_api::kustomize::{NAME_LABEL, NAMESPACE_LABEL, SSA};
use weir_runtime::{Key, describe, within_deadline};

use super::{Decision, Hold, Sweep};
use crate::{
    graph::{Relations, dependencies::is_ready, owner},
    inventory,
    reconcile::Run,
    sources::Offer,
    switches::{FIELD_MANAGER, IF_NOT_PRESENT, delete_options},
};

impl Run<'_> {
    /// Returns the holds that remain.
    pub(super) async fn review_holds(
        &self,
        sweep: &Sweep<'_>,
        decision: &Decision,
    ) -> Vec<(ObjectId, Hold)> {
        let (manager, planned) = (&sweep.access.manager, &decision.plan.held);
        let on_others = planned.iter().filter(|(_, hold)| hold.neighbour().is_some());
        let on_others: Vec<_> = on_others.map(|(id, _)| id.clone()).collect();
        let checked = manager.delete(on_others, &delete_options().dry_run(true)).await;
        let released = checked
            .iter()
            .filter(|it| matches!(it.outcome, Outcome::AlreadyGone | Outcome::Skipped(_)));
        let released: BTreeSet<_> = released.map(|deletion| &deletion.id).collect();
        let mut doubt = checked.failures().next().map(ToString::to_string);

        let mut held = Vec::new();
        for (id, hold) in planned.iter().filter(|(id, _)| !released.contains(id)) {
            if let Hold::WantedBy(heir) = hold
                && *heir != self.key
                && decision.known.get(heir).is_some_and(|heir| inventory::lists(heir, id))
            {
                let is_sure = self.has_settled_on(heir, id)
                    && decision.neighbour(heir).is_some_and(|heir| heir.doubt.is_none());
                let has_left =
                    if is_sure { bequeath(manager, id, &self.key, heir).await } else { Ok(false) };
                match has_left {
                    Ok(true) => continue,
                    // It has the object in its inventory already, so no reason of its own to run.
                    Ok(false) => self.nudge(heir, sweep.artifact.map_or("", |it| &it.revision)),
                    Err(error) => doubt = Some(error),
                }
            }
            held.push((id.clone(), hold.clone()));
        }

        for other in held.iter().filter_map(|(_, hold)| hold.neighbour()).collect::<BTreeSet<_>>() {
            self.follow_neighbour(decision, other);
            doubt = doubt.or_else(|| decision.neighbour(other)?.doubt.clone());
        }
        // No watch tells when a request that failed would succeed.
        if let Some(error) = doubt {
            tracing::warn!(error, "cannot tell whether stale objects are still wanted");
            self.come_back();
        }
        held
    }

    /// One that is behind its source, or still applying, may yet take its claim back.
    fn has_settled_on(&self, heir: &Key, id: &ObjectId) -> bool {
        self.cx.all.get(heir).is_some_and(|heir| match self.cx.sources.offer(&heir.source()) {
            Offer::Artifact(artifact) => {
                is_ready(&heir, Some(&artifact)) && inventory::lists(&heir, id)
            }
            _ => false,
        })
    }
}

/// Labels an object as `heir`'s if it is only ever created, since no apply would. Returns whether
/// it has left `from`.
async fn bequeath(
    manager: &Manager,
    id: &ObjectId,
    from: &Key,
    heir: &Key,
) -> Result<bool, String> {
    let resolved = manager.resolve(id.group_kind()).await.map_err(|error| error.to_string())?;
    let Some((resource, _)) = resolved else { return Ok(true) };
    let client = manager.client().clone();
    let api: Api<DynamicObject> = match id.namespace() {
        Some(namespace) => Api::namespaced_with(client, namespace, &resource),
        None => Api::all_with(client, &resource),
    };
    let live = within_deadline(api.get_metadata_opt(id.name())).await;
    let live = live.map_err(|error| format!("cannot read {id}: {}", describe(&error)))?;
    let Some(live) = live.filter(|live| owner(live.labels()).as_ref() == Some(from)) else {
        return Ok(true);
    };
    let mut marks = live.annotations().get(SSA).into_iter().chain(live.labels().get(SSA));
    if !marks.any(|mark| mark.eq_ignore_ascii_case(IF_NOT_PRESENT)) {
        return Ok(false);
    }
    let labels = json!({NAME_LABEL: heir.name, NAMESPACE_LABEL: heir.namespace});
    let patch = json!({"metadata": {"resourceVersion": live.resource_version(), "labels": labels}});
    let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
    match within_deadline(api.patch_metadata(id.name(), &params, &Patch::Merge(patch))).await {
        Ok(_) => Ok(true),
        // Admission may quote a Secret in its message.
        Err(kube::Error::Api(status)) => Err(format!("cannot relabel {id}: {}", status.code)),
        Err(error) => Err(format!("cannot relabel {id}: {}", describe(&error))),
    }
}
