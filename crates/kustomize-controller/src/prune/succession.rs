//! Whether a Kustomization that is gone may yet be made anew.

use std::{collections::BTreeMap, sync::Arc};

use weir_api::kustomize::Kustomization;
use weir_runtime::Key;

use super::forecast::{Forecast, is_peer};
use crate::{
    build::DownloadError,
    graph::{Relations, dependencies::is_ready, kustomization_id},
    inventory,
    reconcile::Run,
};

impl Run<'_> {
    /// True in doubt. It wakes this name when an ancestor changes.
    pub(crate) async fn may_have_successor(&mut self) -> Result<bool, DownloadError> {
        let known = self.known();
        let ancestors = ancestors(&known, &self.key);
        for key in &ancestors {
            let seen = known.get(key).map(Arc::as_ref);
            self.cx.wakeups.follow(self.cx, &self.key, key.clone(), seen);
        }
        if is_beyond_forecast(&known, &self.object, &ancestors) {
            return Ok(true);
        }
        let Some(artifact) = &self.usable_artifact() else {
            return Ok(known.values().any(|other| is_peer(other, &self.object)));
        };

        let forecast = Forecast { context: self.cx, pruner: &self.object, artifact, known: &known };
        let prospects = forecast.run(None, || self.pass.release_worker()).await?;
        let mut above = ancestors.iter().filter_map(|key| prospects.get(key));
        if above.clone().any(|prospect| prospect.doubt.is_some()) {
            self.come_back();
        }
        // Not its own prospect, which it lacks if the successor has another source.
        let id = kustomization_id(&self.key);
        let mut builds = prospects.values().flat_map(|prospect| &prospect.builds);
        Ok(builds.any(|build| build.get(&id).is_some()) || above.any(|prospect| prospect.is_broken))
    }
}

/// Whether an ancestor is suspended, or the parent has turned to another source and may want it there.
fn is_beyond_forecast(
    known: &BTreeMap<Key, Arc<Kustomization>>,
    gone: &Kustomization,
    ancestors: &[Key],
) -> bool {
    let mut stored = ancestors.iter().filter_map(|key| known.get(key));
    let parent = ancestors.first().and_then(|key| known.get(key)).filter(|it| !it.is_deleted());
    stored.any(|it| is_peer(it, gone) && it.spec.suspend)
        || parent.filter(|parent| parent.source() != gone.source()).is_some_and(|parent| {
            !is_ready(parent, None) || inventory::lists(parent, &kustomization_id(&gone.key()))
        })
}

/// Its parent, and so on up. One that is gone for the moment is still in its own parent's inventory.
fn ancestors(known: &BTreeMap<Key, Arc<Kustomization>>, of: &Key) -> Vec<Key> {
    let parent = |child: &Key| match known.get(child) {
        Some(child) => child.parent(),
        None => {
            let id = kustomization_id(child);
            let lists =
                |it: &&Arc<Kustomization>| it.target().is_none() && inventory::lists(it, &id);
            known.values().find(lists).map(|it| it.key())
        }
    };
    let mut line = Vec::new();
    while let Some(next) = parent(line.last().unwrap_or(of)).filter(|next| !line.contains(next)) {
        line.push(next);
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::fixture::*;

    #[test]
    fn the_line_passes_one_that_is_gone_and_ends_at_a_cycle() {
        let known = graph([
            ks("app").child_of("gone"),
            ks("team").waiting_on(&["gone"]).child_of("root"),
            ks("root").child_of("team"),
        ]);
        assert_eq!(ancestors(&known, &key("app")), ["gone", "team", "root"].map(key));
    }

    #[test]
    fn a_parent_on_another_source_has_to_show_that_it_has_no_such_child() {
        let may_want = |parent: Fixture| {
            let parent = parent.with(|k| k.spec.source_ref.name = "other".into());
            is_beyond_forecast(&graph([parent]), &ks("app").0, &[key("parent")])
        };
        assert!(may_want(ks("parent")));
        assert!(may_want(ks("parent").ready_at("1").waiting_on(&["app"])));
        assert!(!may_want(ks("parent").ready_at("1")));
        assert!(!may_want(ks("parent").deleted()));
    }
}
