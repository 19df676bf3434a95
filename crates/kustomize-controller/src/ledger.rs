//! What was last applied for a Kustomization, and how it looked then.
//!
//! An object is skipped only on positive evidence: the same manifest as last time, and a working
//! watch that shows nobody has touched it since. Losing a ledger costs requests and nothing else.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use ssa::{GroupKind, ObjectId};

use crate::{
    build::Desired,
    cluster::Cluster,
    live::{KindWatch, Observed, Sighting, Stamp, Version},
};

/// Everything besides its manifest that decides what applying an object does.
#[derive(Clone)]
pub(crate) struct Terms {
    pub(crate) cluster: Arc<Cluster>,
    /// Of the spec, which has the account, the ignore rules and the health expressions.
    pub(crate) generation: i64,
    pub(crate) authority: Authority,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Authority {
    /// The identity that the cluster's watches run as.
    Own,
    /// An account, whose rights are the same for as long as the stamp is.
    Account(Stamp),
    /// An account whose rights cannot be watched.
    Unknown,
}

pub(crate) struct Ledger {
    terms: Terms,
    /// When every object was last checked.
    opened: Instant,
    entries: HashMap<ObjectId, Entry>,
    watches: HashMap<GroupKind, Arc<KindWatch>>,
}

struct Entry {
    digest: u64,
    applied: Sighting,
    healthy: Option<Version>,
    /// Cleared on any doubt. The entry then only tells what drift is.
    trusted: bool,
}

impl Ledger {
    pub(crate) fn new(terms: Terms) -> Self {
        Self { terms, opened: Instant::now(), entries: HashMap::new(), watches: HashMap::new() }
    }

    pub(crate) fn age(&self) -> Duration {
        self.opened.elapsed()
    }

    /// Goes on under `terms`. If they differ from before, or on `doubt`, nothing may be skipped.
    pub(crate) fn renew(&mut self, terms: Terms, doubt: bool) {
        if !Arc::ptr_eq(&terms.cluster, &self.terms.cluster) {
            *self = Self::new(terms);
        } else if doubt
            || terms.authority == Authority::Unknown
            || (terms.generation, terms.authority) != (self.terms.generation, self.terms.authority)
        {
            self.entries.values_mut().for_each(|entry| entry.trusted = false);
            (self.terms, self.opened) = (terms, Instant::now());
        }
    }

    /// The object's id in the cluster, if it needs no request.
    pub(crate) fn skippable(&self, desired: &Desired) -> Option<&ObjectId> {
        let (id, entry) = self.entries.get_key_value(&desired.id).or_else(|| {
            // Only a cluster-scoped object has an entry without a namespace.
            self.entries.get_key_value(&ObjectId::new(
                desired.id.group(),
                desired.id.kind(),
                "",
                desired.id.name(),
            ))
        })?;
        let untouched = self.sighting(id).is_some_and(|now| now.is_untouched_since(entry.applied));
        (entry.trusted && entry.digest == desired.digest && untouched).then_some(id)
    }

    /// Whether this very manifest was applied before, so that any change to the object is drift.
    pub(crate) fn has_applied(&self, id: &ObjectId, desired: &Desired) -> bool {
        self.entries.get(id).is_some_and(|entry| entry.digest == desired.digest)
    }

    /// Whether the watch shows that the object has been changed or deleted.
    pub(crate) fn has_drifted(&self, id: &ObjectId) -> bool {
        let observed = self.watches.get(id.group_kind()).map(|watch| watch.observe(id));
        self.entries.get(id).is_some_and(|entry| match observed {
            Some(Observed::Present(now)) => !now.is_untouched_since(entry.applied),
            Some(Observed::Absent) => true,
            Some(Observed::Unknown) | None => false,
        })
    }

    pub(crate) fn any_has_drifted(&self) -> bool {
        self.entries.keys().any(|id| self.has_drifted(id))
    }

    /// Whether the object passed its health check at the version that it still has.
    pub(crate) fn is_healthy(&self, id: &ObjectId) -> bool {
        let healthy = self.entries.get(id).and_then(|entry| entry.healthy);
        healthy.is_some() && healthy == self.sighting(id).map(|now| now.version)
    }

    pub(crate) fn follow(&mut self, kind: GroupKind, watch: Arc<KindWatch>) {
        self.watches.insert(kind, watch);
    }

    pub(crate) fn applied(&mut self, id: ObjectId, desired: &Desired, applied: Sighting) {
        self.entries
            .insert(id, Entry { digest: desired.digest, applied, healthy: None, trusted: true });
    }

    pub(crate) fn distrust(&mut self, id: &ObjectId) {
        if let Some(entry) = self.entries.get_mut(id) {
            (entry.trusted, entry.healthy) = (false, None);
        }
    }

    pub(crate) fn forget(&mut self, id: &ObjectId) {
        self.entries.remove(id);
    }

    pub(crate) fn healthy(&mut self, id: &ObjectId, version: Version) {
        if let Some(entry) = self.entries.get_mut(id) {
            entry.healthy = Some(version);
        }
    }

    /// Keeps only what `keep` picks, and the watches that this needs.
    pub(crate) fn retain(&mut self, keep: impl Fn(&ObjectId) -> bool) {
        self.entries.retain(|id, _| keep(id));
        let Self { entries, watches, .. } = self;
        watches.retain(|kind, _| entries.keys().any(|id| id.group_kind() == kind));
    }

    fn sighting(&self, id: &ObjectId) -> Option<Sighting> {
        match self.watches.get(id.group_kind())?.observe(id) {
            Observed::Present(sighting) => Some(sighting),
            Observed::Absent | Observed::Unknown => None,
        }
    }
}
