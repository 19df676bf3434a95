//! The one reconcile of every source.

use std::sync::Arc;

use weir_api::{
    Artifact,
    ConditionStatus::{False, True},
    Reconciled,
    condition::{
        ARTIFACT_IN_STORAGE, ARTIFACT_OUTDATED, READY, SOURCE_VERIFIED, STORAGE_OPERATION_FAILED,
    },
    reason,
    source::Source,
};
use weir_runtime::{Failure, Key, Notice, Outcome, Pass, Reconciler, Success};

use super::{
    Fault, Job, Kind, SourceObject,
    build::{Built, Stop, build, storage_fault},
    fault::FAULT_CONDITIONS,
    files,
    job::Goal,
};
use crate::{
    context::Context,
    storage::{Damage, Owner},
};

/// The reason while a suspended source lists a file that cannot be rebuilt.
const ARTIFACT_LOST: &str = "ArtifactLost";

pub(super) struct SourceReconciler<K> {
    pub(super) context: Arc<Context>,
    pub(super) kind: K,
}

/// The artifact in the status, compared with the disk.
enum Listed {
    Nothing,
    Intact(Artifact),
    Lost(Artifact),
}

impl<K: Kind> Reconciler for SourceReconciler<K> {
    type Object = K::Object;

    async fn reconcile(&self, pass: &mut Pass<K::Object>) -> Outcome {
        let was_ready = pass.conditions().is_true(READY);
        let listed = self.inspect(pass).await;
        match listed {
            _ if pass.conditions().is_false(READY) => {}
            Listed::Intact(_) => {}
            Listed::Nothing => pass.progress("building artifact"),
            Listed::Lost(_) => {
                pass.progress("building artifact: disappeared from storage");
                pass.save().await?;
            }
        }

        let current = match &listed {
            Listed::Intact(artifact) if was_ready => Some(artifact.clone()),
            _ => None,
        };
        let mut fault = match self.attempt(pass, Goal::Latest(current)).await {
            Ok((job, built)) => return Ok(self.succeed(pass, &job, built)),
            Err(Stop::Interrupted(failure)) => return Err(failure),
            Err(Stop::Fault(fault)) => fault,
        };
        match listed {
            _ if fault.withdraws => self.withdraw(pass).await,
            // A bad new revision must not cost the consumers the last good one as well.
            Listed::Lost(artifact) if !fault.failure.is_waiting() => {
                match self.attempt(pass, Goal::Recorded(artifact)).await {
                    Ok(_) => {}
                    Err(Stop::Interrupted(failure)) => return Err(failure),
                    Err(Stop::Fault(loss)) => {
                        tracing::error!(error = %loss, "cannot rebuild the lost artifact");
                        fault = fault.retried_for(&loss);
                    }
                }
            }
            _ => {}
        }
        Err(fail(pass, fault))
    }

    async fn while_suspended(&self, pass: &mut Pass<K::Object>) -> Result<(), Failure> {
        let artifact = match self.inspect(pass).await {
            Listed::Nothing => return Ok(()),
            Listed::Intact(artifact) => artifact,
            Listed::Lost(artifact) => {
                match self.attempt(pass, Goal::Recorded(artifact.clone())).await {
                    Ok((_, built)) => built.artifact,
                    Err(Stop::Interrupted(failure)) => return Err(failure),
                    Err(Stop::Fault(fault)) => return Err(report_loss(pass, &artifact, fault)),
                }
            }
        };
        if reports_loss(pass, STORAGE_OPERATION_FAILED) {
            pass.remove_condition(STORAGE_OPERATION_FAILED);
        }
        if reports_loss(pass, READY) {
            let job = Job::new(self.context.clone(), pass.object().clone(), Goal::Latest(None));
            let (reason, message) = self.kind.summary(&job, &artifact.revision);
            pass.set_condition(ARTIFACT_IN_STORAGE, True, reason, &*message);
            pass.set_condition(READY, True, reason, message);
        }
        match pass.object().interval().to_std() {
            std::time::Duration::ZERO => Ok(()),
            interval => Err(Failure::waiting(
                reason::SUCCEEDED,
                "suspended, with its artifact intact",
                interval,
            )),
        }
    }

