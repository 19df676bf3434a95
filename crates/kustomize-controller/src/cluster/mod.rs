//! Which cluster a Kustomization works on, and as whom.

mod kubeconfig;
mod masking;
mod remote;

use std::sync::{Arc, OnceLock};

use http::{HeaderName, HeaderValue, Request};
use kube::{Client, client::Body};
use ssa::ObjectId;
use tokio::sync::mpsc;
use tower::BoxError;
use weir_api::kustomize::{GROUP, Kustomization};
use weir_runtime::{Key, Runtime};

pub(crate) use self::kubeconfig::Trust;
use self::remote::Remotes;
use crate::{
    Options,
    graph::{Relations, Remote},
    live::{Live, Rights, Touch},
    switches::FIELD_MANAGER,
    wakeups::Wakeups,
};

/// A cluster as one identity sees it: the controller's, or a kubeconfig's.
pub(crate) struct Cluster {
    pub(crate) client: Client,
    pub(crate) live: Live,
    discovery: ssa::Discovery,
    rights: OnceLock<Rights>,
}

impl Cluster {
    fn new(client: Client, runtime: &Runtime, touches: &mpsc::UnboundedSender<Touch>) -> Arc<Self> {
        Arc::new(Self {
            live: Live::new(client.clone(), runtime.watched_namespace(), touches.clone()),
            discovery: ssa::Discovery::default(),
            rights: OnceLock::new(),
            client,
        })
    }

    /// Watched from the first time that a tenant needs it.
    pub(crate) fn rights(&self) -> &Rights {
        self.rights.get_or_init(|| Rights::watch(&self.client))
    }

    /// Acts with the cluster's own identity. For a tenant it only tells when to try again.
    pub(crate) fn own(&self) -> ssa::Manager {
        self.manager(self.client.clone())
    }

    pub(crate) fn acting_as(&self, account: &Key) -> Result<ssa::Manager, String> {
        Ok(self.manager(impersonate(&self.client, account)?))
    }

    fn manager(&self, client: Client) -> ssa::Manager {
        ssa::Manager::new(client, FIELD_MANAGER).with_discovery(self.discovery.clone())
    }
}

/// A Kustomization's way into its cluster.
pub(crate) struct Access {
    pub(crate) cluster: Arc<Cluster>,
    /// Acts as the Kustomization's account. Every read and write of its objects goes through this.
    pub(crate) manager: ssa::Manager,
    pub(crate) account: Option<Key>,
}

pub(crate) struct Clusters {
    local: Arc<Cluster>,
    remotes: Remotes,
    default_account: Option<String>,
    concurrency: usize,
}

impl Clusters {
    pub(crate) fn new(
        runtime: &Runtime,
        options: &Options,
        wakeups: &Wakeups,
        touches: mpsc::UnboundedSender<Touch>,
    ) -> Result<Self, weir_runtime::Error> {
        Ok(Self {
            local: Cluster::new(runtime.client().clone(), runtime, &touches),
            remotes: Remotes::new(runtime, options, wakeups, touches)?,
            concurrency: options.concurrent_ssa.into(),
            default_account: options
                .runtime
                .default_service_account
                .clone()
                .filter(|name| !name.is_empty()),
        })
    }

    pub(crate) fn local(&self) -> &Cluster {
        &self.local
    }

    pub(crate) async fn access(&self, kustomization: &Kustomization) -> Result<Access, String> {
        let cluster = match &kustomization.spec.kube_config {
            Some(config) => self.remotes.connect(&kustomization.key(), config).await?,
            None => self.local.clone(),
        };
        let account = self.account(kustomization);
        let manager = match &account {
            Some(account) => cluster.acting_as(account)?,
            None => cluster.own(),
        };
        let owner = kustomization.key();
        let manager = manager.with_owner(GROUP, &owner.namespace, &owner.name);
        Ok(Access { manager: manager.with_concurrency(self.concurrency), cluster, account })
    }

    /// The ServiceAccount that `kustomization` acts as, if not as the cluster's own identity.
    pub(crate) fn account(&self, kustomization: &Kustomization) -> Option<Key> {
        let name =
            kustomization.spec.service_account_name.as_ref().or(self.default_account.as_ref())?;
        Some(Key::new(kustomization.key().namespace, name))
    }

    /// The objects without which `kustomization` could not reach its cluster.
    pub(crate) fn credentials(&self, kustomization: &Kustomization) -> Vec<ObjectId> {
        let id = |kind, key: &Key| ObjectId::new("", kind, &key.namespace, &key.name);
        let account = self.account(kustomization).map(|key| id("ServiceAccount", &key));
        let config = kustomization.target().map(|remote| match remote {
            Remote::Secret(key, _) => id("Secret", &key),
            Remote::ConfigMap(key) => id("ConfigMap", &key),
        });
        account.into_iter().chain(config).collect()
    }
}

fn impersonate(client: &Client, account: &Key) -> Result<Client, String> {
    let user = HeaderValue::try_from(format!(
        "system:serviceaccount:{}:{}",
        account.namespace, account.name
    ));
    let user = user.ok().filter(|_| Key::is_valid_name(&account.name));
    let user =
        user.ok_or_else(|| format!("serviceAccountName {:?} is not a valid name", account.name))?;
    Ok(with_header(client, HeaderName::from_static("impersonate-user"), move || {
        std::future::ready(Ok(user.clone()))
    }))
}

/// A client that sets one header on each request, and shares the connections of `client`.
fn with_header<F>(
    client: &Client,
    name: HeaderName,
    value: impl Fn() -> F + Send + 'static,
) -> Client
where
    F: Future<Output = Result<HeaderValue, BoxError>> + Send + 'static,
{
    let inner = client.clone();
    let service = tower::service_fn(move |mut request: Request<Body>| {
        let (inner, name, value) = (inner.clone(), name.clone(), value());
        async move {
            request.headers_mut().insert(name, value.await?);
            Ok::<_, BoxError>(inner.send(request).await?)
        }
    });
    Client::new(service, client.default_namespace())
}
