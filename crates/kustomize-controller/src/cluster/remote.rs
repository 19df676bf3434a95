//! Connections to the clusters that `spec.kubeConfig` names.

use std::{
    collections::HashMap,
    hash::{BuildHasher, Hash},
    sync::{Arc, Weak},
};

use http::{HeaderValue, header::AUTHORIZATION};
use kube::{Client, Config, config::KubeConfigOptions};
use parking_lot::Mutex;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use tokio::sync::mpsc;
use weir_api::kustomize::{KubeConfig, SecretKeyRef};
use weir_cloud::Cloud;
use weir_runtime::{Key, Runtime, describe};

use super::{
    Cluster, Trust, kubeconfig,
    masking::{masking, secrets_of},
    with_header,
};
use crate::{
    Options,
    graph::{KIND, KUBECONFIG_KEYS},
    live::{HASHER, Touch},
    wakeups::{Topic, Wakeups},
};

pub(super) struct Remotes {
    runtime: Runtime,
    cloud: Cloud,
    trust: Trust,
    wakeups: Wakeups,
    touches: mpsc::UnboundedSender<Touch>,
    /// By the Secret or ConfigMap and a hash of its content, so that only those who could make the
    /// same connection share one.
    open: Mutex<HashMap<(Key, u64), Weak<Cluster>>>,
}

impl Remotes {
    pub(super) fn new(
        runtime: &Runtime,
        options: &Options,
        wakeups: &Wakeups,
        touches: mpsc::UnboundedSender<Touch>,
    ) -> Result<Self, weir_runtime::Error> {
        Ok(Self {
            runtime: runtime.clone(),
            cloud: runtime.cloud(options.default_kubeconfig_service_account.as_deref())?,
            trust: options.kubeconfig_trust,
            wakeups: wakeups.clone(),
            touches,
            open: Mutex::default(),
        })
    }

    pub(super) async fn connect(
        &self,
        user: &Key,
        config: &KubeConfig,
    ) -> Result<Arc<Cluster>, String> {
        match (&config.secret_ref, &config.config_map_ref) {
            (Some(secret), None) => self.by_secret(user, secret).await,
            (None, Some(config_map)) => {
                self.by_config_map(user, Key::new(&user.namespace, &config_map.name)).await
            }
            _ => Err("spec.kubeConfig needs exactly one of secretRef and configMapRef".into()),
        }
    }

    async fn by_secret(
        &self,
        user: &Key,
        reference: &SecretKeyRef,
    ) -> Result<Arc<Cluster>, String> {
        let key = Key::new(&user.namespace, &reference.name);
        self.wakeups.subscribe(user, Topic::Secret(key.clone()));
        let secret = self
            .runtime
            .secret(&key.namespace, &key.name)
            .await
            .map_err(|error| error.to_string())?;
        let names = reference.key.as_deref().map_or(KUBECONFIG_KEYS.to_vec(), |name| vec![name]);
        let text = names.iter().find_map(|name| secret.text(name));
        let text = text.ok_or_else(|| {
            format!("Secret '{key}' has no kubeconfig under '{}'", names.join("' or '"))
        })?;

        let connect = async {
            let kubeconfig = kubeconfig::parse(text, self.trust)?;
            let config =
                Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
            self.client(config.map_err(|error| error.to_string())?).await
        };
        self.share(&key, text, connect)
            .await
            .map_err(|cause| format!("cannot use Secret '{key}': {cause}"))
    }

    async fn by_config_map(&self, user: &Key, key: Key) -> Result<Arc<Cluster>, String> {
        self.wakeups.subscribe(user, Topic::ConfigMap(key.clone()));
        let data = self
            .runtime
            .config_map(&key.namespace, &key.name)
            .await
            .map_err(|error| error.to_string())?;
        let unusable = |cause: String| format!("cannot use ConfigMap '{key}': {cause}");
        let login = Arc::new((self.cloud.identity(KIND, &user.namespace, &user.name), data));
        let found = login.0.cluster(&login.1).await.map_err(|error| unusable(error.to_string()))?;

        let connect = async {
            let mut config =
                Config::new(found.address.as_str().parse().map_err(|_| "the address is invalid")?);
            let roots = found.ca.as_deref().map(|pem| {
                CertificateDer::pem_slice_iter(pem).map(|der| Ok(der?.to_vec())).collect()
            });
            config.root_cert = roots
                .transpose()
                .map_err(|_: rustls::pki_types::pem::Error| "the CA is not PEM")?;
            // Asked for per request, from a cache: a wait can outlast a token.
            let login = login.clone();
            Ok(with_header(&self.client(config).await?, AUTHORIZATION, move || {
                let login = login.clone();
                async move {
                    let token = login.0.cluster(&login.1).await?.token;
                    let mut value = HeaderValue::try_from(format!("Bearer {}", token.expose()))?;
                    value.set_sensitive(true);
                    Ok(value)
                }
            }))
        };
        self.share(&key, (&login.1, found.address.as_str(), &found.ca), connect)
            .await
            .map_err(unusable)
    }

    async fn client(&self, config: Config) -> Result<Client, String> {
        // This loads the system roots, and may run an `exec` plugin.
        let (runtime, secrets) = (self.runtime.clone(), secrets_of(&config.auth_info));
        let client =
            crate::blocking(move || runtime.connect(config).map_err(|error| describe(&error)))
                .await?;
        Ok(masking(client, secrets))
    }

    async fn share(
        &self,
        key: &Key,
        content: impl Hash,
        connect: impl Future<Output = Result<Client, String>>,
    ) -> Result<Arc<Cluster>, String> {
        let key = (key.clone(), HASHER.hash_one(content));
        if let Some(cluster) = self.open.lock().get(&key).and_then(Weak::upgrade) {
            return Ok(cluster);
        }
        let cluster = Cluster::new(connect.await?, &self.runtime, &self.touches);
        let mut open = self.open.lock();
        open.retain(|_, cluster| cluster.strong_count() > 0);
        open.insert(key, Arc::downgrade(&cluster));
        Ok(cluster)
    }
}
