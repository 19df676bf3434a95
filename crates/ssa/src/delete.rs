//! Deleting objects, and only those that are ours.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    sync::Arc,
};

use kube::api::ObjectMeta;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Error, Failure, Manager, ObjectId, Step,
    apply::redact,
    change::write_joined,
    discovery::Served,
    fault::{Fault, FaultKind},
    object::{Marks, into_dynamic, pairs, text},
    order::by_rank,
    pace::{ATTEMPTS, concurrently},
    transport::Url,
};

/// What happens to the dependants of a deleted object, such as the Pods of a Job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Propagation {
    /// They are deleted after it.
    #[default]
    Background,
    /// It stays, terminating, until they are gone.
    Foreground,
    /// They are kept.
    Orphan,
}

type Veto = dyn Fn(&ObjectId, &ObjectMeta) -> Option<String> + Send + Sync;

/// Options for [`Manager::delete`].
#[derive(Clone, Default)]
#[must_use]
pub struct DeleteOptions {
    excluded: Marks,
    vetoes: Vec<Arc<Veto>>,
    propagation: Propagation,
    dry_run: bool,
}

impl DeleteOptions {
    /// Spares a live object that has this label or annotation. The value compares without case.
    pub fn exclude_marked(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.excluded.add(key, value);
        self
    }

    /// Spares an object for which `veto` gives a reason. It is asked last, about the very version
    /// that would be deleted, and again if that changes in between.
    pub fn veto(
        mut self,
        veto: impl Fn(&ObjectId, &ObjectMeta) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.vetoes.push(Arc::new(veto));
        self
    }

    /// What happens to dependants.
    pub fn propagation(mut self, propagation: Propagation) -> Self {
        self.propagation = propagation;
        self
    }

    /// Only reads, and reports as [`Outcome::Deleted`] what would be deleted.
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.dry_run = dry_run;
        self
    }
}

impl fmt::Debug for DeleteOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeleteOptions")
            .field("excluded", &self.excluded)
            .field("propagation", &self.propagation)
            .field("dry_run", &self.dry_run)
            .finish_non_exhaustive()
    }
}

/// How the deletion of one object went.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The server has accepted the deletion, now or earlier. See [`Deletion::terminating`].
    Deleted,
    /// The object did not exist, or its kind no longer does.
    AlreadyGone,
    /// The object was left in place.
    Skipped(Spared),
    /// The object may still be there, and belongs back in the inventory.
    Failed(Failure),
}

/// Why an object was not deleted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Spared {
    /// It lacks one of the manager's owner labels, or has another value in it.
    #[error("it has another owner")]
    NotOwned,
    /// It has a switch from [`DeleteOptions::exclude_marked`].
    #[error("it is excluded from deletion")]
    Excluded,
    /// A [`DeleteOptions::veto`] gave this reason.
    #[error("{0}")]
    Vetoed(String),
    /// The id has a namespace though its kind is cluster-scoped, or the reverse. Such an id looks
    /// stale beside the right one, so acting on it could delete an object that is wanted.
    #[error("its id does not fit the scope of its kind")]
    WrongScope,
}

/// One entry of a [`Deletions`]. It prints as `Deployment/shop/web deleted`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Deletion {
    /// The object.
    pub id: ObjectId,
    /// How it went.
    pub outcome: Outcome,
    /// The UID of the object that was deleted.
    pub uid: Option<String>,
    /// Whether it was deleted but may linger, for its finalizers or its grace period.
    pub terminating: bool,
}

impl fmt::Display for Deletion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.outcome {
            Outcome::Deleted | Outcome::AlreadyGone => write!(f, "{} deleted", self.id),
            Outcome::Skipped(reason) => write!(f, "{} skipped: {reason}", self.id),
            Outcome::Failed(failure) => write!(f, "{failure}"),
        }
    }
}

/// The result of [`Manager::delete`]: a [`Deletion`] per object, in the order of deletion.
///
/// It dereferences to a slice and prints one entry per line.
#[derive(Clone, Debug, Default)]
#[must_use = "deletions may have failed"]
pub struct Deletions(Vec<Deletion>);

impl Deletions {
    /// The objects that could not be deleted.
    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.iter().filter_map(|deletion| match &deletion.outcome {
            Outcome::Failed(failure) => Some(failure),
            _ => None,
        })
    }

    /// For callers that need no more than `?`.
    ///
    /// # Errors
    /// With all [failures](Self::failures), if there is one.
    pub fn check(&self) -> Result<(), Error> {
        Error::unless_empty(self.failures().cloned().collect())
    }
}

impl std::ops::Deref for Deletions {
    type Target = [Deletion];

    fn deref(&self) -> &[Deletion] {
        &self.0
    }
}

impl IntoIterator for Deletions {
    type Item = Deletion;
    type IntoIter = std::vec::IntoIter<Deletion>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a Deletions {
    type Item = &'a Deletion;
    type IntoIter = std::slice::Iter<'a, Deletion>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Display for Deletions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_joined(f, self, "\n")
    }
}

