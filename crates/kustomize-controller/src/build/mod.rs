//! From an artifact to objects, doing only the work that a change calls for.

mod artifacts;
mod desired;
mod inputs;
mod recent;
mod remote;
mod spool;

use std::{fmt::Display, hash::BuildHasher, sync::Arc, time::Duration};

use prometheus::IntCounter;
use weir_api::{
    Artifact,
    kustomize::{Kustomization, KustomizationSpec},
    reason,
};
use weir_kustomize::RemoteLoader;
use weir_render::{Decryption, Request};
use weir_runtime::{Error, Failure, Runtime};

pub use self::remote::remote_loader;
use self::{
    artifacts::Artifacts,
    inputs::{Inputs, Keyring, Reader},
    remote::{Loader, RemoteBases},
};
pub(crate) use self::{
    artifacts::{DownloadError, Unpacked},
    desired::{Build, Desired},
};
use crate::{
    Options,
    graph::{Relations, SourceKey},
    limits::Limits,
    live::HASHER,
    options::STRICT_SUBSTITUTIONS,
    retry::{self, Persistence},
    wakeups::Topic,
};

/// A source that rebuilds a lost file ends up with the same status, so no watch would tell.
const NOT_SERVED_RETRY: Duration = Duration::from_secs(2);

pub(crate) struct Builder {
    artifacts: Artifacts,
    reader: Reader,
    remote_bases: Option<Arc<RemoteBases>>,
    strict: bool,
    limits: Limits,
    builds: IntCounter,
}

/// A build, and how to tell without the files that it still stands.
#[derive(Clone)]
pub(crate) struct Cached {
    pub(crate) build: Arc<Build>,
    /// Of the artifact, the spec and the inputs; `None` if a remote base may have moved.
    stamp: Option<u64>,
}

pub(crate) struct Order<'a> {
    pub(crate) kustomization: &'a Arc<Kustomization>,
    pub(crate) artifact: &'a Artifact,
    pub(crate) previous: Option<Cached>,
    /// Told of each Secret and ConfigMap before it is read.
    pub(crate) reading: &'a (dyn Fn(Topic) + Sync),
}

/// Why there is no build.
pub(crate) struct Unbuilt {
    pub(crate) failure: Failure,
    pub(crate) persistence: Persistence,
}

impl Unbuilt {
    fn new(
        spec: &KustomizationSpec,
        reason: &'static str,
        persistence: Persistence,
        message: impl Display,
    ) -> Self {
        Self { failure: retry::failure(spec, reason, persistence, message), persistence }
    }
}

impl Builder {
    pub(crate) fn new(runtime: &Runtime, options: &Options) -> Result<Self, Error> {
        let counter = |name: &str, help: &str| {
            let counter = IntCounter::new(name, help)?;
            runtime.registry().register(Box::new(counter.clone())).map(|()| counter)
        };
        let http = weir_http::Transport::default()
            .client_without_redirects()
            .map_err(|error| Error::Setup(error.to_string()))?;
        let downloads = counter("weir_artifact_downloads_total", "Artifacts downloaded")?;
        Ok(Self {
            artifacts: Artifacts::new(http.clone(), options.http_retry, options.limits, downloads),
            reader: Reader::new(runtime, options)?,
            remote_bases: (!options.no_remote_bases)
                .then(|| Arc::new(RemoteBases::new(http, options.limits))),
            strict: runtime.enabled(STRICT_SUBSTITUTIONS),
            limits: options.limits,
            builds: counter("weir_builds_total", "Builds that no cache could spare")?,
        })
    }

    pub(crate) async fn files(
        &self,
        source: &SourceKey,
        artifact: &Artifact,
    ) -> Result<Arc<Unpacked>, DownloadError> {
        self.artifacts.get(source, artifact).await
    }

