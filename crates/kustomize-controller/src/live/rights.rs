//! Notices changes to RBAC, so that skipping an object never hides that a tenant has lost the
//! right to it.

use std::{hash::BuildHasher, time::Duration};

use kube::{
    Client,
    api::{ApiResource, GroupVersionKind},
};
use tokio::{sync::watch, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use super::{
    HASHER,
    stream::{Signal, follow},
};

const KINDS: [&str; 4] = ["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"];

/// Namespaces share this many counters, which bounds the memory at the cost of a spare check.
const BUCKETS: usize = 1024;

/// The API server's authorizer has a watch of its own, which may be this far behind ours.
const AUTHORIZER_LAG: Duration = Duration::from_secs(5);

/// Equal for two moments only if no rights changed between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp(u64);

#[derive(Clone, Copy, Default)]
struct Counter {
    changes: u64,
    /// When the last change is sure to be in force.
    settles_at: Option<Instant>,
}

impl Counter {
    fn count(&mut self) {
        *self =
            Self { changes: self.changes + 1, settles_at: Some(Instant::now() + AUTHORIZER_LAG) };
    }

    /// Rises with a change, and again once that is in force.
    fn value(self) -> u64 {
        2 * self.changes - u64::from(self.settles_at.is_some_and(|at| Instant::now() < at))
    }
}

pub(crate) struct Rights {
    changes: watch::Receiver<Changes>,
    _tasks: Vec<AbortOnDropHandle<()>>,
}

struct Changes {
    /// Per kind; `None` until its watch has first listed or failed.
    watching: [Option<bool>; KINDS.len()],
    cluster: Counter,
    namespaces: Vec<Counter>,
}

impl Rights {
    pub(crate) fn watch(client: &Client) -> Self {
        let (sender, changes) = watch::channel(Changes {
            watching: [None; _],
            cluster: Counter::default(),
            namespaces: vec![Counter::default(); BUCKETS],
        });
        let tasks = KINDS.iter().enumerate().map(|(index, kind)| {
            let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(
                "rbac.authorization.k8s.io",
                "v1",
                kind,
            ));
            let sender = sender.clone();
            let count = move |signal| sender.send_modify(|changes| changes.count(index, signal));
            AbortOnDropHandle::new(tokio::spawn(follow(client.clone(), resource, None, count)))
        });
        Self { _tasks: tasks.collect(), changes }
    }

    /// Covers cluster-wide rights and those in `namespaces`. `None` if changes cannot be seen.
    pub(crate) async fn stamp(&self, namespaces: impl IntoIterator<Item = &str>) -> Option<Stamp> {
        let mut changes = self.changes.clone();
        let started = changes.wait_for(|changes| changes.watching.iter().all(Option::is_some));
        let changes = tokio::time::timeout(Duration::from_secs(2), started).await.ok()?.ok()?;
        let local: u64 = namespaces
            .into_iter()
            .map(|namespace| changes.namespaces[bucket(namespace)].value())
            .sum();
        (changes.watching == [Some(true); _]).then_some(Stamp(changes.cluster.value() + local))
    }
}

impl Changes {
    fn count(&mut self, kind: usize, signal: Signal) {
        match signal {
            Signal::Found(_) => {}
            Signal::Broken => self.watching[kind] = Some(false),
            Signal::Listed => {
                self.watching[kind] = Some(true);
                self.cluster.count();
            }
            Signal::Changed(meta) | Signal::Deleted(meta) => match meta.namespace {
                Some(namespace) => self.namespaces[bucket(&namespace)].count(),
                None => self.cluster.count(),
            },
        }
    }
}

fn bucket(namespace: &str) -> usize {
    HASHER.hash_one(namespace) as usize % BUCKETS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_check_that_may_have_outrun_the_authorizer_is_not_trusted_for_long() {
        let mut counter = Counter::default();
        let before = counter.value();
        counter.count();
        let at_once = counter.value();
        tokio::time::advance(AUTHORIZER_LAG).await;
        let in_force = counter.value();
        tokio::time::advance(AUTHORIZER_LAG).await;
        assert!(before < at_once && at_once < in_force && in_force == counter.value());
    }
}
