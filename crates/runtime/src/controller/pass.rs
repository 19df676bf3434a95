//! One reconcile of one object.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::json;
use tokio::time::Instant;
use weir_api::{
    ConditionStatus, Conditions, FINALIZER, Reconciled,
    condition::{READY, RECONCILING},
    reason,
};

use super::{
    Failure, Success,
    queue::{Bell, Worker},
};
use crate::{Key, Notice, Runtime, Store, describe, within_deadline};

/// The object as it was when the reconcile began, and the status that it is to have.
pub struct Pass<K: Reconciled> {
    runtime: Runtime,
    store: Store<K>,
    key: Key,
    object: Arc<K>,
    is_stored: bool,
    /// The newest version that the server has shown this pass.
    stored: Arc<K>,
    status: K::Status,
    metadata: BTreeMap<&'static str, String>,
    worker: Option<Worker>,
    bell: Bell,
    began: Instant,
    deferred: bool,
    /// A write may have gone through without its reply, so `stored` may be behind.
    pub(super) unsure: bool,
    /// The last success that could not be announced, because storing it seemed to fail.
    pub(super) untold: Option<Success>,
}

impl<K: Reconciled> Pass<K> {
    pub(super) fn new(
        runtime: Runtime,
        store: Store<K>,
        object: Arc<K>,
        is_stored: bool,
        worker: Worker,
        bell: Bell,
    ) -> Self {
        Self {
            runtime,
            store,
            key: Key::of(&*object),
            status: object.status().cloned().unwrap_or_default(),
            stored: object.clone(),
            object,
            is_stored,
            metadata: BTreeMap::new(),
            worker: Some(worker),
            bell,
            began: Instant::now(),
            deferred: false,
            unsure: false,
            untold: None,
        }
    }

    /// The object, with the status that the previous pass left.
    pub fn object(&self) -> &Arc<K> {
        &self.object
    }

