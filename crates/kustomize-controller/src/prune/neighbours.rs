//! Sums up the other Kustomizations for a prune: what each wants, and whether it is here to stay.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use ssa::ObjectId;
use weir_api::kustomize::Kustomization;
use weir_runtime::Key;

use super::{
    forecast::Prospect,
    plan::{Fate, Neighbour, Stake},
};
use crate::{
    graph::{Relations, kustomization_id, reachable},
    inventory::{self, Inventory},
};

pub(super) struct Survey<'a> {
    pub(super) known: &'a BTreeMap<Key, Arc<Kustomization>>,
    pub(super) pruner: &'a Kustomization,
    /// What the pruner itself still wants.
    pub(super) desired: &'a Inventory,
    pub(super) prospects: &'a HashMap<Key, Prospect>,
}

impl Survey<'_> {
    /// Those with a stake in the stale objects. `mentioned` is what a broken one may want.
    pub(super) fn neighbours(
        &self,
        stake: &Stake<'_>,
        mentioned: &BTreeSet<ObjectId>,
        credentials: impl Fn(&Kustomization) -> Vec<ObjectId>,
    ) -> Vec<Neighbour> {
        let (pruner, target, behind_us) =
            (self.pruner.key(), self.pruner.target(), self.waiting_for_pruner());
        let unborn = self.prospects.iter().filter(|(key, _)| !self.known.contains_key(key));
        let others =
            self.known.iter().chain(unborn.map(|(key, prospect)| (key, &prospect.kustomization)));
        let others = others.filter(|(key, other)| {
            let is_in_play = **key != pruner && !(other.is_deleted() && behind_us.contains(key));
            // One on another cluster may still need this one's Secret to get there.
            (other.target() == target || target.is_none()) && (is_in_play || self.returns(other))
        });
        let others = others.map(|(key, other)| {
            let (fate, mut credentials) = (self.fate(other), credentials(other));
            if other.target() != target {
                // It is not even deleted before an ancestor that waits for the pruner gets its turn.
                let comes_later = !other.is_deleted()
                    && self
                        .lineage(other)
                        .any(|it| it.is_deleted() && behind_us.contains(&it.key()));
                credentials.retain(|id| !comes_later && !id.is("", "ServiceAccount"));
                return Neighbour { key: key.clone(), fate, credentials, ..Neighbour::default() };
            }
            let prospect = self.prospects.get(key);
            let built = prospect
                .into_iter()
                .flat_map(|prospect| &prospect.builds)
                .flat_map(|build| &build.objects);
            let mut wants: BTreeSet<_> =
                built.map(|object| &object.id).filter(|id| stake.covers(id)).cloned().collect();
            let is_broken = prospect.is_some_and(|prospect| prospect.is_broken);
            if prospect.is_none() || is_broken || other.spec.suspend {
                wants.extend(
                    inventory::picked(other, |entry| stake.may_cover(entry))
                        .filter(|id| stake.covers(id)),
                );
            }
            // One whose folder has gone with it is broken too, but wants nothing.
            let may_want = if is_broken && !self.is_going(other) {
                mentioned.clone()
            } else {
                BTreeSet::new()
            };
            Neighbour {
                key: key.clone(),
                wants,
                may_want,
                fate,
                credentials,
                doubt: prospect.and_then(|prospect| prospect.doubt.clone()),
            }
        });
        let others = others
            .filter(|it| it.fate != Fate::Stays || !it.wants.is_empty() || !it.may_want.is_empty());

        let wants = self.desired.ids().filter(|id| stake.covers(id)).cloned().collect();
        std::iter::once(Neighbour { key: pruner.clone(), wants, ..Neighbour::default() })
            .chain(others)
            .collect()
    }

    /// Those who depend on the pruner, except any that it has to delete or that wait for it.
    pub(super) fn dependants(&self) -> Vec<(Key, Fate)> {
        let (pruner, behind_us) = (self.pruner.key(), self.waiting_for_pruner());
        let is_descendant = |other| self.lineage(other).any(|it| it.key() == pruner);
        let dependants =
            self.known.iter().filter(|(_, other)| other.dependencies().contains(&pruner));
        let dependants =
            dependants.filter(|(key, other)| !behind_us.contains(key) && !is_descendant(other));
        dependants.map(|(key, other)| (key.clone(), self.fate(other))).collect()
    }

    fn fate(&self, other: &Kustomization) -> Fate {
        match () {
            () if !other.deletes_its_objects() || self.returns(other) => Fate::Stays,
            () if other.is_deleted() => Fate::Leaving,
            () if self.is_going(other) => Fate::Doomed,
            () => Fate::Stays,
        }
    }

    /// Whether it is being deleted, and will then be made anew.
    pub(super) fn returns(&self, other: &Kustomization) -> bool {
        other.is_deleted() && self.prospects.contains_key(&other.key())
    }

    /// Whether it is dropped, or an ancestor is that will take it along.
    fn is_going(&self, other: &Kustomization) -> bool {
        let mut above = self.lineage(other).skip(1).take_while(|it| it.deletes_its_objects());
        self.is_dropped(other) || above.any(|it| self.is_dropped(&it))
    }

    /// Whether it is deleted, or its parent no longer has it at this revision.
    fn is_dropped(&self, child: &Kustomization) -> bool {
        let lacks_it = |parent: Key| {
            let id = kustomization_id(&child.key());
            if parent == self.pruner.key() {
                return !self.desired.contains(&id);
            }
            self.prospects.get(&parent).is_some_and(|parent| {
                !parent.is_broken
                    && parent.kustomization.spec.prune
                    && !parent.kustomization.spec.suspend
                    && parent.builds.iter().all(|build| build.get(&id).is_none())
            })
        };
        !self.returns(child) && (child.is_deleted() || child.parent().is_some_and(lacks_it))
    }

    /// It, its parent, and so on up.
    fn lineage(&self, of: &Kustomization) -> impl Iterator<Item = Arc<Kustomization>> {
        reachable(self.known, vec![of.key()], |it| it.parent().into_iter().collect())
    }

    /// When deleted, these wait for the pruner to go first, so it must not wait for them.
    fn waiting_for_pruner(&self) -> HashSet<Key> {
        let above = |it: &Kustomization| it.dependencies().into_iter().chain(it.parent()).collect();
        let start = if self.pruner.is_deleted() { above(self.pruner) } else { Vec::new() };
        reachable(self.known, start, above).map(|it| it.key()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::fixture::*;

    fn dependants<const N: usize>(all: [Fixture; N]) -> Vec<(String, Fate)> {
        let graph = graph(all);
        let survey = Survey {
            known: &graph,
            pruner: &graph[&key("db")],
            desired: &Inventory::default(),
            prospects: &HashMap::new(),
        };
        survey.dependants().into_iter().map(|(key, fate)| (key.name, fate)).collect()
    }

    #[test]
    fn a_dependant_shares_the_fate_of_its_parent() {
        let app = || ks("app").depending_on(&["db"]).child_of("team");
        let fate = |app, team| dependants([ks("db").deleted(), app, team]).pop().unwrap().1;
        assert_eq!(fate(app(), ks("team")), Fate::Stays);
        assert_eq!(fate(app(), ks("team").deleted()), Fate::Doomed);
        assert_eq!(fate(app(), ks("team").deleted().suspended()), Fate::Stays);
        assert_eq!(fate(app().deleted(), ks("team")), Fate::Leaving);
    }

    #[test]
    fn each_key_of_a_secret_is_a_cluster_of_its_own() {
        let stale = [ObjectId::new("", "Service", "shop", "web")];
        let on = |name, key: Option<&str>| {
            let config = serde_json::json!({"secretRef": {"name": "clusters", "key": key}});
            let config = serde_json::from_value(config).unwrap();
            ks(name).owning(stale.clone()).with(|k| k.spec.kube_config = Some(config))
        };
        let graph = graph([on("db", None), on("twin", Some("value")), on("prod", Some("prod"))]);
        let survey = Survey {
            known: &graph,
            pruner: &graph[&key("db")],
            desired: &Inventory::default(),
            prospects: &HashMap::new(),
        };
        let neighbours = survey.neighbours(&Stake::new(&stale), &BTreeSet::new(), |_| Vec::new());
        assert_eq!(Vec::from_iter(neighbours.iter().map(|it| &it.key.name)), ["db", "twin"]);
    }

    #[test]
    fn a_kubeconfig_is_not_kept_for_one_whose_parent_waits_for_its_owner() {
        let secret = ObjectId::new("", "Secret", "ns", "prod");
        let needs = |owner: Fixture| {
            let config = serde_json::json!({"secretRef": {"name": "prod"}});
            let user =
                ks("user").with(|k| k.spec.kube_config = serde_json::from_value(config).ok());
            let graph = graph([owner.deleted(), ks("parent").deleted(), user.child_of("parent")]);
            let survey = Survey {
                known: &graph,
                pruner: &graph[&key("db")],
                desired: &Inventory::default(),
                prospects: &HashMap::new(),
            };
            let all =
                survey.neighbours(&Stake::new(&[]), &BTreeSet::new(), |_| vec![secret.clone()]);
            all.iter().any(|it| it.key == key("user") && it.credentials.contains(&secret))
        };
        assert!(needs(ks("db")));
        assert!(!needs(ks("db").depending_on(&["parent"])));
    }

    #[test]
    fn nobody_waits_for_one_that_waits_for_it() {
        let dependant = |name| ks(name).depending_on(&["db"]).deleted();
        let db = ks("db").deleted().child_of("parent").depending_on(&["cycle"]);
        assert_eq!(
            dependants([
                db,
                dependant("parent"),
                dependant("cycle"),
                dependant("child").child_of("db")
            ]),
            []
        );
    }
}
