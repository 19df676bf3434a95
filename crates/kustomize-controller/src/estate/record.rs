//! An estate as it is stored. Every later release must read what this one writes.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{ResourceExt, api::ObjectMeta};
use serde::Deserialize;
use weir_api::kustomize::{
    Inventory, InventoryEntry, Kustomization, KustomizationSpec, KustomizationStatus,
};

/// Its value is the version of the format.
pub(super) const LABEL: (&str, &str) = ("weir.gitops/estate", "v1");

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = ConfigMap)]
#[serde(try_from = "ConfigMap")]
pub(super) struct Record {
    pub(super) metadata: ObjectMeta,
    /// As much of the deleted Kustomization as its finalizer needs.
    pub(super) remains: Arc<Kustomization>,
}

/// By UID, since a successor can be deleted in turn before it has inherited.
pub(super) fn name_for(deleted: &Kustomization) -> String {
    format!("weir-estate-{}", deleted.uid().unwrap_or_default())
}

/// Leaves out the rest of the spec, where patches and variables may hold a tenant's private values.
pub(super) fn encode(
    deleted: &Kustomization,
    inventory: Inventory,
) -> serde_json::Result<ConfigMap> {
    let Kustomization { metadata, spec, .. } = deleted.clone();
    let kustomization = Kustomization {
        metadata: ObjectMeta {
            namespace: metadata.namespace,
            name: metadata.name,
            uid: metadata.uid,
            labels: metadata.labels,
            deletion_timestamp: metadata.deletion_timestamp,
            ..ObjectMeta::default()
        },
        spec: KustomizationSpec {
            source_ref: spec.source_ref,
            interval: spec.interval,
            timeout: spec.timeout,
            prune: spec.prune,
            deletion_policy: spec.deletion_policy,
            depends_on: spec.depends_on,
            service_account_name: spec.service_account_name,
            kube_config: spec.kube_config,
            ..KustomizationSpec::default()
        },
        status: None,
    };
    // Shorter than the status's list, so that the largest inventory fits in a ConfigMap too.
    let objects: BTreeMap<_, _> = inventory.entries.into_iter().map(|it| (it.id, it.v)).collect();
    let data = [
        ("kustomization", serde_json::to_string(&kustomization)?),
        ("inventory", serde_json::to_string(&objects)?),
    ];
    Ok(ConfigMap {
        metadata: ObjectMeta {
            name: Some(name_for(deleted)),
            labels: Some([(LABEL.0.to_owned(), LABEL.1.to_owned())].into()),
            ..ObjectMeta::default()
        },
        data: Some(data.map(|(key, value)| (key.to_owned(), value)).into()),
        ..ConfigMap::default()
    })
}

impl TryFrom<ConfigMap> for Record {
    type Error = String;

    fn try_from(ConfigMap { metadata, data, .. }: ConfigMap) -> Result<Self, String> {
        let field = |key| {
            let value = data.as_ref().and_then(|data| data.get(key));
            value.ok_or_else(|| format!("data.{key} is missing"))
        };
        let mut remains: Kustomization = serde_json::from_str(field("kustomization")?)
            .map_err(|error| format!("data.kustomization: {error}"))?;
        let objects: BTreeMap<String, String> = serde_json::from_str(field("inventory")?)
            .map_err(|error| format!("data.inventory: {error}"))?;
        if metadata.name != Some(name_for(&remains))
            || remains.metadata.deletion_timestamp.is_none()
        {
            return Err("data.kustomization is not the deleted one that it is named after".into());
        }
        let entries = objects.into_iter().map(|(id, v)| InventoryEntry { id, v }).collect();
        let inventory = Some(Inventory { entries });
        remains.status = Some(KustomizationStatus { inventory, ..KustomizationStatus::default() });
        Ok(Self { metadata, remains: Arc::new(remains) })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use ssa::ObjectId;

    use super::*;
    use crate::{
        graph::{Relations, fixture::*},
        inventory,
    };

    fn version_1() -> Value {
        let kustomization = json!({
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
            "kind": "Kustomization",
            "metadata": {
                "namespace": "ns",
                "name": "app",
                "uid": "7",
                "deletionTimestamp": "1970-01-01T00:00:00Z",
                "labels": {
                    "kustomize.toolkit.fluxcd.io/name": "root",
                    "kustomize.toolkit.fluxcd.io/namespace": "ns",
                },
            },
            "spec": {
                "interval": "1m",
                "prune": true,
                "serviceAccountName": "team",
                "sourceRef": {"kind": "GitRepository", "name": "repo"},
            },
        });
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "weir-estate-7", "labels": {"weir.gitops/estate": "v1"}},
            "data": {
                "kustomization": kustomization.to_string(),
                "inventory": r#"{"shop_web_apps_Deployment":"v1"}"#,
            },
        })
    }

    #[test]
    fn version_1_is_read_and_written() {
        let Record { remains, .. } = serde_json::from_value(version_1()).unwrap();
        assert_eq!((remains.key(), remains.parent()), (key("app"), Some(key("root"))));
        assert_eq!(remains.spec.service_account_name.as_deref(), Some("team"));
        assert!(remains.is_deleted() && remains.deletes_its_objects());
        assert!(inventory::lists(&remains, &ObjectId::new("apps", "Deployment", "shop", "web")));

        let mut deleted = (*remains).clone();
        deleted.spec.post_build = serde_json::from_value(json!({"substitute": {"a": "b"}})).ok();
        let listed = deleted.status.clone().unwrap().inventory.unwrap();
        let again = Record::try_from(encode(&deleted, listed).unwrap()).unwrap();
        assert_eq!(again.remains, remains);
    }

    #[test]
    fn a_damaged_one_is_refused_with_its_field() {
        for (pointer, value, words) in [
            ("/data/inventory", json!("["), "data.inventory: "),
            ("/data/kustomization", json!("7"), "data.kustomization: "),
            ("/data", json!({}), "data.kustomization is missing"),
            ("/metadata/name", json!("copy"), "named after"),
        ] {
            let mut record = version_1();
            *record.pointer_mut(pointer).unwrap() = value;
            let error = serde_json::from_value::<Record>(record).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }

    #[test]
    fn the_largest_inventory_fits() {
        let id = |n| ObjectId::new("", "ConfigMap", "n".repeat(63), format!("{n:0253}"));
        let of = |count| inventory::Inventory::from_iter((0..count).map(|n| (id(n), "v1".into())));
        assert!(of(3000).check_size().is_ok() && of(3030).check_size().is_err());
        let record = encode(&ks("app").deleted().0, of(3030).to_api()).unwrap();
        assert!(record.data.unwrap().values().map(String::len).sum::<usize>() < 1 << 20);
    }
}
