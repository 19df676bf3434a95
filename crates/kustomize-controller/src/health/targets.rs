//! Picks the objects that a health check has to look at.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use ssa::{Action, Change, ObjectId, Target};

use crate::{
    apply::Applied,
    build::Build,
    graph::{Relations, health_check_ids, kustomization_id, kustomization_key},
    reconcile::{Rollout, Run},
};

impl Run<'_> {
    /// The checked objects that passed before, at the version that they still have.
    pub(super) fn known_healthy(&self, applied: &Applied) -> HashSet<ObjectId> {
        let checked = match self.object.spec.wait {
            true => applied.untouched.clone(),
            false => health_check_ids(&self.object),
        };
        let memory = self.memory.lock();
        let Some(ledger) = &memory.ledger else { return HashSet::new() };
        // A child's health depends on our revision too.
        let is_known = |id: &ObjectId| ledger.is_healthy(id) && kustomization_key(id).is_none();
        checked.into_iter().filter(is_known).collect()
    }

    pub(super) fn still_healthy(&self, ids: &HashSet<ObjectId>) -> bool {
        let memory = self.memory.lock();
        ids.iter().all(|id| memory.ledger.as_ref().is_some_and(|ledger| ledger.is_healthy(id)))
    }

    /// What to check, less the `trusted` objects.
    pub(super) async fn targets(
        &self,
        rollout: &Rollout,
        applied: &Applied,
        trusted: &HashSet<ObjectId>,
    ) -> Vec<Target> {
        let own = self.object.target().is_none().then(|| kustomization_id(&self.key));
        let is_open = |id: &ObjectId| Some(id) != own.as_ref() && !trusted.contains(id);
        if !self.object.spec.wait {
            let ids = health_check_ids(&self.object).into_iter();
            return ids.filter(is_open).map(|id| unseen(&rollout.build, &id)).collect();
        }
        let mut preferred = HashMap::new();
        for kind in
            applied.changes.iter().map(|change| change.id.group_kind()).collect::<HashSet<_>>()
        {
            if let Ok(Some((resource, _))) = rollout.access.manager.resolve(kind).await {
                preferred.insert(kind, resource.version);
            }
        }
        // A bare id is read in the preferred version. An answer in another might be judged
        // otherwise, and then the next pass would contradict this one.
        let target = |change: &Change| {
            let is_preferred = preferred.get(change.id.group_kind()) == Some(&change.version);
            match is_preferred || change.action == Action::Skipped {
                true => Target::from(change),
                false => Target::from(&change.id),
            }
        };
        let sent = applied.changes.iter().filter(|change| is_open(&change.id)).map(target);
        let untouched = applied.untouched.iter().filter(|id| is_open(id));
        sent.chain(untouched.map(|id| unseen(&rollout.build, id))).collect()
    }
}

/// A Job with a time to live may be gone before it is read, so its manifest has to tell.
fn unseen(build: &Build, id: &ObjectId) -> Target {
    let manifest = id.is("batch", "Job").then(|| build.get(id)).flatten();
    let job = manifest.and_then(|manifest| manifest.decode::<Value>().ok());
    let has_ttl = job.is_some_and(|job| job["spec"]["ttlSecondsAfterFinished"].is_i64());
    if has_ttl { Target::from(id).with_ttl() } else { Target::from(id) }
}
