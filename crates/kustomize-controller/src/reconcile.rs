//! One pass over a Kustomization, as a list of steps. Each step is in the module of its name.

use std::{fmt::Display, sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::ResourceExt;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;
use weir_api::{
    Artifact, ConditionStatus, REQUESTED_AT,
    condition::{HEALTHY, READY},
    kustomize::Kustomization,
    reason,
};
use weir_runtime::{Backoff, Failure, Key, Notice, Outcome, Pass, Success};

use crate::{
    Context, PATH_NOT_FOUND,
    admit::Rules,
    build::{Build, Order},
    cluster::Access,
    graph::{ARTIFACT_DIGEST, Relations, has_attempted},
    inventory::Inventory,
    memory::Memory,
    retry::{self, Persistence},
};

/// Slows lookouts that keep firing without their Kustomization getting anywhere.
const RESTLESS: Backoff =
    Backoff { first: Duration::from_millis(10), limit: Duration::from_secs(30) };

const SOON: Duration = Duration::from_millis(250);

pub(crate) struct Run<'a> {
    pub(crate) cx: &'a Context,
    pub(crate) pass: &'a mut Pass<Kustomization>,
    pub(crate) object: Arc<Kustomization>,
    pub(crate) key: Key,
    pub(crate) memory: Arc<Mutex<Memory>>,
    /// Of the passes just before this one.
    comebacks: u32,
}

/// What is to be brought about, and with what.
pub(crate) struct Rollout {
    pub(crate) rules: Rules,
    pub(crate) artifact: Artifact,
    pub(crate) build: Arc<Build>,
    pub(crate) access: Access,
    /// The last verdict was on another revision, spec or build.
    pub(crate) is_news: bool,
}

impl<'a> Run<'a> {
    /// Starts afresh: what the last pass was waiting for no longer wakes this Kustomization.
    pub(crate) fn new(cx: &'a Context, pass: &'a mut Pass<Kustomization>) -> Self {
        let (object, key) = (pass.object().clone(), pass.key().clone());
        cx.wakeups.unsubscribe(&key);
        let memory = cx.memories.of(&object);
        let comebacks = {
            let mut memory = memory.lock();
            memory.corrections.start_afresh();
            let posted = !std::mem::take(&mut memory.lookouts).is_empty();
            memory.restless = if posted { memory.restless.saturating_add(1) } else { 0 };
            std::mem::take(&mut memory.comebacks)
        };
        Self { cx, pass, object, key, memory, comebacks }
    }

    pub(crate) async fn reconcile(mut self) -> Outcome {
        self.inherit().await?;
        let rules = self.read_rules()?;
        let artifact = self.find_artifact().await?;
        self.let_parent_go_first(&artifact)?;
        self.check_dependencies(&rules, &artifact)?;
        let rollout = self.prepare(rules, artifact).await?;
        let result = self.roll_out(&rollout).await;
        self.conclude(&rollout, result)
    }

    async fn roll_out(&mut self, rollout: &Rollout) -> Result<(), Failure> {
        let applied = self.apply(rollout).await?;
        let checks_health = self.object.spec.wait || !self.object.spec.health_checks.is_empty();
        let held_for_rollout = self.prune(rollout, &applied.desired, checks_health).await?;
        if !checks_health {
            self.pass.remove_condition(HEALTHY);
            return Ok(());
        }
        self.check_health(rollout, &applied).await?;
        if held_for_rollout {
            self.prune(rollout, &applied.desired, false).await?;
        }
        Ok(())
    }

    async fn prepare(&mut self, rules: Rules, artifact: Artifact) -> Result<Rollout, Failure> {
        let (ledger_age, previous) = {
            let memory = self.memory.lock();
            (memory.ledger.as_ref().map(|ledger| ledger.age()), memory.build.clone())
        };
        let is_due =
            ledger_age.is_some_and(|age| age >= self.cx.options.full_check_interval.to_std());
        let thorough = is_due || self.is_requested();
        self.memory.lock().doubted |= thorough;
        let order = Order {
            kustomization: &self.object,
            artifact: &artifact,
            previous: previous.filter(|_| !thorough),
            reading: &|topic| self.cx.wakeups.subscribe(&self.key, topic),
        };
        let built = self.cx.builder.build(order, || self.pass.release_worker()).await;
        let built = built.map_err(|unbuilt| unbuilt.failure);

        if built.is_err() {
            self.check_that_it_is_the_latest(&artifact).await?;
        }
        match &built {
            Err(failure) if failure.message.starts_with(PATH_NOT_FOUND) => {
                self.await_being_pruned(&artifact)?;
                self.take_up(&artifact);
            }
            // A download that failed says nothing about the revision.
            Err(failure) if failure.reason == reason::ARTIFACT_FAILED => {}
            _ => self.take_up(&artifact),
        }
        let built = built?;
        self.memory.lock().build = Some(built.clone());
        let access = self.cx.clusters.access(&self.object).await;
        let access = access.map_err(|message| {
            self.failure(reason::RECONCILIATION_FAILED, Persistence::Transient, message)
        })?;
        let is_news = !has_verdict_on(&self.object, &artifact, built.build.digest());
        Ok(Rollout { rules, artifact, build: built.build, access, is_news })
    }

