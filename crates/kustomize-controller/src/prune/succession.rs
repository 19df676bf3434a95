//! Whether a Kustomization that is gone may yet be made anew.

use std::{collections::BTreeMap, sync::Arc};

use weir_api::kustomize::Kustomization;
use weir_runtime::Key;

use super::forecast::Forecast;
use crate::{
    build::DownloadError,
    graph::{Relations, kustomization_id},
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
        let stored = ancestors.iter().filter_map(|key| known.get(key));
        let makers: Vec<_> =
            stored.filter(|it| !it.is_deleted() && it.source() == self.object.source()).collect();
        if makers.is_empty() {
            return Ok(false);
        }
        let artifact = self.usable_artifact().filter(|_| makers.iter().all(|it| !it.spec.suspend));
        let Some(artifact) = &artifact else { return Ok(true) };

        let forecast = Forecast { context: self.cx, pruner: &self.object, artifact, known: &known };
        let prospects = forecast.run(None, || self.pass.release_worker()).await?;
        let mut above = ancestors.iter().filter_map(|key| prospects.get(key));
        if above.clone().any(|prospect| prospect.doubt.is_some()) {
            self.come_back();
        }
        Ok(prospects.contains_key(&self.key) || above.any(|prospect| prospect.is_broken))
    }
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
}
