//! How Kustomizations relate: who depends on whom, who made whom, and who waits for whom.
//!
//! Everything here is a function of the objects as the API server stores them, so it holds across
//! shards and restarts.

pub(crate) mod dependencies;
#[cfg(test)]
pub(crate) mod fixture;
pub(crate) mod parents;

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use kube::ResourceExt;
use ssa::ObjectId;
use weir_api::{
    Artifact, Condition,
    condition::READY,
    kustomize::{
        DeletionPolicy, Dependency, GROUP, Kustomization, NAME_LABEL, NAMESPACE_LABEL, SourceKind,
    },
};
use weir_runtime::{Key, Store};

use crate::inventory;

pub(crate) const KIND: &str = "Kustomization";

/// Where a kubeconfig is looked for in a Secret, unless the spec says.
pub(crate) const KUBECONFIG_KEYS: [&str; 2] = ["value", "value.yaml"];

/// Finds Kustomizations by name.
pub(crate) trait Graph {
    fn get(&self, key: &Key) -> Option<Arc<Kustomization>>;
}

impl Graph for BTreeMap<Key, Arc<Kustomization>> {
    fn get(&self, key: &Key) -> Option<Arc<Kustomization>> {
        BTreeMap::get(self, key).cloned()
    }
}

impl Graph for Store<Kustomization> {
    fn get(&self, key: &Key) -> Option<Arc<Kustomization>> {
        Store::get(self, key)
    }
}

/// Names one source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SourceKey {
    pub(crate) kind: SourceKind,
    pub(crate) key: Key,
}

impl std::fmt::Display for SourceKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.kind, self.key)
    }
}

/// Names another cluster, by what leads to it.
#[derive(Debug, PartialEq)]
pub(crate) enum Remote {
    /// With the key of the kubeconfig, unless that is a usual one.
    Secret(Key, Option<String>),
    ConfigMap(Key),
}

/// A Kustomization's references, resolved against its namespace.
pub(crate) trait Relations {
    fn key(&self) -> Key;
    fn source(&self) -> SourceKey;
    /// The cluster that it applies to, unless that is this one.
    fn target(&self) -> Option<Remote>;
    fn dependency(&self, dependency: &Dependency) -> Key;
    fn dependencies(&self) -> Vec<Key>;
    /// The Kustomization that applied this one.
    fn parent(&self) -> Option<Key>;
    /// The Kustomizations among this one's health checks.
    fn health_checked(&self) -> Vec<Key>;
    /// The condition, if it tells of the current spec.
    fn current(&self, condition: &str) -> Option<&Condition>;
    fn is_deleted(&self) -> bool;
    /// Whether deleting this one deletes what it applied.
    fn deletes_its_objects(&self) -> bool;
}

impl Relations for Kustomization {
    fn key(&self) -> Key {
        Key::of(self)
    }

    fn source(&self) -> SourceKey {
        let source = &self.spec.source_ref;
        SourceKey {
            kind: source.kind,
            key: resolve(self, source.namespace.as_deref(), &source.name),
        }
    }

    fn target(&self) -> Option<Remote> {
        let config = self.spec.kube_config.as_ref()?;
        let Some(secret) = &config.secret_ref else {
            return Some(Remote::ConfigMap(resolve(
                self,
                None,
                &config.config_map_ref.as_ref()?.name,
            )));
        };
        let entry = secret.key.clone().filter(|key| !KUBECONFIG_KEYS.contains(&key.as_str()));
        Some(Remote::Secret(resolve(self, None, &secret.name), entry))
    }

    fn dependency(&self, dependency: &Dependency) -> Key {
        resolve(self, dependency.namespace.as_deref(), &dependency.name)
    }

    fn dependencies(&self) -> Vec<Key> {
        self.spec.depends_on.iter().map(|dependency| self.dependency(dependency)).collect()
    }

    fn parent(&self) -> Option<Key> {
        owner(self.labels()).filter(|parent| *parent != self.key())
    }

    fn health_checked(&self) -> Vec<Key> {
        if self.target().is_some() {
            return Vec::new();
        }
        let ids = match self.spec.wait {
            true => inventory::picked(self, |entry| entry.ends_with(KIND)).collect(),
            false => health_check_ids(self),
        };
        ids.iter().filter_map(kustomization_key).collect()
    }

    fn current(&self, condition: &str) -> Option<&Condition> {
        let condition = self.status.as_ref()?.common.conditions.get(condition)?;
        (condition.observed_generation == self.metadata.generation).then_some(condition)
    }

    fn is_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    fn deletes_its_objects(&self) -> bool {
        match self.spec.deletion_policy {
            _ if self.spec.suspend => false,
            DeletionPolicy::MirrorPrune => self.spec.prune,
            DeletionPolicy::Delete | DeletionPolicy::WaitForTermination => true,
            _ => false,
        }
    }
}

fn resolve(from: &Kustomization, namespace: Option<&str>, name: &str) -> Key {
    Key::new(namespace.or(from.metadata.namespace.as_deref()).unwrap_or_default(), name)
}

