//! Builds Kustomizations, applies and prunes their objects, and checks their health.
//!
//! `reconcile.rs` lists the steps of a pass, and is the place to start reading.

mod admit;
mod apply;
mod build;
mod cluster;
mod drift;
mod estate;
mod finalize;
mod graph;
mod health;
mod inventory;
mod ledger;
mod limits;
mod listing;
mod live;
mod memory;
mod options;
mod policy;
mod prune;
mod reconcile;
mod retry;
mod sources;
pub mod switches;
mod wakeups;

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Resource, api::PartialObjectMeta};
use weir_api::kustomize::Kustomization;
use weir_runtime::{
    Controller, Error, Failure, Host, Key, Outcome, Pass, Reconciler, Runtime, Store,
};

use self::{
    build::Builder,
    cluster::Clusters,
    estate::Estates,
    graph::{Graph, Relations},
    memory::Memories,
    options::{COMPONENT, DISABLE_CONFIG_WATCHERS},
    reconcile::Run,
    sources::Sources,
    wakeups::{Topic, Wakeups, outward_state},
};
pub use self::{build::remote_loader, options::Options};

/// How a failure starts when `spec.path` does not exist. notification-controller knows it too.
const PATH_NOT_FOUND: &str = "kustomization path not found";

/// The timeout of a wait that the next pass ends anyway.
const A_DAY: std::time::Duration = std::time::Duration::from_secs(24 * 3600);

/// Runs the controller until `host` shuts it down.
pub async fn run(options: Options, host: Host) -> Result<(), Error> {
    let runtime =
        Runtime::start(&COMPONENT, &options.runtime, options.events_addr.as_deref(), host).await?;
    weir_cel::set_budget(options.cel_max_cost);
    let controller = Controller::<Kustomization>::new(&runtime);
    let wakeups = Wakeups::new(controller.queue().clone());
    let (touches, touched) = tokio::sync::mpsc::unbounded_channel();

    let all = runtime.watch::<Kustomization>("");
    let waker = wakeups.clone();
    all.on_change(move |change| {
        if change.affects(outward_state) {
            waker.changed(&Topic::Kustomization(change.key.clone()));
        }
    });
    let mut configs = Vec::new();
    if !runtime.enabled(DISABLE_CONFIG_WATCHERS) {
        let selector = &options.watch_configs_label_selector;
        configs.push(watch_configs::<Secret>(&runtime, selector, &wakeups, Topic::Secret));
        configs.push(watch_configs::<ConfigMap>(&runtime, selector, &wakeups, Topic::ConfigMap));
    }
    let context = Arc::new(Context {
        configs_synced: futures::future::join_all(configs).map(drop).boxed().shared(),
        sources: Sources::watch(&runtime, &wakeups),
        builder: Builder::new(&runtime, &options)?,
        clusters: Clusters::new(&runtime, &options, &wakeups, touches)?,
        memories: Memories::default(),
        estates: Estates::watch(&runtime, &wakeups),
        runtime: runtime.clone(),
        options,
        all,
        wakeups,
    });
    runtime.spawn("drift", drift::watch(context.clone(), touched));
    controller.start::<Context>(context);
    runtime.run().await
}

/// Returns a future for the first listing, whose objects would otherwise count as changes.
fn watch_configs<K>(
    runtime: &Runtime,
    selector: &str,
    wakeups: &Wakeups,
    topic: fn(Key) -> Topic,
) -> BoxFuture<'static, ()>
where
    K: Resource<DynamicType = ()> + Send + Sync + 'static,
{
    let (store, wakeups) = (runtime.watch::<PartialObjectMeta<K>>(selector), wakeups.clone());
    store.on_change(move |change| wakeups.changed(&topic(change.key.clone())));
    async move { store.synced().await }.boxed()
}

/// What all passes share.
struct Context {
    runtime: Runtime,
    options: Options,
    /// The Kustomizations of every shard. Unlike the controller's own store it never runs ahead of
    /// its watch, so it shows changes in the order in which they happened.
    all: Store<Kustomization>,
    configs_synced: futures::future::Shared<BoxFuture<'static, ()>>,
    sources: Sources,
    builder: Builder,
    clusters: Clusters,
    memories: Memories,
    estates: Estates,
    wakeups: Wakeups,
}

/// With the remains of those that are gone, which still answer for objects.
impl Graph for Context {
    fn get(&self, key: &Key) -> Option<Arc<Kustomization>> {
        self.all.get(key).or_else(|| self.estates.remains().find(|it| it.key() == *key))
    }
}

impl Reconciler for Context {
    type Object = Kustomization;

    async fn reconcile(&self, pass: &mut Pass<Kustomization>) -> Outcome {
        Run::new(self, pass).reconcile().await
    }

    async fn finalize(&self, pass: &mut Pass<Kustomization>) -> Result<(), Failure> {
        match pass.is_stored() {
            true => Run::new(self, pass).finalize().await,
            false => Run::new(self, pass).finalize_remains().await,
        }
    }

    fn remains(&self, key: &Key) -> Option<Arc<Kustomization>> {
        self.estates.to_finalize(key)
    }

    async fn while_suspended(&self, pass: &mut Pass<Kustomization>) -> Result<(), Failure> {
        self.forget(pass.key());
        Ok(())
    }

    fn forget(&self, key: &Key) {
        self.wakeups.unsubscribe(key);
        self.memories.forget(key);
    }

    async fn prepared(&self) {
        let configs = self.configs_synced.clone();
        futures::join!(self.all.synced(), self.sources.synced(), self.estates.synced(), configs);
    }
}

/// Runs work that blocks off the async threads. A panic in it goes on in the caller.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let span = tracing::Span::current();
    match tokio::task::spawn_blocking(move || span.in_scope(work))
        .await
        .map_err(|error| error.try_into_panic())
    {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // Only a runtime that is shutting down cancels it.
        Err(Err(_)) => std::future::pending().await,
    }
}
