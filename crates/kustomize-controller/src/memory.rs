//! What is remembered of a Kustomization between passes. It saves work and times waits; a restart
//! may lose all of it.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use ssa::ObjectId;
use tokio_util::task::AbortOnDropHandle;
use weir_api::kustomize::Kustomization;
use weir_runtime::Key;

use crate::{build::Cached, drift::Corrections, graph::Relations, ledger::Ledger};

#[derive(Default)]
pub(crate) struct Memory {
    uid: Option<String>,
    pub(crate) build: Option<Cached>,
    pub(crate) ledger: Option<Ledger>,
    /// The next apply may skip nothing.
    pub(crate) doubted: bool,
    pub(crate) corrections: Corrections,
    /// Waiting for the source's first artifact.
    pub(crate) first_fetch: Stopwatch,
    /// Waiting for the parent to go first.
    pub(crate) hold: Stopwatch,
    /// Waiting to be pruned by the parent.
    pub(crate) reprieve: Stopwatch,
    /// Waiting for a Namespace or a CRD to appear.
    pub(crate) shortage: Stopwatch,
    /// Waiting for deletions that should come first.
    pub(crate) pruning: Stopwatch,
    /// Objects that linger, and whose deletion has been announced.
    pub(crate) terminating: HashSet<ObjectId>,
    /// Being deleted.
    pub(crate) finalizing: Stopwatch,
    /// Each wakes the Kustomization when something that its last pass lacked has come about.
    pub(crate) lookouts: Vec<AbortOnDropHandle<()>>,
    /// Passes in a row that posted a lookout.
    pub(crate) restless: u32,
    /// Passes in a row that had to [come back](crate::reconcile::Run::come_back).
    pub(crate) comebacks: u32,
    /// Those who were woken about a shared object, and for which revision.
    pub(crate) nudged: HashMap<Key, String>,
}

/// Times a wait that spans passes.
#[derive(Default)]
pub(crate) struct Stopwatch(Option<(String, Instant)>);

impl Stopwatch {
    /// Starts if need be, and returns what is left of `limit`, if anything.
    pub(crate) fn left(&mut self, limit: Duration) -> Option<Duration> {
        self.left_for("", limit)
    }

    /// The same, but starts over when the wait is for another `subject` than before.
    pub(crate) fn left_for(&mut self, subject: &str, limit: Duration) -> Option<Duration> {
        self.0.take_if(|(earlier, _)| earlier != subject);
        let (_, began) = self.0.get_or_insert_with(|| (subject.to_owned(), Instant::now()));
        limit.checked_sub(began.elapsed()).filter(|left| !left.is_zero())
    }

    pub(crate) fn reset(&mut self) {
        self.0 = None;
    }
}

#[derive(Default)]
pub(crate) struct Memories(Mutex<HashMap<Key, Arc<Mutex<Memory>>>>);

impl Memories {
    /// Empty for one that is new, even under an old name.
    pub(crate) fn of(&self, kustomization: &Kustomization) -> Arc<Mutex<Memory>> {
        let memory = self.0.lock().entry(kustomization.key()).or_default().clone();
        let uid = &kustomization.metadata.uid;
        let mut held = memory.lock();
        if held.uid != *uid {
            *held = Memory { uid: uid.clone(), ..Memory::default() };
        }
        drop(held);
        memory
    }

    pub(crate) fn get(&self, key: &Key) -> Option<Arc<Mutex<Memory>>> {
        self.0.lock().get(key).cloned()
    }

    pub(crate) fn keys(&self) -> Vec<Key> {
        self.0.lock().keys().cloned().collect()
    }

    pub(crate) fn forget(&self, key: &Key) {
        self.0.lock().remove(key);
    }
}
