//! Deletes what may go now, and arranges to be woken for the rest. It never waits for long, so
//! nothing that waits for this Kustomization can deadlock with it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use ssa::{Deletion, ObjectId, Outcome, State, WaitOptions};
use weir_api::{Artifact, kustomize::Kustomization, reason};
use weir_runtime::{Key, Notice};

use super::{
    aliases, claims,
    definitions::defined_kinds,
    forecast::{Forecast, Prospect, shares_source},
    mentions::mentioned,
    neighbours::Survey,
    plan::{self, Facts, Fate, Hold, Neighbour, Plan, Stake},
};
use crate::{
    build::{Build, DownloadError},
    cluster::Access,
    graph::Relations,
    inventory::Inventory,
    listing::lines,
    reconcile::Run,
    switches::delete_options,
};

/// Most finalizers are done within this, which lets the next wave go in the same pass.
const BETWEEN_WAVES: Duration = Duration::from_secs(2);

pub(crate) struct Sweep<'a> {
    pub(crate) access: &'a Access,
    pub(crate) stale: Vec<ObjectId>,
    pub(crate) desired: &'a Inventory,
    /// For a forecast of what others will want.
    pub(crate) artifact: Option<&'a Artifact>,
    pub(crate) build: Option<&'a Build>,
    pub(crate) rolling_out: bool,
    /// How much longer the order of deletions is kept to.
    pub(crate) patience: Option<Duration>,
}

/// A plan, and the picture of the other Kustomizations that it rests on.
pub(crate) struct Decision {
    pub(crate) plan: Plan,
    /// The pruner is being deleted, and will then be made anew.
    pub(crate) has_successor: bool,
    /// Those to be deleted before the pruner.
    pub(crate) dependants: Vec<(Key, Fate)>,
    neighbours: Vec<Neighbour>,
    pub(super) known: BTreeMap<Key, Arc<Kustomization>>,
}

pub(crate) struct Swept {
    /// What stays in the inventory, and why.
    pub(crate) held: Vec<(ObjectId, Hold)>,
    pub(crate) failures: Vec<ssa::Failure>,
}

impl Decision {
    pub(crate) fn fate(&self, key: &Key) -> Fate {
        self.neighbour(key).map(|neighbour| neighbour.fate).unwrap_or_default()
    }

    pub(super) fn neighbour(&self, key: &Key) -> Option<&Neighbour> {
        self.neighbours.iter().find(|neighbour| neighbour.key == *key)
    }
}

