//! Checks all objects of a stage, with as few requests as their number allows.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use serde_json::Value;
use tokio::time::Instant;

use super::{
    ApplyOptions,
    check::{Check, Checked, Live, Plan},
    desired::Desired,
};
use crate::{
    Failure, GroupKind, Manager, ObjectId, Step,
    discovery::Served,
    fault::{Fault, FaultKind},
    object::text,
    pace::{Backoff, concurrently},
    packed::Packed,
};

/// From this many objects of one kind and namespace, one list replaces their GETs.
const LIST_THRESHOLD: usize = 8;
/// A list may hold this many times the objects that are wanted. The rest is not worth fetching.
const LIST_SLACK: usize = 4;
/// How long the server may go on using the old schema of a CRD that has changed.
const SCHEMA_LAG: Duration = Duration::from_secs(5);

/// What the steps of one apply or diff share.
pub(super) struct Run<'a> {
    pub manager: &'a Manager,
    pub options: &'a ApplyOptions,
    /// Whether this is a diff, which may not write even to repair an object.
    pub read_only: bool,
    /// The kinds and versions whose CRD this run has written, and when it was established.
    pub fresh: HashMap<(GroupKind, String), Instant>,
}

/// An object that did not pass, for a diff to look at.
pub(super) struct Rejected {
    pub desired: Desired,
    pub live: Option<Value>,
    pub failure: Failure,
}

/// What lists have shown. `None` for an object that its list lacks.
type Listed = HashMap<ObjectId, Option<Packed>>;
type Kinds = HashMap<(GroupKind, String), Result<Arc<Served>, Fault>>;

impl Run<'_> {
    /// Decides what to do with each object. The results keep the order of `stage`.
    pub(super) async fn check_all(
        &self,
        mut stage: Vec<Desired<Packed>>,
    ) -> Vec<Result<Checked, Rejected>> {
        let mut kinds = self.resolve_kinds(&stage).await;
        // These would be refused without a request, so nothing would ever show that their kind
        // has become cluster-scoped since it was cached.
        let is_homeless = |desired: &&Desired<Packed>| {
            let served = kinds.get(&versioned_kind(desired)).and_then(|it| it.as_ref().ok());
            desired.id.namespace().is_none() && served.is_some_and(|served| served.namespaced)
        };
        let homeless: Vec<_> = stage.iter().filter(is_homeless).collect();
        if !homeless.is_empty() {
            homeless.iter().for_each(|it| self.manager.discovery.forget(it.id.group_kind()));
            kinds = self.resolve_kinds(&stage).await;
        }
        for desired in &mut stage {
            if let Some(Ok(served)) = kinds.get(&versioned_kind(desired)) {
                desired.set_scope(served.namespaced);
            }
        }
        let mut listed = self.list_crowded(&stage, &kinds).await;
        let stage =
            stage.into_iter().map(|desired| (listed.remove(&desired.id), desired)).collect();
        let kinds = &kinds;
        let check = |(listed, desired): (Option<Option<Packed>>, Desired<Packed>)| {
            let live =
                |copy: Option<Packed>| copy.map_or(Live::Unread, |it| Live::Present(it.unpack()));
            self.check(desired.unpack(), listed.map(live), kinds)
        };
        concurrently(self.manager.concurrency, stage, check).await
    }

    async fn check(
        &self,
        desired: Desired,
        listed: Option<Live>,
        kinds: &Kinds,
    ) -> Result<Checked, Rejected> {
        let kind = versioned_kind(&desired);
        let served = match kinds.get(&kind) {
            Some(served) => served.clone(),
            None => self.manager.served(&kind.0, Some(&kind.1)).await,
        };
        let urls = served.and_then(|served| {
            Ok((served.collection(desired.id.namespace())?, served.url(&desired.id)?))
        });
        match urls {
            Ok((collection, url)) => {
                let patient_until = self.fresh.get(&kind).map(|written| *written + SCHEMA_LAG);
                Check::new(self, desired, collection, url, patient_until).run(listed).await
            }
            Err(_) if self.options.excluded.are_on(&desired.body) => {
                Ok(Checked { desired: desired.pack(), live: None, merged: None, plan: Plan::Skip })
            }
            Err(fault) => {
                let step =
                    if fault.kind == FaultKind::Invalid { Step::Validate } else { Step::Discover };
                Err(Rejected { failure: fault.at(&desired.id, step), desired, live: None })
            }
        }
    }

    async fn resolve_kinds(&self, stage: &[Desired<Packed>]) -> Kinds {
        let kinds = Vec::from_iter(stage.iter().map(versioned_kind).collect::<BTreeSet<_>>());
        let resolved = concurrently(self.manager.concurrency, kinds, |kind| async move {
            let mut backoff = Backoff::default();
            loop {
                let served = self.manager.served(&kind.0, Some(&kind.1)).await;
                // Discovery lags behind a CRD's `Established`, and cannot be watched.
                let is_due = |written: &Instant| written.elapsed() < self.options.wait_timeout;
                if served.is_ok() || !self.fresh.get(&kind).is_some_and(is_due) {
                    return (kind, served);
                }
                backoff.pause().await;
            }
        });
        resolved.await.into_iter().collect()
    }

    /// Lists our own objects wherever many are wanted. It is only a short cut: an object that a
    /// list lacks may still exist, and its dry run tells.
    async fn list_crowded(&self, stage: &[Desired<Packed>], kinds: &Kinds) -> Listed {
        let mut groups = BTreeMap::<_, Vec<&ObjectId>>::new();
        for desired in stage {
            let group = (versioned_kind(desired), desired.id.namespace());
            groups.entry(group).or_default().push(&desired.id);
        }
        let crowded = groups.into_iter().filter(|(_, ids)| ids.len() >= LIST_THRESHOLD);
        let crowded = crowded.filter_map(|((kind, namespace), ids)| {
            Some((kinds.get(&kind)?.as_deref().ok()?, namespace, ids))
        });
        let lists = concurrently(self.manager.concurrency, crowded.collect(), |group| {
            let (served, namespace, ids) = group;
            self.list(served, namespace, ids)
        });
        lists.await.into_iter().flatten().flatten().collect()
    }

    async fn list(
        &self,
        served: &Served,
        namespace: Option<&str>,
        ids: Vec<&ObjectId>,
    ) -> Result<Listed, Fault> {
        let ours: Vec<_> =
            self.manager.owner_labels.iter().map(|(k, v)| format!("{k}={v}")).collect();
        let url = served.collection(namespace)?.with("labelSelector", &ours.join(","));
        let url = url.with("limit", &(ids.len() * LIST_SLACK).to_string());
        let page = self.manager.transport.list(url).await?;
        let pack =
            |object: Value| (text(&object["metadata"]["name"]).to_owned(), Packed::new(&object));
        let objects = served.unlist(&page).map(|object| object.map(pack));
        let mut by_name = objects.collect::<Result<HashMap<_, _>, _>>()?;
        Ok(ids.into_iter().map(|id| (id.clone(), by_name.remove(id.name()))).collect())
    }
}

fn versioned_kind<Body>(desired: &Desired<Body>) -> (GroupKind, String) {
    (desired.id.group_kind().clone(), desired.version.clone())
}
