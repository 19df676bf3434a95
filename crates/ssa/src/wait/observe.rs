//! Follows the objects of one kind in one namespace, by the best means that the identity has.

use std::{collections::BTreeSet, time::Duration};

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use kube::{api::DynamicObject, core::WatchEvent};
use serde_json::Value;

use crate::{
    GroupKind, Manager,
    discovery::Served,
    fault::{Fault, FaultKind},
    object::{into_dynamic, text},
    pace::{Backoff, concurrently},
    packed::Packed,
    transport::{Events, Url},
};

const PAGE_SIZE: &str = "500";
/// How long one watch may last. A connection that has died in silence is noticed no later.
const WATCH_LIFE: Duration = Duration::from_secs(15 * 60);

/// What to follow.
#[derive(Clone)]
pub(super) struct Feed {
    pub kind: GroupKind,
    pub version: Option<String>,
    pub namespace: Option<String>,
    pub interest: Interest,
    /// A resource version to watch from, in place of the first list.
    pub since: Option<String>,
}

impl Feed {
    /// The label selector, which is empty if there is none.
    pub(super) fn labels(&self) -> &str {
        match &self.interest {
            Interest::Named(_) => "",
            Interest::Matching(labels, _) => labels,
        }
    }
}

#[derive(Clone)]
pub(super) enum Interest {
    Named(BTreeSet<String>),
    /// Whatever passes a label selector and a test. An object that stops passing is missing.
    Matching(String, fn(&DynamicObject) -> bool),
}

pub(super) enum Sighting {
    Present(Packed),
    /// It was deleted, and this was its last state.
    Deleted(Packed),
    Missing,
    Unreadable(Fault),
}

/// Sightings by name. The first batch of a feed that is not `since` anything covers all its names.
pub(super) type Batch = Vec<(String, Sighting)>;

/// Falls from one to the next when it is denied.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Watch,
    List,
    Get,
}

struct Observer {
    manager: Manager,
    feed: Feed,
    /// The objects to report as missing if a list lacks them.
    names: BTreeSet<String>,
    access: Access,
    backoff: Backoff,
    /// Whether the next request repeats an earlier one, and so must wait its turn.
    repeats: bool,
}

/// The stream does nothing unless it is polled. It ends only if nothing is left to try.
pub(super) fn observe(manager: &Manager, feed: Feed) -> BoxStream<'static, Batch> {
    let names = match &feed.interest {
        Interest::Named(names) => names.clone(),
        Interest::Matching(..) => BTreeSet::new(),
    };
    let (manager, backoff) = (manager.clone(), Backoff::default());
    let observer =
        Observer { manager, feed, names, access: Access::Watch, backoff, repeats: false };
    stream::unfold((observer, None), |(mut observer, mut events)| async move {
        let batch = observer.next(&mut events).await?;
        Some((batch, (observer, events)))
    })
    .boxed()
}

impl Observer {
    async fn next(&mut self, events: &mut Option<Events>) -> Option<Batch> {
        loop {
            if let Some(watch) = events {
                if let Some(batch) = self.follow(watch).await {
                    return Some(batch);
                }
                // Expired, broken or just over: a new list makes up for whatever was missed.
                *events = None;
            }
            if self.access == Access::Get && matches!(self.feed.interest, Interest::Matching(..)) {
                return None;
            }
            if std::mem::replace(&mut self.repeats, true) {
                self.backoff.pause().await;
            }
            let served =
                match self.manager.served(&self.feed.kind, self.feed.version.as_deref()).await {
                    Ok(served) => served,
                    Err(fault) => return Some(self.unreadable(&fault)),
                };
            let result = match (self.access, self.feed.since.take()) {
                (Access::Watch, Some(since)) => self.watch(&served, &since).await.map(|watch| {
                    *events = watch;
                    None
                }),
                (Access::Watch | Access::List, _) => self.list(&served).await,
                (Access::Get, _) => self.get_each(&served).await.map(Some),
            };
            match result {
                Ok(Some(batch)) => return Some(batch),
                Ok(None) => {}
                // Only discovery can say that a kind is gone; it may have a new version.
                Err(fault) if fault.kind == FaultKind::NotServed => {
                    self.manager.discovery.forget(&self.feed.kind);
                }
                Err(fault) if fault.kind == FaultKind::Expired => {}
                Err(fault) => return Some(self.unreadable(&fault)),
            }
        }
    }

