//! The objects that a Kustomization answers for.

use std::collections::BTreeMap;

use ssa::ObjectId;
use weir_api::kustomize::{self as api, Kustomization};

/// The most that a stored inventory may take. etcd holds 1.5 MiB per object, and the spec and the
/// conditions need room too.
const MAX_BYTES: usize = 1 << 20;

/// Ids as the status gives them back, with their API versions, in apply order.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Inventory(BTreeMap<ObjectId, String>);

impl Inventory {
    /// An entry that names no object is dropped: nothing could be done with it.
    pub(crate) fn from_api(stored: Option<&api::Inventory>) -> Self {
        let entries = stored.into_iter().flat_map(|stored| &stored.entries);
        entries
            .filter_map(|entry| Some((ObjectId::from_inventory(&entry.id).ok()?, entry.v.clone())))
            .collect()
    }

    pub(crate) fn to_api(&self) -> api::Inventory {
        let entries = self
            .0
            .iter()
            .map(|(id, v)| api::InventoryEntry { id: id.to_inventory(), v: v.clone() });
        api::Inventory { entries: entries.collect() }
    }

    pub(crate) fn ids(&self) -> impl ExactSizeIterator<Item = &ObjectId> {
        self.0.keys()
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn contains(&self, id: &ObjectId) -> bool {
        self.0.contains_key(id) || self.0.contains_key(&as_stored(id))
    }

    /// Everything in either, with the versions of `newer`.
    pub(crate) fn union(&self, newer: &Self) -> Self {
        self.0.iter().chain(&newer.0).map(|(id, version)| (id.clone(), version.clone())).collect()
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&ObjectId) -> bool) {
        self.0.retain(|id, _| keep(id));
    }

    pub(crate) fn check_size(&self) -> Result<(), String> {
        let entry = |(id, version): (&ObjectId, &String)| {
            id.to_inventory().len() + version.len() + r#"{"id":"","v":""},"#.len()
        };
        match self.0.iter().map(entry).sum::<usize>() {
            ..=MAX_BYTES => Ok(()),
            bytes => Err(format!(
                "the inventory of {} objects would take {bytes} bytes, and the status can hold {MAX_BYTES}: \
                 split the Kustomization",
                self.len()
            )),
        }
    }
}

/// The ids in a stored inventory whose text `pick` accepts. Cheaper than parsing them all.
pub(crate) fn picked(
    kustomization: &Kustomization,
    pick: impl Fn(&str) -> bool,
) -> impl Iterator<Item = ObjectId> {
    let stored = kustomization.status.iter().flat_map(|status| &status.inventory);
    let entries = stored.flat_map(|stored| &stored.entries).filter(move |entry| pick(&entry.id));
    entries.filter_map(|entry| ObjectId::from_inventory(&entry.id).ok())
}

/// Whether a stored inventory has `id`.
pub(crate) fn lists(kustomization: &Kustomization, id: &ObjectId) -> bool {
    let (id, suffix) = (as_stored(id), format!("_{}_{}", id.group(), id.kind()));
    let stem = id.name().split(':').next().unwrap_or_default();
    picked(kustomization, |entry| entry.ends_with(&suffix) && entry.contains(stem))
        .any(|it| it == id)
}

impl FromIterator<(ObjectId, String)> for Inventory {
    fn from_iter<I: IntoIterator<Item = (ObjectId, String)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(id, version)| (as_stored(&id), version)).collect())
    }
}

/// The format confuses some RBAC names. Compared as they are, those would always look stale.
fn as_stored(id: &ObjectId) -> ObjectId {
    let read_back = id.name().contains('_').then(|| ObjectId::from_inventory(&id.to_inventory()));
    read_back.and_then(Result::ok).unwrap_or_else(|| id.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config_maps(count: usize) -> Inventory {
        (0..count)
            .map(|n| (ObjectId::new("", "ConfigMap", "shop", format!("config-{n}")), "v1".into()))
            .collect()
    }

    #[test]
    fn survives_the_status() {
        let inventory = config_maps(3);
        assert_eq!(inventory.to_api().entries[0].id, "shop_config-0__ConfigMap");
        assert_eq!(Inventory::from_api(Some(&inventory.to_api())), inventory);
    }

    #[test]
    fn a_name_that_the_format_confuses_is_not_stale() {
        for name in ["a__b", "a_:b"] {
            let role = ObjectId::new("rbac.authorization.k8s.io", "Role", "shop", name);
            let desired = Inventory::from_iter([(role.clone(), "v1".to_owned())]);
            let stored = Inventory::from_api(Some(&desired.to_api()));
            assert!(stored.contains(&role) && stored.ids().all(|id| desired.contains(id)));
            assert_eq!(stored.to_api().entries[0].id, role.to_inventory());
        }
    }

    #[test]
    fn one_id_is_found_without_parsing_the_rest() {
        let role = |name| ObjectId::new("rbac.authorization.k8s.io", "Role", "shop", name);
        let stored = crate::graph::fixture::ks("app").owning(["web", "a:b", "c__d"].map(role)).0;
        let found = ["web", "a:b", "c__d", "we", "a"].map(|name| lists(&stored, &role(name)));
        assert_eq!(found, [true, true, true, false, false]);
    }

    #[test]
    fn one_that_etcd_could_not_hold_is_refused() {
        assert_eq!(config_maps(10_000).check_size(), Ok(()));
        assert!(config_maps(30_000).check_size().unwrap_err().contains("30000 objects"));
    }
}
