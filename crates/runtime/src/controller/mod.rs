//! Runs a [`Reconciler`] over the objects of its kind.
//!
//! Each object has a small task of its own, which sleeps until it is woken or its timer is due,
//! and then takes a turn on one of the kind's workers.

mod lifecycle;
mod outcome;
mod pass;
mod queue;

use std::sync::Arc;

use futures::FutureExt;
use kube::{Resource, ResourceExt};
use tokio::sync::mpsc;
use tracing::Instrument;
use weir_api::{REQUESTED_AT, Reconciled};

use self::queue::{Bell, Workers};
pub use self::{
    outcome::{Failure, Outcome, Retry, Success},
    pass::Pass,
    queue::Queue,
};
use crate::{Change, Key, Runtime, Store};

/// The work that is particular to one kind.
pub trait Reconciler: Send + Sync + 'static {
    type Object: Reconciled;

    /// Brings about what the spec wants. The object has its finalizer and is not suspended.
    fn reconcile(&self, pass: &mut Pass<Self::Object>) -> impl Future<Output = Outcome> + Send;

    /// Cleans up after a deleted object, suspended or not. On success the finalizer is removed.
    fn finalize(
        &self,
        _pass: &mut Pass<Self::Object>,
    ) -> impl Future<Output = Result<(), Failure>> + Send {
        async { Ok(()) }
    }

    /// A stand-in for an object that had to go before its clean-up was over. While nothing has its
    /// name, passes [`finalize`](Self::finalize) this, and store no status.
    fn remains(&self, _key: &Key) -> Option<Arc<Self::Object>> {
        None
    }

    /// Runs instead of `reconcile`. A failure is reported and retried, but sets no condition.
    fn while_suspended(
        &self,
        _pass: &mut Pass<Self::Object>,
    ) -> impl Future<Output = Result<(), Failure>> + Send {
        async { Ok(()) }
    }

    /// Whether the object only carries settings. If it was reconciled before, it is finalized and
    /// loses its status.
    fn is_static(&self, _object: &Self::Object) -> bool {
        false
    }

    /// Drops what is kept in memory for an object that is gone, or has left this shard.
    fn forget(&self, _key: &Key) {}

    /// Returns once the other stores that the reconciler reads are synced. No pass runs before.
    fn prepared(&self) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// The watch and the queue of one kind, ready to be given a reconciler.
pub struct Controller<K> {
    runtime: Runtime,
    store: Store<K>,
    queue: Queue,
    arrivals: mpsc::UnboundedReceiver<(Key, Bell)>,
}

impl<K: Reconciled> Controller<K> {
    /// Starts to watch this shard's objects, on a standby too.
    pub fn new(runtime: &Runtime) -> Self {
        let store = runtime.watch(runtime.shard_selector());
        let (queue, arrivals) = Queue::new();
        let waker = queue.clone();
        store.on_change(move |change| {
            if calls_for_a_pass(change) {
                waker.wake(change.key);
            }
        });
        Self { runtime: runtime.clone(), store, queue, arrivals }
    }

    pub fn store(&self) -> &Store<K> {
        &self.store
    }

    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// Reconciles in the background, from the moment that this replica leads.
    pub fn start<R: Reconciler<Object = K>>(self, reconciler: impl Into<Arc<R>>) {
        let Self { runtime, store, queue, mut arrivals } = self;
        let workers = Workers::new(&runtime, &K::kind(&()).to_ascii_lowercase());
        let driver = Arc::new(Driver {
            runtime: runtime.clone(),
            store,
            queue,
            workers,
            reconciler: reconciler.into(),
        });
        runtime.spawn("controller", async move {
            driver.runtime.leading().await;
            if driver.runtime.holds_elections() {
                // A status built on an older one could lose what the last leader recorded.
                driver.store.refresh().await;
            }
            driver.store.synced().await;
            driver.reconciler.prepared().await;
            while let Some((key, bell)) = arrivals.recv().await {
                driver.runtime.spawn("object", driver.clone().attend(key, bell));
            }
        });
    }
}

/// Labels and status start no pass. Weir's own annotations do, since they are options.
fn calls_for_a_pass<K: Resource>(change: &Change<'_, K>) -> bool {
    change.affects(|object| {
        let meta = object.meta();
        let annotations = object.annotations().iter();
        let options: Vec<_> = annotations
            .filter(|(key, _)| *key == REQUESTED_AT || key.starts_with("weir.gitops/"))
            .collect();
        (&meta.uid, meta.generation, meta.deletion_timestamp.is_some(), options)
    })
}

struct Driver<R: Reconciler> {
    runtime: Runtime,
    store: Store<R::Object>,
    queue: Queue,
    workers: Workers,
    reconciler: Arc<R>,
}

impl<R: Reconciler> Driver<R> {
    /// Looks after one object until it is gone.
    async fn attend(self: Arc<Self>, key: Key, mut bell: Bell) {
        let kind = R::Object::kind(&());
        let mut past = lifecycle::Past::default();
        loop {
            let worker = self.workers.take().await;
            bell.mark_unchanged();
            let stored = self.store.get(&key);
            let is_stored = stored.is_some();
            let Some(object) = stored.or_else(|| self.reconciler.remains(&key)) else {
                self.reconciler.forget(&key);
                self.runtime.forget(&kind, &key);
                past = lifecycle::Past::default();
                if self.queue.retire(&key, &bell) {
                    return;
                }
                continue;
            };
            let span = tracing::info_span!(
                "reconcile",
                controller = kind.to_ascii_lowercase(),
                controllerGroup = &*R::Object::group(&()),
                controllerKind = &*kind,
                name = key.name,
                namespace = key.namespace,
                reconcileID = format!("{:032x}", fastrand::u128(..)),
            );
            let (runtime, store) = (self.runtime.clone(), self.store.clone());
            let pass = Pass::new(runtime, store, object, is_stored, worker, bell.clone());
            // Boxed, so that an idle object's task does not carry the size of a pass.
            let next = lifecycle::run(&self.runtime, &*self.reconciler, pass, &mut past);
            let _ = match next.instrument(span).boxed().await {
                Some(delay) => tokio::time::timeout(delay, bell.changed()).await.ok(),
                None => Some(bell.changed().await),
            };
        }
    }
}
