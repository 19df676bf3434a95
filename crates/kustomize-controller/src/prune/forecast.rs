//! What the other Kustomizations of a namespace and source will want of an artifact.
//!
//! One commit can move an object from one Kustomization to another. The second may run later, may
//! depend on the first, or may not exist yet, so waiting for it could never be prompt. Instead the
//! first builds the others itself, before it prunes.
//!
//! A revert can bring back a Kustomization that is being deleted. That cannot be called off, so its
//! successor of the same name is forecast too, and only in that case does a deleted one have a prospect.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::OnceCell;
use weir_api::{
    Artifact,
    kustomize::{Kustomization, KustomizationSpec},
};
use weir_runtime::Key;

use super::claims::may_write;
use crate::{
    Context,
    build::{Build, DownloadError, Order, Unbuilt, Unpacked},
    graph::{
        KIND, Relations, dependencies::is_ready, has_attempted, kustomization_id,
        kustomization_key, recorded_digest,
    },
    inventory,
    retry::Persistence,
};

/// Bounds a chain of Kustomizations that make one another without end.
const MAX_UNBORN: usize = 1000;

/// A forecast that takes longer is probably waiting for a remote base or a key service.
const SLOW: Duration = Duration::from_secs(1);

/// For this long a failure that may pass is shared, so that a crowd of pruners does not repeat it.
const SETBACK_SHARED: Duration = Duration::from_secs(1);

/// The builds that were made for forecasts. They are kept with the artifact, for all who prune.
#[derive(Default)]
pub(crate) struct Forecasts(Mutex<HashMap<Key, Vec<Attempt>>>);

struct Attempt {
    spec: KustomizationSpec,
    result: Arc<OnceCell<Built>>,
}

type Built = Result<Arc<Build>, Setback>;

#[derive(Clone)]
enum Setback {
    Lasting,
    /// The build reads more than its files, so another may succeed.
    Transient {
        cause: String,
        at: Instant,
    },
}

pub(super) struct Prospect {
    pub(super) kustomization: Arc<Kustomization>,
    /// One per spec: if its parent is about to change it, either may be the one that runs.
    pub(super) builds: Vec<Arc<Build>>,
    /// A build failed, so it may want more than these show.
    pub(super) is_broken: bool,
    /// Why it failed, if it may not the next time.
    pub(super) doubt: Option<String>,
}

pub(super) struct Forecast<'a> {
    pub(super) context: &'a Context,
    pub(super) pruner: &'a Kustomization,
    pub(super) artifact: &'a Artifact,
    pub(super) known: &'a BTreeMap<Key, Arc<Kustomization>>,
}

