//! Passes objects from a deleted Kustomization to the one that a revert brings back under its name.
//!
//! The two cannot exist at once. So the first lists the objects in a ConfigMap, its estate, before
//! it goes. The successor takes them into its inventory. Until there is one, the finalizer goes on
//! with the remains in that ConfigMap, and deletes the objects if they cease to be wanted.

mod record;
mod remains;

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, Patch, PatchParams},
};
use ssa::LabelSelector;
use weir_api::{kustomize::Kustomization, reason};
use weir_runtime::{Failure, Key, Notice, Runtime, Store, describe, within_deadline};

use self::record::{LABEL, Record, name_for};
use crate::{
    graph::Relations,
    inventory::Inventory,
    listing::lines,
    reconcile::Run,
    switches::FIELD_MANAGER,
    wakeups::{Topic, Wakeups},
};

/// A controller that may not list ConfigMaps starts all the same.
const FIRST_LISTING: Duration = Duration::from_secs(5);

/// They are kept in the controller's namespace, where no tenant can forge one.
pub(crate) struct Estates {
    records: Store<Record>,
    api: Api<ConfigMap>,
    runtime: Runtime,
    /// `None` if it does not parse. The API server then refuses it too, and no pass runs.
    shard: Option<LabelSelector>,
}

impl Estates {
    pub(crate) fn watch(runtime: &Runtime, wakeups: &Wakeups) -> Self {
        let (records, wakeups) =
            (runtime.watch_own::<Record>(&format!("{}={}", LABEL.0, LABEL.1)), wakeups.clone());
        records.on_change(move |change| {
            if let Some(key) = change.new.or(change.old).map(|record| record.remains.key()) {
                wakeups.wake(&key);
                wakeups.changed(&Topic::Kustomization(key));
            }
        });
        let api = Api::namespaced(runtime.client().clone(), runtime.namespace());
        Self {
            records,
            api,
            runtime: runtime.clone(),
            shard: runtime.shard_selector().parse().ok(),
        }
    }

    pub(crate) async fn synced(&self) {
        let _ = tokio::time::timeout(FIRST_LISTING, self.records.synced()).await;
    }

    /// The remains of every shard.
    pub(crate) fn remains(&self) -> impl Iterator<Item = Arc<Kustomization>> + use<> {
        self.records.all().into_iter().map(|record| record.remains.clone())
    }

    /// The remains under a name that this shard is to finalize.
    pub(crate) fn to_finalize(&self, key: &Key) -> Option<Arc<Kustomization>> {
        let is_watched = self.runtime.watched_namespace().is_none_or(|it| it == key.namespace);
        let shard = self.shard.as_ref().filter(|_| is_watched)?;
        self.remains().find(|remains| remains.key() == *key && shard.matches(remains.labels()))
    }

    /// Where the estate of `deleted` is, for a message.
    pub(crate) fn place(&self, deleted: &Kustomization) -> String {
        format!("ConfigMap/{}/{}", self.runtime.namespace(), name_for(deleted))
    }

    /// Asks the API server, since the watch may still show one that has been settled.
    async fn is_open(&self, deleted: &Kustomization) -> Result<bool, Failure> {
        let found = within_deadline(self.api.get_metadata_opt(&name_for(deleted))).await;
        found.map(|found| found.is_some()).map_err(|error| self.failure("read", deleted, &error))
    }

    async fn write(&self, deleted: &Kustomization, objects: &Inventory) -> Result<(), Failure> {
        let (name, params) = (name_for(deleted), PatchParams::apply(FIELD_MANAGER).force());
        let written = async {
            let record = record::encode(deleted, objects.to_api());
            let patch = Patch::Apply(record.map_err(kube::Error::SerdeError)?);
            within_deadline(self.api.patch_metadata(&name, &params, &patch)).await
        };
        written.await.map(drop).map_err(|error| self.failure("write", deleted, &error))
    }

    async fn settle(&self, deleted: &Kustomization) -> Result<(), Failure> {
        let name = name_for(deleted);
        match within_deadline(self.api.delete(&name, &DeleteParams::default())).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            answer => answer.map(drop).map_err(|error| self.failure("delete", deleted, &error)),
        }
    }

    fn failure(&self, verb: &str, deleted: &Kustomization, error: &kube::Error) -> Failure {
        let message = format!(
            "cannot {verb} {}, which lists the objects left for a successor: {}",
            self.place(deleted),
            describe(error)
        );
        Failure::new(reason::PRUNE_FAILED, message)
    }
}

impl Run<'_> {
    /// Makes `objects` the estate of this deleted Kustomization, in place of any that it had.
    pub(crate) async fn leave_for_successor(&self, objects: &Inventory) -> Result<(), Failure> {
        let (estates, uid) = (&self.cx.estates, &self.object.metadata.uid);
        if objects.is_empty() {
            let had_one = estates.remains().any(|remains| remains.metadata.uid == *uid);
            return if had_one { estates.settle(&self.object).await } else { Ok(()) };
        }
        estates.write(&self.object, objects).await?;
        let message = format!("Left for a successor of the same name:\n{}", lines(objects.ids()));
        self.pass.publish(Notice::info(reason::PROGRESSING, message));
        Ok(())
    }

    /// Stores in the inventory what predecessors have left, so that it is pruned if never applied.
    pub(crate) async fn inherit(&mut self) -> Result<(), Failure> {
        for remains in self.cx.estates.remains() {
            if remains.key() == self.key && remains.metadata.uid != self.object.metadata.uid {
                let left = remains.status.as_ref().and_then(|status| status.inventory.as_ref());
                let inventory = Inventory::from_api(left).union(&self.inventory());
                self.pass.status_mut().inventory = Some(inventory.to_api());
                self.pass.save().await?;
                self.cx.estates.settle(&remains).await?;
            }
        }
        Ok(())
    }
}