    /// `None` if there is no watch to be had this time. Lists carry on meanwhile.
    async fn watch(&mut self, served: &Served, since: &str) -> Result<Option<Events>, Fault> {
        let url = self.url(served)?.with("resourceVersion", since);
        let url = url.with("timeoutSeconds", &WATCH_LIFE.as_secs().to_string());
        match self.manager.transport.watch(url).await {
            Ok(events) => Ok(Some(events.take_until(tokio::time::sleep(WATCH_LIFE)).boxed())),
            Err(fault) => {
                tracing::debug!(kind = %self.feed.kind, fault.message, "cannot watch");
                if fault.is_denied() {
                    self.access = Access::List;
                }
                Ok(None)
            }
        }
    }

    /// The next change of interest, or `None` at the end of the watch.
    async fn follow(&mut self, watch: &mut Events) -> Option<Batch> {
        loop {
            let (object, is_deleted) = match watch.next().await? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, false),
                WatchEvent::Deleted(object) => (object, true),
                WatchEvent::Bookmark(_) => continue,
                WatchEvent::Error(_) => return None,
            };
            self.backoff = Backoff::default();
            let name = text(&object["metadata"]["name"]).to_owned();
            let sighting = match self.admit(&name, object) {
                Some(last) if is_deleted => Sighting::Deleted(last),
                Some(object) => Sighting::Present(object),
                None if self.names.contains(&name) => Sighting::Missing,
                None => continue,
            };
            return Some(vec![(name, sighting)]);
        }
    }

    /// A list without a resource version is a consistent read: it is never older than a write
    /// that came before it. `None` if lists are denied.
    async fn list(&mut self, served: &Served) -> Result<Option<Batch>, Fault> {
        let url = self.url(served)?.with("limit", PAGE_SIZE);
        let (mut batch, mut missing, mut token) = (Batch::new(), self.names.clone(), String::new());
        let since = loop {
            let page = match self.manager.transport.list(url.clone().with("continue", &token)).await
            {
                Err(fault) if fault.is_denied() => {
                    (self.access, self.repeats) = (Access::Get, false);
                    return Ok(None);
                }
                page => page?,
            };
            for object in served.unlist(&page) {
                let object = object?;
                let name = text(&object["metadata"]["name"]).to_owned();
                if let Some(object) = self.admit(&name, object) {
                    missing.remove(&name);
                    batch.push((name, Sighting::Present(object)));
                }
            }
            text(&page.metadata["continue"]).clone_into(&mut token);
            if token.is_empty() {
                break text(&page.metadata["resourceVersion"]).to_owned();
            }
        };
        batch.extend(missing.into_iter().map(|name| (name, Sighting::Missing)));
        if self.access == Access::Watch {
            (self.feed.since, self.repeats) = (Some(since), false);
        }
        Ok(Some(batch))
    }

    async fn get_each(&self, served: &Served) -> Result<Batch, Fault> {
        let collection = &served.collection(self.feed.namespace.as_deref())?;
        let transport = &self.manager.transport;
        let names = self.names.iter().cloned().collect();
        let answers = concurrently(self.manager.concurrency, names, |name: String| async move {
            let object = async { transport.get(collection.clone().join(&name)?).await };
            let sighting = match object.await {
                Ok(object) => Sighting::Present(Packed::new(&object)),
                Err(fault) if fault.is_absent() => Sighting::Missing,
                Err(fault) if fault.kind == FaultKind::NotServed => return Err(fault),
                Err(fault) => Sighting::Unreadable(fault),
            };
            Ok((name, sighting))
        });
        answers.await.into_iter().collect()
    }

    /// The object, if it is of interest.
    fn admit(&mut self, name: &str, object: Value) -> Option<Packed> {
        let packed = match &self.feed.interest {
            Interest::Named(names) => names.contains(name).then(|| Packed::new(&object))?,
            Interest::Matching(_, test) => {
                let packed = Packed::new(&object);
                into_dynamic(object).is_ok_and(|object| test(&object)).then_some(packed)?
            }
        };
        self.names.insert(name.to_owned());
        Some(packed)
    }

    fn url(&self, served: &Served) -> Result<Url, Fault> {
        let url = served.collection(self.feed.namespace.as_deref())?;
        Ok(match (&self.feed.interest, self.names.first()) {
            // A field selector can name one object, which also suits RBAC with `resourceNames`.
            (Interest::Named(names), Some(name)) if names.len() == 1 => {
                let name = name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
                url.with("fieldSelector", &format!("metadata.name={name}"))
            }
            (Interest::Named(_), _) => url,
            (Interest::Matching(labels, _), _) => url.with("labelSelector", labels),
        })
    }

    fn unreadable(&self, fault: &Fault) -> Batch {
        self.names.iter().map(|name| (name.clone(), Sighting::Unreadable(fault.clone()))).collect()
    }
}