/// The Kustomization that an object's labels name as its owner.
pub(crate) fn owner(labels: &BTreeMap<String, String>) -> Option<Key> {
    Some(Key::new(labels.get(NAMESPACE_LABEL)?, labels.get(NAME_LABEL)?))
}

pub(crate) fn kustomization_key(id: &ObjectId) -> Option<Key> {
    id.is(GROUP, KIND).then(|| Key::new(id.namespace().unwrap_or_default(), id.name()))
}

pub(crate) fn kustomization_id(key: &Key) -> ObjectId {
    ObjectId::new(GROUP, KIND, &key.namespace, &key.name)
}

/// The objects that `spec.healthChecks` names.
pub(crate) fn health_check_ids(kustomization: &Kustomization) -> Vec<ObjectId> {
    let checks = kustomization.spec.health_checks.iter();
    let ids = checks.map(|check| {
        let kind = ssa::GroupKind::from_api_version(
            check.api_version.as_deref().unwrap_or("apps/v1"),
            &check.kind,
        );
        ObjectId::new(
            kind.group,
            kind.kind,
            check.namespace.clone().unwrap_or_default(),
            &check.name,
        )
    });
    ids.collect()
}

/// The key in a history entry's metadata that tells artifacts of the same revision apart.
pub(crate) const ARTIFACT_DIGEST: &str = "artifactDigest";

/// The digest of the artifact that a ready Kustomization was built from. Flux records none.
pub(crate) fn recorded_digest(kustomization: &Kustomization) -> Option<&str> {
    let status =
        kustomization.status.as_ref().filter(|status| status.common.conditions.is_true(READY))?;
    Some(status.history.first()?.metadata.get(ARTIFACT_DIGEST)?)
}

/// Whether `artifact` is the last that `kustomization` has taken up.
pub(crate) fn has_attempted(kustomization: &Kustomization, artifact: &Artifact) -> bool {
    let attempted =
        kustomization.status.as_ref().and_then(|status| status.last_attempted_revision.as_ref());
    attempted == Some(&artifact.revision) && !is_from_other_content(kustomization, artifact)
}

/// New ignore rules or includes change an artifact's content under the same revision.
fn is_from_other_content(kustomization: &Kustomization, artifact: &Artifact) -> bool {
    recorded_digest(kustomization).is_some_and(|digest| digest != artifact.digest)
}

/// Every Kustomization that `edges` lead to from `start`, those of `start` included.
pub(crate) fn reachable(
    graph: &impl Graph,
    start: Vec<Key>,
    edges: impl Fn(&Kustomization) -> Vec<Key>,
) -> impl Iterator<Item = Arc<Kustomization>> {
    let (mut pending, mut seen) = (start, HashSet::new());
    std::iter::from_fn(move || {
        let next = std::iter::from_fn(|| pending.pop())
            .find_map(|key| graph.get(&key).filter(|_| seen.insert(key)))?;
        pending.extend(edges(&next));
        Some(next)
    })
}

/// What `kustomization` cannot become ready without: its dependencies, and what it checks the
/// health of, unless that depends on it.
fn prerequisites(graph: &impl Graph, kustomization: &Kustomization) -> Vec<Key> {
    let own = kustomization.key();
    let mut needed = kustomization.health_checked();
    needed.retain(|checked| {
        !reachable(graph, vec![checked.clone()], Relations::dependencies)
            .any(|it| it.dependencies().contains(&own))
    });
    needed.extend(kustomization.dependencies());
    needed
}

/// Whether `checked` cannot become ready before `checker` is, so that waiting for it would be a
/// deadlock: it, or something that it waits for, depends on `checker`.
pub(crate) fn comes_after(graph: &impl Graph, checked: &Key, checker: &Key) -> bool {
    reachable(graph, vec![checked.clone()], |it| prerequisites(graph, it))
        .any(|it| it.dependencies().contains(checker))
}

#[cfg(test)]
mod tests {
    use super::{fixture::*, *};

    #[test]
    fn a_child_comes_after_a_parent_that_it_or_its_own_children_depend_on() {
        let graph = graph([
            ks("parent").waiting_on(&["direct", "nested", "free"]),
            ks("direct").depending_on(&["parent"]),
            ks("nested").waiting_on(&["grandchild"]),
            ks("grandchild").depending_on(&["parent"]),
            ks("free"),
        ]);
        let after = |checked, checker| comes_after(&graph, &key(checked), &key(checker));
        assert!(after("direct", "parent") && after("nested", "parent"));
        assert!(!after("free", "parent") && !after("grandchild", "nested"));
    }

    #[test]
    fn a_check_that_is_itself_left_out_orders_nothing() {
        let graph = graph([
            ks("root").waiting_on(&["parent", "sibling"]),
            ks("parent").depending_on(&["root"]).waiting_on(&["child"]),
            ks("sibling").depending_on(&["parent"]),
            ks("child").depending_on(&["root"]),
        ]);
        assert!(!comes_after(&graph, &key("child"), &key("parent")));
    }
}
