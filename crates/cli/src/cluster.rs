//! The connection to a cluster, chosen as kubectl chooses it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::future::try_join_all;
use futures::stream::{BoxStream, StreamExt};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams, PostParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Config};
use serde_json::Value;

use crate::item::{Item, Items};
use crate::name::{self, Kind, Name, Target};

/// The field manager of the command's own edits.
pub(crate) const MANAGER: &str = "weir";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, clap::Args)]
#[group(id = "cluster")]
#[command(next_help_heading = "Cluster options")]
pub(crate) struct Options {
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The namespace of sources and Kustomizations
    #[arg(short, long, global = true, default_value = "flux-system", value_name = "NAME")]
    #[arg(value_parser = name::valid)]
    pub(crate) namespace: String,
}

impl Options {
    async fn config(&self) -> Result<Config> {
        let (path, context) = (self.kubeconfig.as_deref(), self.context.as_deref());
        weir_runtime::find_cluster(path, context).await.map_err(|error| match (path, context) {
            (None, None) => anyhow!("no usable kubeconfig: set KUBECONFIG, or pass --kubeconfig"),
            _ => error.into(),
        })
    }

    pub(crate) async fn connect(&self) -> Result<Cluster> {
        let config = self.config().await?;
        let address = config.cluster_url.to_string();
        let client = Client::try_from(config.clone())?;
        within(client.apiserver_version())
            .await?
            .map_err(|error| anyhow!("cannot use the cluster at {address}: {}", cause(&error)))?;
        Ok(Cluster {
            client,
            config,
            namespace: self.namespace.clone(),
            discovery: Default::default(),
        })
    }
}

pub(crate) struct Cluster {
    pub(crate) client: Client,
    pub(crate) config: Config,
    pub(crate) namespace: String,
    pub(crate) discovery: ssa::Discovery,
}

impl Cluster {
    pub(crate) fn name(&self, target: &Target) -> Name {
        Name::new(target.kind, &self.namespace, &target.name)
    }

