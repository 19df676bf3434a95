//! Waits until the checked objects are healthy, without a worker and only while that matters.

mod expressions;
mod reader;
mod targets;

use std::{collections::BTreeMap, future::ready, time::Duration};

use futures::StreamExt;
use kube::ResourceExt;
use ssa::{ObjectId, ObjectStatus, OnSuspended, Report, State, Status, Wait, WaitOptions};
use tokio::time::{Instant, sleep_until};
use weir_api::{
    ConditionStatus::{False, True, Unknown},
    REQUESTED_AT,
    condition::{HEALTHY, READY},
    reason,
};
use weir_runtime::{Failure, Notice};

pub(crate) use self::expressions::Expressions;
use self::reader::Reader;
use crate::{
    apply::Applied,
    graph::{Relations, kustomization_key},
    listing::join,
    live::Version,
    options::DISABLE_FAIL_FAST,
    policy::{Policy, Suspended},
    reconcile::{Rollout, Run},
    retry::Persistence,
    sources::Offer,
};

/// A wait that is over sooner than this is not worth a status of its own.
const QUIET: Duration = Duration::from_millis(250);
/// The least time between two updates of what is being waited for.
const REFRESH: Duration = Duration::from_secs(10);

impl Run<'_> {
    pub(crate) async fn check_health(
        &mut self,
        rollout: &Rollout,
        applied: &Applied,
    ) -> Result<(), Failure> {
        let reader = Reader {
            checker: self.object.clone(),
            artifact: rollout.artifact.clone(),
            expressions: rollout.rules.expressions.clone(),
            all: self.cx.all.clone(),
        };
        let read = reader.clone();
        let options = WaitOptions::default()
            .fail_fast(!self.cx.runtime.enabled(DISABLE_FAIL_FAST))
            .on_suspended(match rollout.rules.policy.suspended {
                Suspended::Skip => OnSuspended::Skip,
                Suspended::Fail => OnSuspended::Fail,
                Suspended::Wait => OnSuspended::Wait,
            })
            .reader(move |object| read.read(object));

        let began = Instant::now();
        let (mut corrected, mut trusted) = (None, self.known_healthy(applied));
        let report = loop {
            let targets =
                self.targets(rollout, corrected.as_ref().unwrap_or(applied), &trusted).await;
            let left = self.object.spec.timeout().to_std().saturating_sub(began.elapsed());
            let wait = rollout.access.manager.wait(targets, &options.clone().timeout(left));
            match self.follow(rollout, wait).await? {
                // What was left out may have turned meanwhile. Trusting none of it bounds the rounds.
                Some(report) if report.succeeded() && !self.still_healthy(&trusted) => {
                    trusted.clear()
                }
                Some(report) => break report,
                // Observations from before the correction no longer count.
                None => {
                    let corrected = corrected.insert(self.apply(rollout).await?);
                    trusted = self.known_healthy(corrected);
                }
            }
        };
        if !report.succeeded() {
            self.await_recovery(rollout, reader, &report);
            let message = rollout.build.redact(&format!("health check failed: {report}"));
            self.pass.set_condition(HEALTHY, False, reason::HEALTH_CHECK_FAILED, &*message);
            return Err(self.failure(reason::HEALTH_CHECK_FAILED, Persistence::Lasting, message));
        }
        self.passed(rollout, applied, &report, began.elapsed());
        Ok(())
    }

    /// Sees `wait` to its end, and keeps the status telling what it is for. `None` means that
    /// there is drift to correct first.
    async fn follow(
        &mut self,
        rollout: &Rollout,
        mut wait: Wait,
    ) -> Result<Option<Report>, Failure> {
        let mut has_worker = true;
        let mut pending = BTreeMap::new();
        let (mut due, mut told) = (None, None::<Instant>);
        loop {
            tokio::select! {
                biased;
                progress = wait.next() => {
                    let Some(object) = progress else { return Ok(Some(wait.await)) };
                    // Children do not start before they are told that we are waiting.
                    let quiet = if kustomization_key(&object.id).is_some() { Duration::ZERO } else { QUIET };
                    if is_settled(&object, &rollout.rules.policy) {
                        pending.remove(&object.id);
                    } else {
                        let soon = told.map_or(Instant::now() + quiet, |told| told + REFRESH);
                        due = Some(due.map_or(soon, |due: Instant| due.min(soon)));
                        pending.insert(object.id.clone(), object);
                    }
                }
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() && !pending.is_empty() => {
                    (due, told) = (None, Some(Instant::now()));
                    self.tell_waiting(rollout, &pending).await?;
                }
                () = self.pass.woken() => {
                    if let Some(cause) = self.interruption(rollout) {
                        return Err(self.cancel(cause));
                    }
                    if self.memory.lock().corrections.take_due() {
                        return Ok(None);
                    }
                }
                // Only now, or a commit would have every healthy Kustomization write its status at once.
                () = ready(()), if has_worker => {
                    has_worker = false;
                    self.pass.release_worker();
                }
            }
        }
    }

    async fn tell_waiting(
        &mut self,
        rollout: &Rollout,
        pending: &BTreeMap<ObjectId, ObjectStatus>,
    ) -> Result<(), Failure> {
        let message =
            rollout.build.redact(&format!("Waiting for {}", join(pending.values(), 5, "; ")));
        // While a failure is retried it stands, so that nobody takes the retry for a fresh start.
        if rollout.is_news || !self.pass.conditions().is_false(READY) {
            self.pass.progress(format!(
                "Checking the health of revision {}: {message}",
                rollout.artifact.revision
            ));
        }
        self.pass.set_condition(HEALTHY, Unknown, reason::PROGRESSING, message);
        self.pass.save().await
    }

    /// Why the outcome of this wait no longer matters, if it does not.
    fn interruption(&self, rollout: &Rollout) -> Option<String> {
        let Some(latest) = self.pass.latest().filter(|latest| !latest.is_deleted()) else {
            return Some("it is being deleted".into());
        };
        let cause = match self.cx.sources.offer(&self.object.source()) {
            _ if latest.spec.suspend => "it was suspended",
            _ if latest.metadata.generation != self.object.metadata.generation => {
                "the spec changed"
            }
            Offer::Artifact(now) if now.revision != rollout.artifact.revision => {
                return Some(format!("the source has moved on to {}", now.revision));
            }
            Offer::Artifact(now) if now.digest != rollout.artifact.digest => {
                "the source has new content"
            }
            _ if latest.annotations().get(REQUESTED_AT)
                != self.object.annotations().get(REQUESTED_AT) =>
            {
                "a reconcile was requested"
            }
            _ if Policy::parse(latest.annotations()).as_ref() != Ok(&rollout.rules.policy) => {
                "an option changed"
            }
            _ if self.cx.wakeups.is_reconfigured(&self.key) => "a Secret or ConfigMap changed",
            _ => return None,
        };
        Some(cause.into())
    }

    fn cancel(&mut self, cause: String) -> Failure {
        let message = format!("Health check canceled, because {cause}");
        self.pass.set_condition(HEALTHY, False, reason::HEALTH_CHECK_CANCELED, &*message);
        self.pass.publish(Notice::info(reason::HEALTH_CHECK_CANCELED, &*message));
        Failure::waiting(reason::HEALTH_CHECK_CANCELED, message, self.object.spec.retry_interval())
    }

    fn passed(&mut self, rollout: &Rollout, applied: &Applied, report: &Report, took: Duration) {
        if let Some(ledger) = &mut self.memory.lock().ledger {
            for object in report.objects().iter().filter(|object| object.state == State::Current) {
                ledger.healthy(
                    &object.id,
                    Version::of(object.resource_version.as_deref().unwrap_or_default()),
                );
            }
        }
        let skipped = match join(report.suspended().map(|object| &object.id), 20, ", ") {
            none if none.is_empty() => none,
            names => format!("; skipped as suspended: {names}"),
        };
        let message = format!("Health check passed in {}{skipped}", weir_api::Duration::from(took));
        let same_skips =
            |earlier: &str| earlier.find(';').map_or("", |at| &earlier[at..]) == skipped;
        let before =
            self.object.status.as_ref().and_then(|status| status.common.conditions.get(HEALTHY));
        let was_so = before.is_some_and(|before| before.is_true() && same_skips(&before.message));
        if !was_so || (rollout.is_news && applied.changes.changed().next().is_some()) {
            self.pass.publish(Notice::info(reason::PROGRESSING, &*message));
        }
        if !was_so || rollout.is_news || !self.pass.conditions().is_true(HEALTHY) {
            self.pass.set_condition(HEALTHY, True, reason::SUCCEEDED, message);
        }
    }

    /// Goes on watching what failed, so that its recovery need not wait for the timer.
    fn await_recovery(&self, rollout: &Rollout, reader: Reader, report: &Report) {
        let hopeful = move |object: &_| {
            let status = reader.read(object).unwrap_or_else(|| Status::of(object));
            Some(if status.state == State::Failed {
                Status::new(State::InProgress, status.message)
            } else {
                status
            })
        };
        let on_suspended = if rollout.rules.policy.suspended == Suspended::Skip {
            OnSuspended::Skip
        } else {
            OnSuspended::Wait
        };
        let options =
            WaitOptions::default().timeout(crate::A_DAY).on_suspended(on_suspended).reader(hopeful);
        let wait =
            rollout.access.manager.wait(report.culprits().map(|object| &object.id), &options);
        self.post_lookout(async move {
            if !wait.await.succeeded() {
                std::future::pending().await
            }
        });
    }
}

fn is_settled(object: &ObjectStatus, policy: &Policy) -> bool {
    object.state == State::Current
        || (object.state == State::Suspended && policy.suspended == Suspended::Skip)
}