    fn take_up(&mut self, artifact: &Artifact) {
        self.pass.status_mut().last_attempted_revision = Some(artifact.revision.clone());
        // Left by a crash, it would tell children that this revision is applied.
        if self
            .pass
            .conditions()
            .get(HEALTHY)
            .is_some_and(|healthy| healthy.status == ConditionStatus::Unknown)
        {
            self.pass.remove_condition(HEALTHY);
        }
    }

    fn conclude(&mut self, rollout: &Rollout, result: Result<(), Failure>) -> Outcome {
        let Rollout { artifact, build, .. } = rollout;
        let took = self.pass.elapsed().into();
        let origin = artifact.origin_revision().map(str::to_owned);
        let metadata = [
            ("revision", Some(artifact.revision.clone())),
            ("originRevision", origin.clone()),
            (ARTIFACT_DIGEST, Some(artifact.digest.clone())),
        ];
        let metadata = metadata
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?)))
            .collect();
        let reason = result
            .as_ref()
            .map_or_else(|failure| failure.reason, |()| reason::RECONCILIATION_SUCCEEDED);

        let status = self.pass.status_mut();
        if reason != reason::PROGRESSING {
            status.record(build.digest(), reason, took, metadata, Timestamp::now());
        }
        result?;
        status.last_applied_revision = Some(artifact.revision.clone());
        status.last_applied_origin_revision = origin;

        let interval = self.object.spec.interval;
        let finished = Notice::info(
            reason,
            format!("Reconciliation finished in {took}, next run in {interval}"),
        );
        let success = Success::new(reason, format!("Applied revision: {}", artifact.revision));
        Ok(success.again_after(interval).announcing(finished.with("commit_status", "update")))
    }

    /// Call before work that others could see or wait for. It stores the status and, if the last
    /// verdict is out of date, withdraws that first. A pass with no such work never gets here, and
    /// so goes from one verdict to the next in a single write.
    pub(crate) async fn begin_work(&mut self, rollout: &Rollout) -> Result<(), Failure> {
        if rollout.is_news
            && self
                .pass
                .conditions()
                .get(HEALTHY)
                .is_none_or(|healthy| healthy.status != ConditionStatus::Unknown)
        {
            self.pass.progress(format!("Applying revision {}", rollout.artifact.revision));
        }
        self.pass.save().await
    }

    /// As this pass has it so far.
    pub(crate) fn inventory(&self) -> Inventory {
        Inventory::from_api(self.pass.status().inventory.as_ref())
    }

    /// Whether a reconcile request is open.
    pub(crate) fn is_requested(&self) -> bool {
        let request = self.object.annotations().get(REQUESTED_AT);
        request.is_some_and(|request| {
            self.pass.status().common.last_handled_reconcile_at.as_ref() != Some(request)
        })
    }

    pub(crate) fn failure(
        &self,
        reason: &'static str,
        persistence: Persistence,
        message: impl Display,
    ) -> Failure {
        retry::failure(&self.object.spec, reason, persistence, message)
    }

    /// Starts another pass when `sign` comes, unless one has started before.
    pub(crate) fn post_lookout(&self, sign: impl Future<Output = ()> + Send + 'static) {
        let (wakeups, key) = (self.cx.wakeups.clone(), self.key.clone());
        let mut memory = self.memory.lock();
        let pause = tokio::time::sleep(RESTLESS.delay(memory.restless));
        memory.lookouts.push(AbortOnDropHandle::new(tokio::spawn(async move {
            futures::join!(sign, pause);
            wakeups.wake(&key);
        })));
    }

    /// Starts another pass after a pause, which grows up to the interval, though this one succeeds.
    pub(crate) fn come_back(&self) {
        let backoff = Backoff { first: SOON, limit: self.object.spec.interval.into() };
        self.memory.lock().comebacks = self.comebacks.saturating_add(1);
        self.post_lookout(tokio::time::sleep(backoff.delay(self.comebacks)));
    }

    /// Wakes another Kustomization about an object that both have, once per revision, so that two
    /// that both want it do not take it from each other without end.
    pub(crate) fn nudge(&self, other: &Key, revision: &str) {
        let earlier = self.memory.lock().nudged.insert(other.clone(), revision.to_owned());
        if earlier.as_deref() != Some(revision) {
            if let Some(memory) = self.cx.memories.get(other) {
                memory.lock().doubted = true;
            }
            self.cx.wakeups.wake(other);
        }
    }
}

/// Whether `Ready` tells how this very spec, revision and build went.
fn has_verdict_on(kustomization: &Kustomization, artifact: &Artifact, digest: &str) -> bool {
    let latest = kustomization.status.as_ref().and_then(|status| status.history.first());
    has_attempted(kustomization, artifact)
        && kustomization.current(READY).zip(latest).is_some_and(|(ready, latest)| {
            latest.digest == digest
                && latest.last_reconciled_status == ready.reason
                && ready.reason != reason::HEALTH_CHECK_CANCELED
        })
}