    fn api(&self, resource: &ApiResource, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, resource),
            None => Api::all_with(self.client.clone(), resource),
        }
    }

    pub(crate) async fn find(&self, name: &Name) -> Result<Option<Item>> {
        if !name.is_valid() {
            return Ok(None);
        }
        let api = self.api(&name.kind.resource(), Some(&name.namespace));
        let found = optional(within(api.get(&name.name)).await?)
            .with_context(|| format!("cannot read {name}"))?;
        Ok(found.map(|object| Item::new(name.kind, &object)))
    }

    /// As [`find`](Self::find), but a missing object is an error that suggests what was meant.
    pub(crate) async fn get(&self, name: &Name) -> Result<Item> {
        if let Some(item) = self.find(name).await? {
            return Ok(item);
        }
        let others = self.visible().await?;
        match name.closest(others.keys()) {
            Some(other) => bail!("{name} is not found; did you mean `{}`?", other.arguments()),
            None => bail!("{name} is not found; `weir get -A` lists what there is"),
        }
    }

    /// The objects of these kinds in one namespace, or in all.
    pub(crate) async fn list(&self, kinds: &[Kind], namespace: Option<&str>) -> Result<Items> {
        let lists = kinds.iter().map(|&kind| async move {
            let objects = self.objects(&kind.resource(), namespace).await?;
            anyhow::Ok(objects.map(|objects| {
                objects.iter().map(|object| Item::new(kind, object)).collect::<Vec<_>>()
            }))
        });
        let lists = try_join_all(lists).await?;
        if lists.iter().all(Option::is_none) {
            bail!("the cluster lacks Weir's CRDs: run `weir install`");
        }
        Ok(lists.into_iter().flatten().flatten().map(|item| (item.name.clone(), item)).collect())
    }

    /// `None` if the cluster lacks the kind.
    pub(crate) async fn objects(
        &self,
        resource: &ApiResource,
        namespace: Option<&str>,
    ) -> Result<Option<Vec<DynamicObject>>> {
        let list =
            optional(within(self.api(resource, namespace).list(&ListParams::default())).await?);
        Ok(list.with_context(|| format!("cannot list {}", resource.plural))?.map(|list| list.items))
    }

    /// Everything in the cluster or, for somebody who may not see that, in the namespace.
    pub(crate) async fn visible(&self) -> Result<Items> {
        match self.list(Kind::ALL, None).await {
            Ok(items) => Ok(items),
            Err(_) => self.list(Kind::ALL, Some(&self.namespace)).await,
        }
    }

    pub(crate) fn watch(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> BoxStream<'static, watcher::Result<watcher::Event<DynamicObject>>> {
        let field_selector = name.map(|name| format!("metadata.name={name}"));
        let config = watcher::Config { field_selector, ..Default::default() };
        watcher(self.api(&kind.resource(), namespace), config).default_backoff().boxed()
    }

    pub(crate) async fn merge(&self, name: &Name, patch: Value) -> Result<()> {
        let resource = name.kind.resource();
        let found = self.patch(&resource, &name.namespace, &name.name, Patch::Merge(patch)).await?;
        ensure!(found, "{name} is not found");
        Ok(())
    }

    /// Returns false if there is no object to merge into.
    pub(crate) async fn patch(
        &self,
        resource: &ApiResource,
        namespace: &str,
        name: &str,
        patch: Patch<Value>,
    ) -> Result<bool> {
        let is_apply = matches!(patch, Patch::Apply(_));
        let params = PatchParams {
            field_manager: Some(MANAGER.into()),
            force: is_apply,
            ..Default::default()
        };
        match within(self.api(resource, Some(namespace)).patch(name, &params, &patch)).await? {
            Ok(_) => Ok(true),
            Err(kube::Error::Api(status)) if status.code == 404 && !is_apply => Ok(false),
            Err(error) => {
                bail!("cannot write {}/{namespace}/{name}: {}", resource.kind, cause(&error))
            }
        }
    }

    pub(crate) async fn ensure_namespace(&self) -> Result<()> {
        let mut namespace = Namespace::default();
        namespace.metadata.name = Some(self.namespace.clone());
        match within(Api::all(self.client.clone()).create(&PostParams::default(), &namespace))
            .await?
        {
            Ok(_) => crate::terminal::done(format_args!("Namespace/{} created", self.namespace)),
            // It exists, or a tenant may not create one and has been given it.
            Err(kube::Error::Api(status)) if matches!(status.code, 403 | 409) => {}
            Err(error) => {
                bail!("cannot create the namespace {}: {}", self.namespace, cause(&error))
            }
        }
        Ok(())
    }

    /// An object of any other kind, if it exists.
    pub(crate) async fn read<K>(&self, namespace: &str, name: &str) -> Result<Option<K>>
    where
        K: kube::Resource<DynamicType = (), Scope = kube::core::NamespaceResourceScope>,
        K: Clone + serde::de::DeserializeOwned + std::fmt::Debug,
    {
        let subject = || format!("cannot read {}/{namespace}/{name}", K::kind(&()));
        let name = name::valid(name).map_err(|error| anyhow!(error)).with_context(subject)?;
        optional(within(Api::namespaced(self.client.clone(), namespace).get(&name)).await?)
            .with_context(subject)
    }
}

/// `None` if the object, or its whole kind, is not there.
fn optional<T>(result: kube::Result<T>) -> Result<Option<T>> {
    match result {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        other => other.map(Some).map_err(|error| anyhow!(cause(&error))),
    }
}

pub(crate) async fn within<T>(request: impl Future<Output = T>) -> Result<T> {
    let answer = tokio::time::timeout(REQUEST_TIMEOUT, request).await;
    answer.ok().context("the cluster did not answer in 30 seconds")
}

/// The one sentence of a client error that a person needs.
pub(crate) fn cause(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        _ => anyhow::Chain::new(error).last().map(ToString::to_string).unwrap_or_default(),
    }
}