impl Forecast<'_> {
    /// Covers the known peers that have not yet applied the artifact, and those that they or the
    /// pruner's `own` build are about to make or change.
    pub(super) async fn run(
        &self,
        own: Option<&Build>,
        when_slow: impl FnOnce(),
    ) -> Result<HashMap<Key, Prospect>, DownloadError> {
        let mut running = std::pin::pin!(self.build_peers(own));
        if let Ok(done) = tokio::time::timeout(SLOW, &mut running).await {
            return done;
        }
        when_slow();
        running.await
    }

    async fn build_peers(
        &self,
        own: Option<&Build>,
    ) -> Result<HashMap<Key, Prospect>, DownloadError> {
        let stored = self.known.values().filter(|other| is_peer(other, self.pruner));
        let mut pending: Vec<_> = stored.map(|peer| (peer.clone(), None)).collect();
        pending.extend(own.map(|own| self.children(self.pruner, own)).unwrap_or_default());
        pending.retain(|(peer, _)| !self.is_declared(peer));
        let mut prospects = HashMap::<Key, Prospect>::new();
        if pending.is_empty() {
            return Ok(prospects);
        }
        let files = self.files().await?;

        let mut licences = HashMap::new();
        for _ in 0..2 * self.known.len() + MAX_UNBORN {
            let Some((peer, author)) = pending.pop() else { break };
            let build = match self.vouch_for(&peer, author, &mut licences).await {
                Ok(()) => self.build(&files, &peer).await,
                Err(setback) => Err(setback),
            };
            let new = || Prospect {
                kustomization: peer.clone(),
                builds: Vec::new(),
                is_broken: false,
                doubt: None,
            };
            let prospect = prospects.entry(peer.key()).or_insert_with(new);
            match build {
                Err(Setback::Lasting) => prospect.is_broken = true,
                Err(Setback::Transient { cause, .. }) => {
                    (prospect.is_broken, prospect.doubt) = (true, Some(cause));
                }
                Ok(build) if prospect.builds.iter().any(|seen| Arc::ptr_eq(seen, &build)) => {}
                Ok(build) => {
                    pending.extend(
                        self.children(&peer, &build)
                            .into_iter()
                            .filter(|(child, _)| !self.is_declared(child)),
                    );
                    prospect.builds.push(build);
                }
            }
        }
        Ok(prospects)
    }

    pub(super) async fn files(&self) -> Result<Arc<Unpacked>, DownloadError> {
        self.context.builder.files(&self.pruner.source(), self.artifact).await
    }

    /// No inventory tells whether a parent lists a child that is going, or gone, because it wants
    /// it back.
    fn may_remake_a_child(&self, parent: &Kustomization) -> bool {
        let listed = inventory::picked(parent, |entry| entry.ends_with(KIND));
        let mut children = listed.filter_map(|id| kustomization_key(&id));
        parent.target().is_none()
            && children.any(|child| match self.known.get(&child) {
                Some(stored) => shares_source(stored, self.pruner) && self.may_return(stored),
                None => child.namespace == parent.key().namespace,
            })
    }

    /// One that is deleted at the revision that it last attempted was deleted by hand, to be rid of
    /// its objects.
    fn may_return(&self, stored: &Kustomization) -> bool {
        stored.is_deleted() && !has_attempted(stored, self.artifact)
    }

    /// Whether the stored objects already show all that this spec wants of the artifact.
    fn is_declared(&self, peer: &Kustomization) -> bool {
        self.known.get(&peer.key()).is_some_and(|stored| {
            !stored.spec.suspend
                && is_ready(stored, Some(self.artifact))
                && recorded_digest(stored).is_some()
                && stored.spec == peer.spec
                && !self.may_remake_a_child(stored)
        })
    }

    /// With the account that would apply them, if that is not the controller's.
    fn children(
        &self,
        parent: &Kustomization,
        build: &Build,
    ) -> Vec<(Arc<Kustomization>, Option<Key>)> {
        if parent.target().is_some() {
            return Vec::new();
        }
        let counts = |child: &Kustomization| match self.known.get(&child.key()) {
            Some(stored) if stored.is_deleted() => {
                shares_source(child, self.pruner) && self.may_return(stored) && !parent.spec.suspend
            }
            _ => is_peer(child, self.pruner),
        };
        let manifests =
            build.objects.iter().filter(|object| kustomization_key(&object.id).is_some());
        let children = manifests.filter_map(|object| object.decode().ok()).filter(counts);
        children.map(|child| (Arc::new(child), self.context.clusters.account(parent))).collect()
    }

    /// A build reads the Secrets that its spec names. So a spec that is only in Git is built only
    /// if its `author` could put it in the cluster.
    async fn vouch_for(
        &self,
        peer: &Kustomization,
        author: Option<Key>,
        licences: &mut HashMap<Key, Result<(), Setback>>,
    ) -> Result<(), Setback> {
        let is_stored = self.known.get(&peer.key()).is_some_and(|stored| stored.spec == peer.spec);
        let Some(author) = author.filter(|_| !is_stored) else { return Ok(()) };
        if let Some(licence) = licences.get(&author) {
            return licence.clone();
        }
        let tenant = self.context.clusters.local().acting_as(&author).or(Err(Setback::Lasting))?;
        let any = kustomization_id(&Key::new(peer.key().namespace, ""));
        let licence = match may_write(&tenant, &any).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(Setback::Lasting),
            Err(cause) => Err(Setback::Transient { cause, at: Instant::now() }),
        };
        licences.insert(author, licence.clone());
        licence
    }

    async fn build(&self, files: &Unpacked, peer: &Arc<Kustomization>) -> Built {
        let attempt = files.forecasts.attempt(peer);
        let build = async || {
            let previous = self
                .context
                .memories
                .get(&peer.key())
                .and_then(|memory| memory.lock().build.clone());
            let order =
                Order { kustomization: peer, artifact: self.artifact, previous, reading: &|_| {} };
            match self.context.builder.build(order, || {}).await {
                Ok(cached) => Ok(cached.build),
                Err(Unbuilt { persistence: Persistence::Lasting, .. }) => Err(Setback::Lasting),
                Err(Unbuilt { failure, .. }) => {
                    Err(Setback::Transient { cause: failure.message, at: Instant::now() })
                }
            }
        };
        attempt.get_or_init(build).await.clone()
    }
}

pub(super) fn shares_source(other: &Kustomization, pruner: &Kustomization) -> bool {
    other.metadata.namespace == pruner.metadata.namespace && other.source() == pruner.source()
}

pub(super) fn is_peer(other: &Kustomization, pruner: &Kustomization) -> bool {
    shares_source(other, pruner)
        && other.metadata.name != pruner.metadata.name
        && !other.is_deleted()
}

impl Forecasts {
    fn attempt(&self, peer: &Kustomization) -> Arc<OnceCell<Built>> {
        let mut all = self.0.lock();
        let attempts = all.entry(peer.key()).or_default();
        attempts.retain(|attempt| match attempt.result.get() {
            Some(Err(Setback::Transient { at, .. })) => at.elapsed() < SETBACK_SHARED,
            _ => true,
        });
        if let Some(attempt) = attempts.iter().find(|attempt| attempt.spec == peer.spec) {
            return attempt.result.clone();
        }
        let result = Arc::default();
        attempts.push(Attempt { spec: peer.spec.clone(), result: Arc::clone(&result) });
        result
    }
}
