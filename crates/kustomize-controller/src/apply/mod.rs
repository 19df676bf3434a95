//! Applies what has changed or has been touched, with the inventory written first.

mod report;
mod shortage;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use futures::{StreamExt, stream::FuturesUnordered};
use ssa::{Action, Change, ChangeSet, ObjectId, Step, WaitOptions};
use weir_api::reason;
use weir_runtime::Failure;

use crate::{
    build::Desired,
    inventory::Inventory,
    ledger::{Authority, Ledger, Terms},
    live::Sighting,
    prune::is_crd,
    reconcile::{Rollout, Run},
    retry::Persistence,
};

/// Terminating objects that are watched at a time. The first to go brings a new look at all.
const MAX_OUTLASTED: usize = 16;

pub(crate) struct Applied {
    /// Everything in the build.
    pub(crate) desired: Inventory,
    /// For the objects that were sent to the API server.
    pub(crate) changes: ChangeSet,
    /// The others.
    pub(crate) untouched: Vec<ObjectId>,
}

/// The manifests that are sent, by their ids in the cluster.
type Sent<'a> = HashMap<ObjectId, &'a Desired>;

impl Run<'_> {
    pub(crate) async fn apply(&mut self, rollout: &Rollout) -> Result<Applied, Failure> {
        let applied = self.apply_changes(rollout).await?;
        // A CRD that `force` has made anew took its objects along, the untouched ones too.
        let was_replaced = |change: &Change| {
            is_crd(&change.id)
                && change.action == Action::Created
                && change.previous_labels.is_some()
        };
        if applied.untouched.is_empty() || !applied.changes.iter().any(was_replaced) {
            return Ok(applied);
        }
        self.memory.lock().doubted = true;
        self.apply_changes(rollout).await
    }

    async fn apply_changes(&mut self, rollout: &Rollout) -> Result<Applied, Failure> {
        let manager = &rollout.access.manager;
        let (untouched, changed) = self.sort_out(rollout).await;
        let manifests: Vec<_> = changed.iter().map(|object| &object.manifest).collect();
        let ids = manager.identify(&manifests).await;
        let ids = ids.map_err(|error| {
            self.refusal(rollout, &changed.iter().map(|it| (it.id.clone(), *it)).collect(), &error)
        })?;
        let sent: Sent<'_> = ids.into_iter().zip(changed).collect();

        let versions = sent.iter().chain(untouched.iter().map(|(id, object)| (id, object)));
        let desired: Inventory =
            versions.map(|(id, object)| (id.clone(), object.version.clone())).collect();
        let before = self.inventory();
        let mut inventory = before.union(&desired);
        inventory.check_size().map_err(|message| {
            self.failure(reason::RECONCILIATION_FAILED, Persistence::Lasting, message)
        })?;
        self.pass.status_mut().inventory = Some(inventory.to_api());

        let mut result = Ok(ChangeSet::default());
        if !manifests.is_empty() {
            self.begin_work(rollout).await?;
            self.park_touches();
            result = manager.apply(manifests, &rollout.rules.apply).await;
        }
        let changes = result.as_ref().unwrap_or_else(|error| error.changes());
        self.report(rollout, &sent, changes);
        let terminating = self.remember(rollout, &desired, &sent, changes).await;
        self.judge_parked_touches();
        self.outlast_deletions(rollout, terminating);

        let error = match result {
            Ok(changes) => {
                self.memory.lock().shortage.reset();
                return Ok(Applied {
                    desired,
                    changes,
                    untouched: untouched.into_iter().map(|(id, _)| id).collect(),
                });
            }
            Err(error) => error,
        };
        // What certainly was not written leaves the inventory, where it would count as a claim.
        let wrote_no_more = |failure: &ssa::Failure| {
            matches!(failure.step, Step::Validate | Step::Discover | Step::Read | Step::DryRun)
        };
        if error.failures().iter().all(wrote_no_more) {
            let written = error.changes().iter().map(|it| (it.id.clone(), it.version.clone()));
            let written = Inventory::from_iter(written);
            inventory.retain(|id| before.contains(id) || written.contains(id));
            self.pass.status_mut().inventory = Some(inventory.to_api());
        }
        Err(self
            .await_shortage(rollout, &error)
            .unwrap_or_else(|| self.refusal(rollout, &sent, &error)))
    }

    /// Splits the build into the objects that need no request, with their ids, and the others.
    async fn sort_out<'b>(
        &self,
        rollout: &'b Rollout,
    ) -> (Vec<(ObjectId, &'b Desired)>, Vec<&'b Desired>) {
        let (objects, cluster) = (&rollout.build.objects, &rollout.access.cluster);
        let authority = if rollout.access.account.is_some() {
            let namespaces: BTreeSet<_> =
                objects.iter().filter_map(|object| object.id.namespace()).collect();
            cluster.rights().stamp(namespaces).await.map_or(Authority::Unknown, Authority::Account)
        } else {
            Authority::Own
        };
        let terms =
            Terms { cluster: cluster.clone(), generation: self.pass.generation(), authority };

        let mut memory = self.memory.lock();
        let doubted = std::mem::take(&mut memory.doubted);
        let ledger = memory.ledger.get_or_insert_with(|| Ledger::new(terms.clone()));
        ledger.renew(terms, doubted);
        let (mut untouched, mut changed) = (Vec::new(), Vec::new());
        for object in objects {
            match ledger.skippable(object) {
                Some(id) => untouched.push((id.clone(), object)),
                None => changed.push(object),
            }
        }
        (untouched, changed)
    }

    /// Enters what was applied in the ledger, and has its kinds watched. Returns the objects that
    /// are on their way out.
    async fn remember<'c>(
        &self,
        rollout: &Rollout,
        desired: &Inventory,
        sent: &Sent<'_>,
        changes: &'c ChangeSet,
    ) -> Vec<&'c ObjectId> {
        let (mut staying, mut terminating) = (HashMap::new(), Vec::new());
        for change in changes.iter().filter(|change| change.action != Action::Skipped) {
            let Some(live) = change.object() else { continue };
            if live.metadata.deletion_timestamp.is_some() {
                terminating.push(&change.id);
            } else {
                staying.insert(&change.id, Sighting::of(&live.metadata));
            }
        }
        let mut watches = Vec::new();
        for kind in staying.keys().map(|id| id.group_kind()).collect::<BTreeSet<_>>() {
            // Without a watch the kind is simply never skipped.
            if let Ok(Some((resource, _))) = rollout.access.manager.resolve(kind).await {
                watches.push((kind.clone(), rollout.access.cluster.live.watch(&resource)));
            }
        }
        if let Some(ledger) = &mut self.memory.lock().ledger {
            watches.into_iter().for_each(|(kind, watch)| ledger.follow(kind, watch));
            // A write that failed may yet have landed, and the watch may be late to show it.
            sent.keys().for_each(|id| ledger.distrust(id));
            for Change { id, .. } in changes {
                match sent.get(id).zip(staying.get(id)) {
                    Some((object, live)) => ledger.applied(id.clone(), object, *live),
                    // One that is to be left alone, or is going, changes without that being drift.
                    None => ledger.forget(id),
                }
            }
            ledger.retain(|id| desired.contains(id));
        }
        terminating
    }

    /// An apply cannot call a deletion off, so the object is made anew once it has gone.
    fn outlast_deletions(&self, rollout: &Rollout, terminating: Vec<&ObjectId>) {
        let (manager, options) =
            (&rollout.access.manager, WaitOptions::default().timeout(crate::A_DAY));
        let waits = terminating.into_iter().map(|id| manager.wait_for_termination([id], &options));
        let mut waits: FuturesUnordered<_> =
            waits.take(MAX_OUTLASTED).map(IntoFuture::into_future).collect();
        if waits.is_empty() {
            return;
        }
        let memory = Arc::downgrade(&self.memory);
        self.post_lookout(async move {
            waits.next().await;
            memory.upgrade().inspect(|memory| memory.lock().corrections.demanded = true);
        });
    }

    /// One line per object: `apps/shop/web.yaml:14: Deployment/shop/web: spec.replicas: …`.
    fn refusal(&self, rollout: &Rollout, sent: &Sent<'_>, error: &ssa::Error) -> Failure {
        let lines = error.failures().iter().map(|failure| {
            let line = rollout.build.redact(&match failure.step {
                Step::Validate | Step::Discover | Step::DryRun => {
                    format!("{}: {}", failure.id, failure.message)
                }
                _ => failure.to_string(),
            });
            sent.get(&failure.id)
                .map_or(line.clone(), |object| format!("{}: {line}", object.origin))
        });
        self.failure(
            reason::RECONCILIATION_FAILED,
            Persistence::of(error.failures()),
            crate::listing::lines(lines),
        )
    }
}