impl Manager {
    /// Deletes objects in the reverse of the apply order. One failure does not stop the others.
    ///
    /// Each object is read first, and is spared unless it has all the manager's owner labels. The
    /// delete carries the UID and resource version that were read, so it cannot hit an object that
    /// has since been replaced or given to another owner. It does not wait: pass the result to
    /// [`wait_for_termination`](Self::wait_for_termination) for that.
    pub fn delete<'a>(
        &'a self,
        ids: impl IntoIterator<Item = ObjectId>,
        options: &'a DeleteOptions,
    ) -> impl Future<Output = Deletions> + Send {
        self.delete_set(ids.into_iter().collect(), options)
    }

    async fn delete_set(&self, ids: BTreeSet<ObjectId>, options: &DeleteOptions) -> Deletions {
        let kinds: BTreeSet<_> = ids.iter().map(|id| id.group_kind().clone()).collect();
        let kinds = concurrently(self.concurrency, Vec::from_iter(kinds), |kind| async move {
            let served = self.served(&kind, None).await;
            (kind, served)
        });
        let kinds: &HashMap<_, _> = &kinds.await.into_iter().collect();

        let mut deletions = Vec::new();
        let ranks = by_rank(ids.into_iter().rev().collect(), |id| id);
        for rank in ranks {
            let batch = concurrently(self.concurrency, rank, |id| {
                let served = kinds.get(id.group_kind()).cloned();
                self.delete_one(id, served, options)
            });
            deletions.extend(batch.await);
        }
        Deletions(deletions)
    }

    async fn delete_one(
        &self,
        id: ObjectId,
        mut resolved: Option<Result<Arc<Served>, Fault>>,
        options: &DeleteOptions,
    ) -> Deletion {
        let mut attempt = 1;
        let outcome = loop {
            let served = match resolved.take() {
                Some(served) => served,
                None => self.served(id.group_kind(), None).await,
            };
            let fault = match served {
                Err(fault) if fault.kind == FaultKind::NotServed => break Outcome::AlreadyGone,
                Err(fault) => break Outcome::Failed(fault.at(&id, Step::Discover)),
                Ok(served) => match self.try_delete(&id, &served, options).await {
                    Ok(deletion) => return deletion,
                    Err(fault) => fault,
                },
            };
            match fault.kind {
                _ if fault.is_absent() => break Outcome::AlreadyGone,
                // The object may live on in another version than the one we had cached.
                FaultKind::NotServed if attempt < ATTEMPTS => {
                    self.discovery.forget(id.group_kind())
                }
                FaultKind::Conflict if attempt < ATTEMPTS => {}
                _ => break Outcome::Failed(fault.at(&id, Step::Delete)),
            }
            attempt += 1;
        };
        Deletion { id, outcome, uid: None, terminating: false }
    }

    async fn try_delete(
        &self,
        id: &ObjectId,
        served: &Served,
        options: &DeleteOptions,
    ) -> Result<Deletion, Fault> {
        let skipped = |reason| {
            let outcome = Outcome::Skipped(reason);
            Ok(Deletion { id: id.clone(), outcome, uid: None, terminating: false })
        };
        if served.namespaced != id.namespace().is_some() {
            return skipped(Spared::WrongScope);
        }
        let url = served.url(id)?;
        let live = self.transport.get_metadata(url.clone()).await?;
        if let Some(reason) = self.reason_to_spare(id, &live, options)? {
            return skipped(reason);
        }
        let terminating = !live["metadata"]["deletionTimestamp"].is_null()
            || !(options.dry_run || self.delete_discreetly(id, url, &live, options).await?);
        let uid = Some(text(&live["metadata"]["uid"]).to_owned());
        Ok(Deletion { id: id.clone(), outcome: Outcome::Deleted, uid, terminating })
    }

    /// Admission may quote the Secret whose deletion it refuses, and only its metadata was read.
    async fn delete_discreetly(
        &self,
        id: &ObjectId,
        url: Url,
        live: &Value,
        options: &DeleteOptions,
    ) -> Result<bool, Fault> {
        let mut result = delete_exactly(self, &url, live, options.propagation).await;
        if let Err(fault) = &mut result
            && id.is_secret()
        {
            match self.transport.get(url).await {
                Ok(secret) => redact(&mut fault.message, &[&secret]),
                Err(unread) => {
                    fault.message = format!("the cause cannot be masked: {}", unread.message);
                }
            }
        }
        result
    }

    fn reason_to_spare(
        &self,
        id: &ObjectId,
        live: &Value,
        options: &DeleteOptions,
    ) -> Result<Option<Spared>, Fault> {
        let has =
            |(key, value): (&String, &String)| pairs(live, "labels").any(|l| l == (key, value));
        if !self.owner_labels.iter().all(has) {
            return Ok(Some(Spared::NotOwned));
        }
        if options.excluded.are_on(live) {
            return Ok(Some(Spared::Excluded));
        }
        let metadata = into_dynamic(live.clone())?.metadata;
        Ok(options.vetoes.iter().find_map(|veto| veto(id, &metadata)).map(Spared::Vetoed))
    }
}

/// Deletes just this version of this object, and returns whether it is known to be gone.
pub(crate) async fn delete_exactly(
    manager: &Manager,
    url: &Url,
    live: &Value,
    propagation: Propagation,
) -> Result<bool, Fault> {
    let meta = &live["metadata"];
    let options = json!({
        "propagationPolicy": propagation,
        "preconditions": { "uid": meta["uid"], "resourceVersion": meta["resourceVersion"] },
    });
    match manager.transport.delete(url.clone(), &options).await {
        // The answer is a `Status` or the object, which has this mark if it lingers.
        Ok(answer) => Ok(answer["metadata"]["deletionTimestamp"].is_null()),
        Err(fault) if fault.is_absent() => Ok(true),
        Err(fault) => Err(fault),
    }
}