impl Run<'_> {
    /// Every Kustomization, and the remains of those that have an estate.
    pub(super) fn known(&self) -> BTreeMap<Key, Arc<Kustomization>> {
        let mut known: BTreeMap<_, _> =
            self.cx.all.all().into_iter().map(|other| (other.key(), other)).collect();
        for remains in self.cx.estates.remains() {
            known.entry(remains.key()).or_insert(remains);
        }
        if self.object.is_deleted() {
            // The watch may be ahead of this pass, or behind it.
            known.insert(self.key.clone(), self.object.clone());
        }
        known
    }

    pub(crate) async fn decide(&mut self, sweep: &Sweep<'_>) -> Result<Decision, DownloadError> {
        let known = self.known();
        let (prospects, mentioned) = self.look_ahead(sweep, &known).await?;
        let survey = Survey {
            known: &known,
            pruner: &self.object,
            desired: sweep.desired,
            prospects: &prospects,
        };
        let mut neighbours = survey.neighbours(&Stake::new(&sweep.stale), &mentioned, |other| {
            self.cx.clusters.credentials(other)
        });
        let has_successor = survey.returns(&self.object);
        let is_ending = self.object.is_deleted() && !has_successor;
        let dependants = if is_ending { survey.dependants() } else { Vec::new() };
        for neighbour in &mut neighbours {
            // Remains may be waiting for a successor, so what they have is not lost yet.
            if neighbour.fate == Fate::Leaving && self.cx.all.get(&neighbour.key).is_none() {
                neighbour.fate = Fate::Doomed;
            }
            let account = known.get(&neighbour.key).and_then(|other| self.tenant_account(other));
            match account.map(|account| sweep.access.cluster.acting_as(&account)) {
                Some(Ok(tenant)) => claims::drop_unfounded(neighbour, &tenant, &sweep.stale).await,
                // A name that no account can have has no rights.
                Some(Err(_)) => neighbour.wants.clear(),
                None => {}
            }
        }

        let defined = defined_kinds(&sweep.access.manager, &sweep.stale, &mut neighbours).await;
        let facts = Facts {
            neighbours: &neighbours,
            own_namespace: self.object.target().is_none().then(|| self.cx.runtime.namespace()),
            defined_kinds: &defined,
            rolling_out: sweep.rolling_out,
            patient: sweep.patience.is_some(),
        };
        let plan = plan::plan(&sweep.stale, &facts);
        Ok(Decision { plan, has_successor, dependants, neighbours, known })
    }

    /// The forecast, and the stale objects that the peers which it could not build may want.
    async fn look_ahead(
        &mut self,
        sweep: &Sweep<'_>,
        known: &BTreeMap<Key, Arc<Kustomization>>,
    ) -> Result<(HashMap<Key, Prospect>, BTreeSet<ObjectId>), DownloadError> {
        let Some(artifact) = sweep.artifact else { return Ok(Default::default()) };
        let forecast = Forecast { context: self.cx, pruner: &self.object, artifact, known };
        let prospects = forecast.run(sweep.build, || self.pass.release_worker()).await?;
        if !prospects.values().any(|prospect| prospect.is_broken) {
            return Ok((prospects, BTreeSet::new()));
        }
        let (files, stale) = (forecast.files().await?, sweep.stale.clone());
        Ok((prospects, crate::blocking(move || mentioned(&files.tree, &stale)).await))
    }

    /// The account of `other`, if it has one and its files have other authors than ours.
    fn tenant_account(&self, other: &Kustomization) -> Option<Key> {
        self.cx.clusters.account(other).filter(|_| !shares_source(other, &self.object))
    }

    /// Carries out the plan, and takes what is dealt with out of the inventory.
    pub(crate) async fn sweep(&mut self, sweep: &Sweep<'_>, decision: &Decision) -> Swept {
        let mut told: Vec<_> = decision
            .plan
            .protected
            .iter()
            .map(|id| format!("{id} skipped: Weir needs it"))
            .collect();
        let held = self.review_holds(sweep, decision).await;
        let mut waves = decision.plan.waves.clone();
        let failures = aliases::spare(&sweep.access.manager, &mut waves, sweep.desired).await;
        let mut swept = Swept { held, failures };
        self.delete_waves(sweep, &waves, &mut swept, &mut told).await;
        if !told.is_empty() {
            let output = lines(told);
            tracing::info!(output, "garbage collection completed");
            self.pass.publish(Notice::info(reason::PROGRESSING, output));
        }
        let kept: BTreeSet<_> = swept
            .held
            .iter()
            .map(|(id, _)| id)
            .chain(swept.failures.iter().map(|it| &it.id))
            .collect();
        let mut inventory = self.inventory();
        inventory.retain(|id| sweep.desired.contains(id) || kept.contains(id));
        self.pass.status_mut().inventory = Some(inventory.to_api());
        swept
    }

    /// Wakes this Kustomization when `other` is no longer as the decision saw it.
    pub(crate) fn follow_neighbour(&self, decision: &Decision, other: &Key) {
        if *other != self.key {
            self.cx.wakeups.follow(
                self.cx,
                &self.key,
                other.clone(),
                decision.known.get(other).map(Arc::as_ref),
            );
        }
    }

    async fn delete_waves(
        &mut self,
        sweep: &Sweep<'_>,
        waves: &[Vec<ObjectId>],
        swept: &mut Swept,
        told: &mut Vec<String>,
    ) {
        let manager = &sweep.access.manager;
        let waves: Vec<_> = waves.iter().filter(|wave| !wave.is_empty()).collect();
        let mut waves = waves.into_iter().peekable();
        while let Some(wave) = waves.next() {
            let deletions = manager.delete(wave.clone(), &delete_options()).await;
            swept.failures.extend(deletions.failures().cloned());
            let is_news = |deletion: &&Deletion| {
                !matches!(deletion.outcome, Outcome::Failed(_))
                    && !self.memory.lock().terminating.remove(&deletion.id)
            };
            told.extend(deletions.iter().filter(is_news).map(Deletion::to_string));

            let is_awaited = waves.peek().is_some() && sweep.patience.is_some();
            if is_awaited && deletions.iter().any(|deletion| deletion.terminating) {
                self.pass.release_worker();
            }
            let look = WaitOptions::default().timeout(if is_awaited {
                BETWEEN_WAVES
            } else {
                Duration::ZERO
            });
            let report = manager.wait_for_termination(&deletions, &look).await;
            let lingering: Vec<_> =
                report.objects().iter().filter(|object| object.state != State::NotFound).collect();
            if !lingering.is_empty() {
                self.memory
                    .lock()
                    .terminating
                    .extend(lingering.iter().map(|object| object.id.clone()));
                swept.held.extend(
                    lingering.iter().map(|object| {
                        (object.id.clone(), Hold::Terminating(object.message.clone()))
                    }),
                );
                let gone = manager.wait_for_termination(
                    &deletions,
                    &WaitOptions::default().timeout(crate::A_DAY),
                );
                self.post_lookout(async move { drop(gone.await) });
            }
            if is_awaited && !(lingering.is_empty() && swept.failures.is_empty()) {
                swept.held.extend(waves.flatten().map(|id| (id.clone(), Hold::InLine)));
                return;
            }
        }
    }
}