    async fn finalize(&self, pass: &mut Pass<K::Object>) -> Result<(), Failure> {
        let had_files =
            files::remove(&self.context, Owner::of(&**pass.object())).await.map_err(|why| {
                Failure::new(
                    reason::GARBAGE_COLLECTION_FAILED,
                    format!("cannot delete the artifacts: {why}"),
                )
            })?;
        if had_files {
            let message = "garbage collected artifacts for deleted resource";
            pass.publish(Notice::trace(reason::GARBAGE_COLLECTION_SUCCEEDED, message));
        }
        Ok(())
    }

    fn is_static(&self, object: &K::Object) -> bool {
        self.kind.is_static(object)
    }

    fn forget(&self, key: &Key) {
        self.kind.forget(key);
    }

    async fn prepared(&self) {
        self.kind.prepared().await;
    }
}

impl<K: Kind> SourceReconciler<K> {
    /// Collects garbage, and checks the listed file.
    async fn inspect(&self, pass: &mut Pass<K::Object>) -> Listed {
        let Some(artifact) = pass.object().artifact().cloned() else { return Listed::Nothing };
        let owner = Owner::of(&**pass.object());
        if let count @ 1.. = files::collect_garbage(&self.context, &owner, &artifact).await {
            let message = format!("garbage collected {count} artifacts");
            pass.publish(Notice::trace(reason::GARBAGE_COLLECTION_SUCCEEDED, message));
        }
        match files::verify(&self.context, &owner, &artifact).await {
            // The address may have changed. A failure to link shows again when the pass succeeds.
            Ok(()) => {
                return Listed::Intact(
                    self.publish(pass, artifact.clone()).await.unwrap_or(artifact),
                );
            }
            Err(Damage::Missing) => {}
            Err(Damage::Corrupt(why)) => {
                let message = format!("failed to verify integrity of artifact: {why}");
                pass.publish(Notice::error(reason::ARTIFACT_VERIFICATION_FAILED, message));
            }
        }
        pass.remove_condition(ARTIFACT_IN_STORAGE);
        Listed::Lost(artifact)
    }

    /// Gets an artifact, and lists it in the status with the settings that it was made with.
    async fn attempt(
        &self,
        pass: &mut Pass<K::Object>,
        goal: Goal,
    ) -> Result<(Job<K::Object>, Built), Stop> {
        let mut job = Job::new(self.context.clone(), pass.object().clone(), goal);
        let mut built = build(&self.kind, pass, &mut job).await?;
        *job.status.as_mut() = pass.status().as_ref().clone();
        *pass.status_mut() = job.status.clone();
        built.artifact = self.publish(pass, built.artifact).await.map_err(Stop::Fault)?;
        let (reason, message) = self.kind.summary(&job, &built.artifact.revision);
        pass.set_condition(ARTIFACT_IN_STORAGE, True, reason, message);
        Ok((job, built))
    }

    /// Lists a stored artifact under this controller's address.
    async fn publish(
        &self,
        pass: &mut Pass<K::Object>,
        mut artifact: Artifact,
    ) -> Result<Artifact, Fault> {
        let (storage, owner) = (&self.context.storage, Owner::of(&**pass.object()));
        if let Some(location) = owner.locate(&artifact) {
            artifact.url = storage.url(&location);
        }
        let alias = K::Object::ALIAS.and_then(|alias| owner.file(alias));
        K::Object::publish(
            pass.status_mut(),
            Some(artifact.clone()),
            alias.map(|alias| storage.url(&alias)),
        );
        files::link::<K::Object>(&self.context, &owner, &artifact).await.map_err(storage_fault)?;
        Ok(artifact)
    }