    /// Calls `fetching` if the build has to wait for a remote base.
    pub(crate) async fn build(
        &self,
        order: Order<'_>,
        fetching: impl FnOnce(),
    ) -> Result<Cached, Unbuilt> {
        let Order { kustomization, artifact, previous, reading } = order;
        let fail = |reason, message: String| {
            Unbuilt::new(&kustomization.spec, reason, Persistence::Transient, message)
        };
        let inputs = self.reader.read(kustomization, reading).await;
        let inputs = inputs.map_err(|message| fail(reason::BUILD_FAILED, message))?;

        let meta = &kustomization.metadata;
        let stamp = HASHER.hash_one((&artifact.digest, &meta.uid, meta.generation, inputs.version));
        if let Some(previous) = previous.as_ref().filter(|previous| previous.stamp == Some(stamp)) {
            return Ok(previous.clone());
        }
        let files =
            self.files(&kustomization.source(), artifact).await.map_err(|error| match error {
                DownloadError::NotFound => Unbuilt {
                    failure: Failure::waiting(reason::ARTIFACT_FAILED, error, NOT_SERVED_RETRY),
                    persistence: Persistence::Transient,
                },
                _ => fail(reason::ARTIFACT_FAILED, error.to_string()),
            })?;

        let loader = self.remote_bases.clone().map(|bases| Arc::new(Loader::new(bases)));
        let job = Job {
            kustomization: kustomization.clone(),
            files,
            strict: self.strict,
            limits: self.limits,
            loader: loader.clone(),
            previous: previous.map(|previous| previous.build),
            builds: self.builds.clone(),
        };
        let mut job = std::pin::pin!(crate::blocking(move || job.run(inputs)));
        let started = loader.as_ref().map(|loader| loader.fetching.clone()).unwrap_or_default();
        let build = match started.run_until_cancelled(&mut job).await {
            Some(done) => done,
            None => {
                fetching();
                job.await
            }
        }?;
        let floating = loader.is_some_and(|loader| loader.is_floating());
        Ok(Cached { build, stamp: (!floating).then_some(stamp) })
    }
}

/// The part of a build that blocks.
struct Job {
    kustomization: Arc<Kustomization>,
    files: Arc<Unpacked>,
    strict: bool,
    limits: Limits,
    loader: Option<Arc<Loader>>,
    previous: Option<Arc<Build>>,
    builds: IntCounter,
}

impl Job {
    fn run(self, mut inputs: Inputs) -> Result<Arc<Build>, Unbuilt> {
        inputs.variables.set_max_growth(self.limits.substitution_max_growth);
        let (key, spec) = (self.kustomization.key(), &self.kustomization.spec);
        let keys_version =
            inputs.keyring.as_ref().map(|keyring| keyring.version.to_string()).unwrap_or_default();
        let decryptor = inputs.keyring.map(Keyring::decryptor).transpose();
        let decryptor = decryptor.map_err(|error| {
            Unbuilt::new(spec, reason::BUILD_FAILED, Persistence::Transient, error)
        })?;
        let remote = self.loader.clone().map(|loader| loader as Arc<dyn RemoteLoader>);
        let request = Request {
            tree: &self.files.tree,
            namespace: &key.namespace,
            name: &key.name,
            spec,
            variables: &inputs.variables,
            strict: self.strict,
            decryption: decryptor
                .as_ref()
                .map(|decryptor| Decryption { decryptor, keys_version: &keys_version }),
            remote: remote.as_ref(),
            limits: self.limits.building(),
        };
        if let Some(previous) = self.previous.filter(|previous| previous.is_current(&request)) {
            return Ok(previous);
        }
        self.builds.inc();
        Build::render(&request).map(Arc::new).map_err(|error| {
            // A build that depends on its files alone would only fail the same way again.
            let fetched = self.loader.is_some_and(|loader| loader.fetching.is_cancelled());
            let reads_cluster = decryptor.is_some()
                || spec.post_build.iter().any(|it| !it.substitute_from.is_empty());
            let (reason, persistence) = match error {
                weir_render::Error::PathNotFound { .. } => {
                    (reason::ARTIFACT_FAILED, Persistence::Lasting)
                }
                weir_render::Error::StillEncrypted(_) => {
                    (reason::RECONCILIATION_FAILED, Persistence::Lasting)
                }
                _ if fetched || reads_cluster => (reason::BUILD_FAILED, Persistence::Transient),
                _ => (reason::BUILD_FAILED, Persistence::Lasting),
            };
            Unbuilt::new(spec, reason, persistence, error)
        })
    }
}