    /// False for the [remains](super::Reconciler::remains) of an object.
    pub fn is_stored(&self) -> bool {
        self.is_stored
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    pub fn generation(&self) -> i64 {
        self.object.meta().generation.unwrap_or_default()
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    pub fn status(&self) -> &K::Status {
        &self.status
    }

    /// Edits are stored by [`save`](Self::save), and in any case when the pass ends.
    pub fn status_mut(&mut self) -> &mut K::Status {
        &mut self.status
    }

    pub fn conditions(&self) -> &Conditions {
        &self.status.as_ref().conditions
    }

    pub fn set_condition(
        &mut self,
        type_: &str,
        status: ConditionStatus,
        reason: &str,
        message: impl Into<String>,
    ) {
        let generation = self.generation();
        self.status.as_mut().conditions.set(
            type_,
            status,
            reason,
            message,
            generation,
            Timestamp::now(),
        );
    }

    pub fn remove_condition(&mut self, type_: &str) {
        self.status.as_mut().conditions.remove(type_);
    }

    /// Says that real work has begun: `Reconciling=True` and `Ready=Unknown`.
    pub fn progress(&mut self, message: impl Into<String>) {
        let message = message.into();
        self.set_condition(RECONCILING, ConditionStatus::True, reason::PROGRESSING, &*message);
        self.set_condition(READY, ConditionStatus::Unknown, reason::PROGRESSING, message);
    }

    /// Stores the status now. That costs no request if it is stored already.
    pub async fn save(&mut self) -> Result<(), Failure> {
        let is_saved = self.stored.status().unwrap_or(&K::Status::default()) == &self.status;
        if !self.is_stored || (is_saved && !self.unsure) {
            return Ok(());
        }
        let (api, manager) = (self.api(), self.field_manager());
        let written = ssa::apply_status(&api, &*self.stored, manager, &self.status).await;
        self.unsure = written.is_err();
        match written {
            Ok(object) => {
                self.stored = self.store.advance(object);
                Ok(())
            }
            Err(error) if error.is_not_found() => Err(gone()),
            Err(error) => {
                Err(Failure::new(reason::FAILED, format!("cannot write the status: {error}")))
            }
        }
    }

    /// Adds metadata, such as `revision`, to every later event of this pass.
    pub fn tag_events(&mut self, key: &'static str, value: impl Into<String>) {
        self.metadata.insert(key, value.into());
    }

    /// For a failure that is no verdict on the revision, and must not turn its commit red.
    pub(super) fn untag_events(&mut self) {
        self.metadata.clear();
    }

    pub fn publish(&self, notice: Notice) {
        let notice =
            self.metadata.iter().fold(notice, |notice, (key, value)| notice.with(key, value));
        self.runtime.events().publish(&*self.stored, notice);
    }

    /// Ends the pass with no verdict: return this, and the conditions stay as they are and a
    /// reconcile request stays open until the next pass, which comes `at_most` later.
    pub fn defer(&mut self, why: impl std::fmt::Display, at_most: Duration) -> Failure {
        self.deferred = true;
        Failure::waiting(reason::PROGRESSING, why, at_most)
    }

    pub(super) fn is_deferred(&self) -> bool {
        self.deferred
    }

    /// Lets another object have the worker, before a wait that may be long.
    pub fn release_worker(&mut self) {
        self.worker = None;
    }

    /// Returns when the object is woken again. Another pass follows this one in any case.
    pub async fn woken(&mut self) {
        if self.bell.changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// The object as it is now, or `None` if it is gone or has been created anew.
    pub fn latest(&self) -> Option<Arc<K>> {
        self.store.get(&self.key).filter(|latest| latest.meta().uid == self.object.meta().uid)
    }

    /// Adds or removes the finalizer, leaving those of others as they are.
    pub(super) async fn set_finalizer(&mut self, wanted: bool) -> Result<(), Failure> {
        let params = PatchParams {
            field_manager: Some(self.field_manager().to_owned()),
            ..PatchParams::default()
        };
        let mut conflicts = 0;
        while has_finalizer(&*self.stored) != wanted {
            let others = self
                .stored
                .finalizers()
                .iter()
                .map(String::as_str)
                .filter(|name| *name != FINALIZER);
            let finalizers: Vec<_> = others.chain(wanted.then_some(FINALIZER)).collect();
            let metadata = json!({"resourceVersion": self.stored.resource_version(), "finalizers": finalizers});
            let patch = Patch::Merge(json!({"metadata": metadata}));

            let mut answer =
                within_deadline(self.api().patch(&self.key.name, &params, &patch)).await;
            if matches!(&answer, Err(kube::Error::Api(status)) if status.is_conflict())
                && conflicts < 5
            {
                conflicts += 1;
                answer = within_deadline(self.api().get(&self.key.name)).await;
            } else if answer.is_ok() && !wanted {
                // The object may be gone now, and then the answer is its last stored version.
                return Ok(());
            }
            self.stored = match answer {
                Ok(object) if object.meta().uid == self.object.meta().uid => {
                    self.store.advance(object)
                }
                Ok(_) => return Err(gone()),
                Err(kube::Error::Api(status)) if status.is_not_found() => return Err(gone()),
                Err(error) => {
                    let message = format!("cannot write the finalizer: {}", describe(&error));
                    return Err(Failure::new(reason::FAILED, message));
                }
            };
        }
        Ok(())
    }

    fn api(&self) -> Api<K> {
        Api::namespaced(self.runtime.client().clone(), &self.key.namespace)
    }

    fn field_manager(&self) -> &'static str {
        self.runtime.0.component.field_manager
    }
}

pub(super) fn has_finalizer(object: &impl Reconciled) -> bool {
    object.finalizers().iter().any(|name| name == FINALIZER)
}

/// No error: the watch is about to say the same.
fn gone() -> Failure {
    Failure::waiting(reason::PROGRESSING, "the object has been deleted", Duration::from_secs(60))
}
