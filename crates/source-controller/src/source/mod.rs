//! What all kinds of source have in common. A new kind implements [`Kind`], and is handed to
//! [`Sources::start`].

mod build;
mod fault;
mod files;
mod job;
mod keeper;
mod kind;
mod object;
mod reconcile;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::future::BoxFuture;
use kube::{Api, Client};
use weir_api::{
    Artifact, Reconciled,
    condition::{ARTIFACT_IN_STORAGE, READY},
};
use weir_runtime::{Controller, Key, Queue, Store};

pub(crate) use self::{
    fault::Fault,
    job::Job,
    kind::{Content, Fetched, Kind, Resolved},
    object::SourceObject,
};
use self::{keeper::Keeper, reconcile::SourceReconciler};
use crate::{context::Context, storage::Owner};

/// Downloads go on while the API server is away, so they wait no longer than this for it.
const READ_TIMEOUT: Duration = Duration::from_secs(5);

/// Starts the kinds, and collects them for the server.
pub(crate) struct Sources {
    context: Arc<Context>,
    catalog: Catalog,
}

impl Sources {
    pub(crate) fn new(context: Arc<Context>) -> Self {
        Self { context, catalog: Catalog(BTreeMap::new()) }
    }

    pub(crate) fn start<K: Kind>(&mut self, controller: Controller<K::Object>, kind: K) {
        let (context, store) = (self.context.clone(), controller.store().clone());
        let keeper = Keeper::start(context.clone(), store.clone());
        let (client, queue) = (context.runtime.client().clone(), controller.queue().clone());
        let shelf = Watched { client, store, queue, keeper };
        let name = <K::Object as kube::Resource>::kind(&()).to_ascii_lowercase();
        self.catalog.0.insert(name, Box::new(shelf));
        controller.start::<SourceReconciler<K>>(SourceReconciler { context, kind });
    }

    pub(crate) fn into_catalog(self) -> Catalog {
        self.catalog
    }
}

/// Wakes the objects of `dependants` that use a source of their namespace, given by name, when it
/// comes, goes, turns ready or has another artifact.
pub(crate) fn wake_on<S: SourceObject, K: Reconciled>(
    sources: &Store<S>,
    dependants: &Controller<K>,
    uses: impl Fn(&K, &str) -> bool + Send + Sync + 'static,
) {
    let (store, queue) = (dependants.store().clone(), dependants.queue().clone());
    sources.on_change(move |change| {
        let turned_ready = change.new.is_some_and(is_ready) && !change.old.is_some_and(is_ready);
        if turned_ready || change.affects(S::artifact) {
            let neighbours = store.in_namespace(&change.key.namespace).into_iter();
            let users = neighbours.filter(|object| uses(object, &change.key.name));
            users.for_each(|object| queue.wake(&Key::of(&*object)));
        }
    });
}

fn is_ready(object: &impl Reconciled) -> bool {
    holds(object, READY)
}

fn holds(object: &impl Reconciled, condition: &str) -> bool {
    object.status().is_some_and(|status| status.as_ref().conditions.is_true(condition))
}

/// The sources of all kinds, as the server sees them.
pub(crate) struct Catalog(BTreeMap<String, Box<dyn Shelf>>);

impl Catalog {
    /// The artifact that an object lists.
    pub(crate) fn listing(&self, owner: &Owner) -> Option<Artifact> {
        self.0.get(&owner.kind)?.listing(&owner.key)
    }

    /// The same, from the API server if that answers.
    pub(crate) async fn fresh_listing(&self, owner: &Owner) -> Option<Artifact> {
        let read = tokio::time::timeout(READ_TIMEOUT, self.0.get(&owner.kind)?.read(&owner.key));
        read.await.ok().and_then(Result::ok).unwrap_or_else(|| self.listing(owner))
    }

    /// Has the object's listed file rebuilt or copied now, rather than at its next interval.
    pub(crate) fn repair(&self, owner: &Owner) {
        if let Some(shelf) = self.0.get(&owner.kind) {
            shelf.repair(&owner.key);
        }
    }
}

trait Shelf: Send + Sync {
    fn listing(&self, key: &Key) -> Option<Artifact>;
    fn read<'a>(&'a self, key: &'a Key) -> BoxFuture<'a, kube::Result<Option<Artifact>>>;
    fn repair(&self, key: &Key);
}

struct Watched<K> {
    client: Client,
    store: Store<K>,
    queue: Queue,
    keeper: Arc<Keeper<K>>,
}

impl<K: SourceObject> Shelf for Watched<K> {
    fn listing(&self, key: &Key) -> Option<Artifact> {
        self.store.get(key)?.artifact().cloned()
    }

    fn read<'a>(&'a self, key: &'a Key) -> BoxFuture<'a, kube::Result<Option<Artifact>>> {
        let api = Api::<K>::namespaced(self.client.clone(), &key.namespace);
        Box::pin(async move { Ok(api.get(&key.name).await?.artifact().cloned()) })
    }

    fn repair(&self, key: &Key) {
        // One that knows of the loss is retrying already, and downloads must not defeat its back-off.
        let is_unaware = |object: &K| is_ready(object) || holds(object, ARTIFACT_IN_STORAGE);
        if self.store.get(key).as_deref().is_some_and(is_unaware) {
            self.queue.wake(key);
        }
        self.keeper.look_at(key);
    }
}
