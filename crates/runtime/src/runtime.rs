//! One running controller: its start, its tasks and its orderly end.

use std::{
    panic::AssertUnwindSafe,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::FutureExt;
use kube::{Api, Client, Resource, api::ApiResource};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::time::timeout;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use weir_cloud::{Cloud, Environment};

use crate::{
    Backoff, Error, Events, Gate, Host, Key, OBJECT_LEVEL_WORKLOAD_IDENTITY, Options, Store,
    client,
    gates::Gates,
    lease::{self, Elector, Fence},
    metrics::Metrics,
    probes,
    watch::{self, Subject},
};

// Together these stay under the 10 s that the shortest stock Pod gets to stop.
const WORK_GRACE: Duration = Duration::from_secs(5);
const EVENT_GRACE: Duration = Duration::from_secs(2);
const LEASE_GRACE: Duration = Duration::from_secs(2);

/// What sets one of the three controllers apart.
pub struct Component {
    /// As in logs, events and the lease: `source-controller`.
    pub name: &'static str,
    /// Owns the status and the finalizer.
    pub field_manager: &'static str,
    /// Per kind, unless `--concurrent` says otherwise.
    pub workers: u16,
    /// Beyond those that every controller has.
    pub gates: &'static [Gate],
}

/// The services of a running controller. Clones share them.
#[derive(Clone)]
pub struct Runtime(pub(crate) Arc<Services>);

pub(crate) struct Services {
    pub(crate) component: &'static Component,
    pub(crate) options: Options,
    pub(crate) metrics: Metrics,
    /// Work that is let finish, briefly, on shutdown.
    pub(crate) work: TaskTracker,
    gates: Gates,
    namespace: String,
    client: Client,
    cloud: Cloud,
    events: Events,
    fence: Fence,
    elector: Mutex<Option<Elector>>,
    ready: AtomicBool,
    leading: CancellationToken,
    stopping: CancellationToken,
    halted: CancellationToken,
    fault: OnceLock<&'static str>,
}

impl Runtime {
    /// Connects and serves the probes. Events are also posted to `events_addr`, if there is one.
    pub async fn start(
        component: &'static Component,
        options: &Options,
        events_addr: Option<&str>,
        host: Host,
    ) -> Result<Self, Error> {
        let gates = Gates::parse(&options.feature_gates, component.gates).map_err(Error::Flags)?;
        for name in options.inert().chain(gates.inert.iter().copied()) {
            tracing::warn!("{name} has no effect in Weir");
        }
        let metrics = Metrics::new()?;
        let connect = |fence| {
            client::connect(host.config.clone(), component.name, metrics.requests.clone(), fence)
                .map_err(|error| Error::Cluster(client::describe(&error)))
        };
        let fence = Fence::default();
        let client = connect(fence.clone())?;
        let namespace = options.runtime_namespace.clone().filter(|name| !name.is_empty());
        let namespace = namespace.unwrap_or_else(|| host.config.default_namespace.clone());
        let instance = rustix::system::uname().nodename().to_string_lossy().into_owned();

        let tokens = weir_cloud::Options {
            cache_max_size: options.token_cache_max_size,
            cache_max_duration: options.token_cache_max_duration.into(),
            object_level_identity: gates.enabled(OBJECT_LEVEL_WORKLOAD_IDENTITY),
        };
        let cloud = Cloud::new(client.clone(), Environment::from_process(), &tokens);
        cloud.register_metrics(&metrics.registry)?;

        let election = &options.election;
        let elector = if election.enabled {
            election.validate().map_err(Error::Flags)?;
            let leases = Api::namespaced(connect(Fence::default())?, &namespace);
            let name = lease::name(component.name, &options.watch_label_selector);
            Some(Elector::new(leases, name, &instance, election.clone(), fence.clone()))
        } else {
            None
        };
        let runtime = Self(Arc::new(Services {
            component,
            options: options.clone(),
            events: Events::start(component.name, instance, client.clone(), events_addr, &metrics)?,
            metrics,
            work: TaskTracker::new(),
            gates,
            namespace,
            client,
            cloud,
            fence,
            elector: Mutex::new(elector),
            ready: AtomicBool::new(false),
            leading: CancellationToken::new(),
            stopping: host.shutdown.child_token(),
            halted: CancellationToken::new(),
            fault: OnceLock::new(),
        }));
        runtime.serve_probes().await?;
        Ok(runtime)
    }

    async fn serve_probes(&self) -> Result<(), Error> {
        let this = self.clone();
        let health =
            probes::health(move || this.0.ready.load(Ordering::Relaxed) && !this.is_stopping());
        let metrics = probes::metrics(self.registry().clone());
        for (addr, routes) in
            [(&self.0.options.health_addr, health), (&self.0.options.metrics_addr, metrics)]
        {
            if let Some(addr) = &addr.0 {
                let server = axum::serve(addr.bind().await?, routes);
                self.spawn("probes", server.into_future().map(drop));
            }
        }
        Ok(())
    }

    /// Reports ready, stands for election, and runs until shutdown or the loss of the lease.
    /// Call it last, when the servers listen and the controllers are started.
    pub async fn run(self) -> Result<(), Error> {
        let services = &self.0;
        services.ready.store(true, Ordering::Relaxed);
        tracing::info!(version = env!("CARGO_PKG_VERSION"), "{} started", services.component.name);

        let mut elector = services.elector.lock().take();
        let lease_lost = tokio::select! {
            () = self.lead(elector.as_mut()) => true,
            () = self.finish_work() => false,
        };
        services.stopping.cancel();
        services.halted.cancel();
        if lease_lost {
            return Err(Error::LeaseLost);
        }
        let _ = timeout(EVENT_GRACE, services.events.drain()).await;
        if let Some(elector) = elector {
            let error = match timeout(LEASE_GRACE, elector.release()).await {
                Ok(released) => released.err().map(|error| client::describe(&error)),
                Err(elapsed) => Some(elapsed.to_string()),
            };
            error.inspect(|error| tracing::error!(error, "cannot release the leader lease"));
        }
        tracing::info!("{} stopped", services.component.name);
        services.fault.get().map_or(Ok(()), |task| Err(Error::Panicked(task)))
    }

    /// Returns when leadership ends.
    async fn lead(&self, elector: Option<&mut Elector>) {
        let Some(elector) = elector else {
            self.0.leading.cancel();
            return std::future::pending().await;
        };
        let lease = lease::name(self.0.component.name, &self.0.options.watch_label_selector);
        let leader = self.0.metrics.leader.with_label_values(&[lease]);
        elector.acquire().await;
        leader.set(1);
        self.0.leading.cancel();
        elector.hold().await;
    }

    async fn finish_work(&self) {
        self.stopping().await;
        self.0.work.close();
        let _ = timeout(WORK_GRACE, self.0.work.wait()).await;
    }

    /// Runs `task` until the controller halts. If it panics, the controller stops, so that its
    /// Pod restarts rather than limps on.
    pub fn spawn(&self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        let services = self.0.clone();
        let task = AssertUnwindSafe(task.boxed()).catch_unwind();
        tokio::spawn(async move {
            if let Some(Err(_)) = services.halted.run_until_cancelled(task).await {
                services.fault.get_or_init(|| name);
                services.stopping.cancel();
            }
        });
    }

    /// Like [`spawn`](Self::spawn), for a task that winds itself up after [`stopping`](Self::stopping),
    /// such as a queue that drains. Shutdown waits up to five seconds for it.
    pub fn spawn_graceful(
        &self,
        name: &'static str,
        task: impl Future<Output = ()> + Send + 'static,
    ) {
        self.spawn(name, self.0.work.track_future(task));
    }

    /// Watches the objects of a namespaced kind that match the label `selector`, which may be empty,
    /// in the namespaces that this controller serves. `PartialObjectMeta<K>` watches metadata alone.
    pub fn watch<K>(&self, selector: &str) -> Store<K>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned + Send + Sync + 'static,
    {
        self.watch_in(self.watched_namespace(), selector)
    }

    /// The same, in the controller's own namespace alone.
    pub fn watch_own<K>(&self, selector: &str) -> Store<K>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned + Send + Sync + 'static,
    {
        self.watch_in(Some(self.namespace()), selector)
    }

    fn watch_in<K>(&self, namespace: Option<&str>, selector: &str) -> Store<K>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned + Send + Sync + 'static,
    {
        let store = Store::new();
        let subject = Subject {
            client: self.client().clone(),
            resource: ApiResource::erase::<K>(&()),
            namespace: namespace.map(str::to_owned),
            selector: selector.to_owned(),
            metadata_only: K::metadata_api(),
        };
        self.spawn("watch", watch::feed(store.clone(), subject));
        store
    }

    /// Returns once this replica leads, which is at once without leader election.
    pub async fn leading(&self) {
        self.0.leading.cancelled().await;
    }

    /// Whether this replica may act as the leader right now.
    pub fn is_leader(&self) -> bool {
        self.0.leading.is_cancelled() && !self.0.fence.is_closed()
    }

    /// Whether there may be other replicas, of which one leads.
    pub fn holds_elections(&self) -> bool {
        self.0.options.election.enabled
    }

    /// Returns once shutdown has begun.
    pub async fn stopping(&self) {
        self.0.stopping.cancelled().await;
    }

    pub fn is_stopping(&self) -> bool {
        self.0.stopping.is_cancelled()
    }

    /// The client with the controller's own identity.
    pub fn client(&self) -> &Client {
        &self.0.client
    }

    /// A client for another cluster, counted and fenced like the controller's own.
    pub fn connect(&self, config: kube::Config) -> kube::Result<Client> {
        client::connect(
            config,
            self.0.component.name,
            self.0.metrics.requests.clone(),
            self.0.fence.clone(),
        )
    }

    /// Cloud identity, where objects that name no ServiceAccount get `default_account`, if any.
    pub fn cloud(&self, default_account: Option<&str>) -> Result<Cloud, Error> {
        self.0
            .cloud
            .with_default_account(default_account)
            .map_err(|error| Error::Flags(error.to_string()))
    }

    pub(crate) fn forget(&self, kind: &str, key: &Key) {
        self.0.metrics.forget(kind, key);
        self.0.cloud.forget(kind, &key.namespace, &key.name);
    }

    pub fn events(&self) -> &Events {
        &self.0.events
    }

    /// Where a controller registers metrics of its own.
    pub fn registry(&self) -> &prometheus::Registry {
        &self.0.metrics.registry
    }

    pub fn enabled(&self, gate: Gate) -> bool {
        self.0.gates.enabled(gate)
    }

    /// The namespace that the controller itself runs in.
    pub fn namespace(&self) -> &str {
        &self.0.namespace
    }

    /// The one namespace that this controller serves, or `None` for all.
    pub fn watched_namespace(&self) -> Option<&str> {
        (!self.0.options.watch_all_namespaces).then(|| self.namespace())
    }

    /// The label selector of this shard; empty if the work is not sharded.
    pub fn shard_selector(&self) -> &str {
        &self.0.options.watch_label_selector
    }

    /// From `--min-retry-delay` to `--max-retry-delay`.
    pub fn backoff(&self) -> Backoff {
        Backoff {
            first: self.0.options.min_retry_delay.into(),
            limit: self.0.options.max_retry_delay.into(),
        }
    }
}
