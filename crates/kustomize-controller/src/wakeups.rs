//! Wakes a Kustomization when something that it read has changed.
//!
//! A pass subscribes to what it reads, and the next pass starts afresh. So there is no index to
//! keep in step with the specs, and nobody is woken for what they are not waiting on.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;
use weir_api::kustomize::Kustomization;
use weir_runtime::{Key, Queue, Store};

use crate::graph::{Graph, SourceKey};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    Kustomization(Key),
    Source(SourceKey),
    Secret(Key),
    ConfigMap(Key),
}

#[derive(Clone)]
pub(crate) struct Wakeups {
    queue: Queue,
    table: Arc<Mutex<Table>>,
}

#[derive(Default)]
struct Table {
    subscribers: HashMap<Topic, HashSet<Key>>,
    topics: HashMap<Key, HashSet<Topic>>,
    /// Subscribers whose Secret or ConfigMap has changed since their pass began.
    reconfigured: HashSet<Key>,
}

impl Wakeups {
    pub(crate) fn new(queue: Queue) -> Self {
        Self { queue, table: Arc::default() }
    }

    /// Subscribe before reading, or a change in between is lost.
    pub(crate) fn subscribe(&self, subscriber: &Key, topic: Topic) {
        let mut table = self.table.lock();
        table.subscribers.entry(topic.clone()).or_default().insert(subscriber.clone());
        table.topics.entry(subscriber.clone()).or_default().insert(topic);
    }

    /// Subscribes to a Kustomization that was read earlier, as `seen`.
    pub(crate) fn follow(
        &self,
        graph: &impl Graph,
        subscriber: &Key,
        key: Key,
        seen: Option<&Kustomization>,
    ) {
        self.subscribe(subscriber, Topic::Kustomization(key.clone()));
        if graph.get(&key).as_deref().map(outward_state) != seen.map(outward_state) {
            self.wake(subscriber);
        }
    }

    pub(crate) fn unsubscribe(&self, subscriber: &Key) {
        let mut table = self.table.lock();
        table.reconfigured.remove(subscriber);
        for topic in table.topics.remove(subscriber).unwrap_or_default() {
            let subscribers = table.subscribers.entry(topic.clone()).or_default();
            subscribers.remove(subscriber);
            if subscribers.is_empty() {
                table.subscribers.remove(&topic);
            }
        }
    }

    pub(crate) fn changed(&self, topic: &Topic) {
        let mut table = self.table.lock();
        let subscribers = table.subscribers.get(topic).cloned().unwrap_or_default();
        if matches!(topic, Topic::Secret(_) | Topic::ConfigMap(_)) {
            table.reconfigured.extend(subscribers.iter().cloned());
        }
        subscribers.iter().for_each(|subscriber| self.queue.wake(subscriber));
    }

    pub(crate) fn is_reconfigured(&self, subscriber: &Key) -> bool {
        self.table.lock().reconfigured.contains(subscriber)
    }

    pub(crate) fn wake(&self, key: &Key) {
        self.queue.wake(key);
    }
}

/// A look at other Kustomizations that remembers what it saw. A pass that turns out to be blocked
/// subscribes to just those; one that is not is never woken by them.
pub(crate) struct View<'a> {
    store: &'a Store<Kustomization>,
    seen: Mutex<HashMap<Key, Option<Arc<Kustomization>>>>,
}

impl<'a> View<'a> {
    pub(crate) fn new(store: &'a Store<Kustomization>) -> Self {
        Self { store, seen: Mutex::default() }
    }

    pub(crate) fn wake_on_change(self, wakeups: &Wakeups, subscriber: &Key) {
        for (key, seen) in self.seen.into_inner() {
            wakeups.follow(self.store, subscriber, key, seen.as_deref());
        }
    }
}

impl Graph for View<'_> {
    fn get(&self, key: &Key) -> Option<Arc<Kustomization>> {
        self.seen.lock().entry(key.clone()).or_insert_with(|| self.store.get(key)).clone()
    }
}

/// What others may be waiting for. History and messages are left out, or two Kustomizations that
/// follow each other would wake each other for ever.
pub(crate) fn outward_state(kustomization: &Kustomization) -> impl PartialEq {
    let meta = &kustomization.metadata;
    let status = kustomization.status.as_ref().map(|status| {
        let conditions = status.common.conditions.iter();
        let conditions: Vec<_> = conditions
            .map(|it| (&it.type_, it.status, &it.reason, it.observed_generation))
            .collect();
        let revisions = (&status.last_attempted_revision, &status.last_applied_revision);
        (status.common.observed_generation, conditions, revisions, &status.inventory)
    });
    (&meta.uid, meta.generation, &meta.deletion_timestamp, &meta.labels, &meta.annotations, status)
}