    async fn withdraw(&self, pass: &mut Pass<K::Object>) {
        K::Object::publish(pass.status_mut(), None, None);
        pass.remove_condition(ARTIFACT_IN_STORAGE);
        pass.remove_condition(ARTIFACT_OUTDATED);
        if let Err(error) = files::remove(&self.context, Owner::of(&**pass.object())).await {
            tracing::error!(%error, "cannot delete the withdrawn artifact");
        }
    }

    fn succeed(&self, pass: &mut Pass<K::Object>, job: &Job<K::Object>, built: Built) -> Success {
        let Built { artifact, was_fetched, announcement } = built;
        for condition in FAULT_CONDITIONS.into_iter().chain([ARTIFACT_OUTDATED]) {
            pass.remove_condition(condition);
        }
        match &job.verified {
            Some(message) => pass.set_condition(SOURCE_VERIFIED, True, reason::SUCCEEDED, message),
            None => pass.remove_condition(SOURCE_VERIFIED),
        }

        let (reason, message) = self.kind.summary(job, &artifact.revision);
        let before = pass.object();
        let is_new = before
            .artifact()
            .is_none_or(|old| old.digest != artifact.digest || old.revision != artifact.revision);
        let had_failed =
            before.status().is_some_and(|status| status.as_ref().conditions.is_false(READY));
        let notice = if is_new || had_failed {
            let reason =
                if is_new && reason == reason::SUCCEEDED { reason::NEW_ARTIFACT } else { reason };
            Notice::info(reason, announcement.unwrap_or_else(|| message.clone()))
                .with("revision", artifact.revision)
                .with("digest", artifact.digest)
        } else if was_fetched {
            Notice::trace(reason, &*message)
        } else {
            self.kind.up_to_date(&artifact.revision)
        };
        Success::new(reason, message).again_after(before.interval()).announcing(notice)
    }
}

/// Only the latest cause is shown. An earlier good verification stays: it is about the artifact.
fn fail<K: Reconciled>(pass: &mut Pass<K>, Fault { condition, failure, .. }: Fault) -> Failure {
    for other in FAULT_CONDITIONS.into_iter().filter(|other| *other != condition) {
        pass.remove_condition(other);
    }
    if condition != SOURCE_VERIFIED && pass.conditions().is_false(SOURCE_VERIFIED) {
        pass.remove_condition(SOURCE_VERIFIED);
    }
    let status = if condition == SOURCE_VERIFIED { False } else { True };
    pass.set_condition(condition, status, failure.reason, &*failure.message);
    failure
}

/// The artifact stays listed, or the revision to rebuild would be forgotten.
fn report_loss<K: Reconciled>(pass: &mut Pass<K>, artifact: &Artifact, fault: Fault) -> Failure {
    let mut failure = fault.failure;
    failure.reason = ARTIFACT_LOST;
    failure.message = format!(
        "the artifact of revision '{}' is lost and cannot be rebuilt while suspended: {}",
        artifact.revision, failure.message
    );
    // In a new Pod, the source that this one reads from is usually just a moment behind.
    let may_pass = failure.is_waiting() && !reports_loss(pass, STORAGE_OPERATION_FAILED);
    pass.set_condition(STORAGE_OPERATION_FAILED, True, ARTIFACT_LOST, &*failure.message);
    // A failure from before the suspension is not this one's to clear, so it is not replaced.
    let has_other_failure = pass.conditions().is_false(READY) && !reports_loss(pass, READY);
    if !may_pass && !has_other_failure {
        pass.set_condition(READY, False, ARTIFACT_LOST, &*failure.message);
    }
    failure
}

fn reports_loss<K: Reconciled>(pass: &Pass<K>, condition: &str) -> bool {
    pass.conditions().get(condition).is_some_and(|it| it.reason == ARTIFACT_LOST)
}
