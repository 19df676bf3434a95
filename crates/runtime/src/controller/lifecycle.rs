//! The steps that every pass takes around a reconciler's own work, and the one place where an
//! outcome becomes conditions, events, logs, metrics and the next wake-up.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt;
use jiff::Timestamp;
use kube::ResourceExt;
use weir_api::{ConditionStatus, REQUESTED_AT, Reconciled, condition::READY, reason};

use super::{
    Failure, Outcome, Pass, Reconciler, Retry, Success, outcome::conclude, pass::has_finalizer,
};
use crate::{Backoff, Notice, Runtime, backoff::jitter};

/// What a pass came to. `Ok(None)` is a pass with no verdict, as for a suspended object.
type Ending = Result<Option<Success>, Failure>;

/// What earlier passes under one name came to.
#[derive(Default)]
pub(super) struct Past {
    /// In a row.
    failures: u32,
    /// The UID that was cleaned up after. The watch may show its end late, and by then what a
    /// second clean-up would delete may be a successor's.
    finalized: Option<String>,
    untold: Option<Success>,
}

/// Runs a pass to its end, and returns when the next is due.
pub(super) async fn run<R: Reconciler>(
    runtime: &Runtime,
    reconciler: &R,
    mut pass: Pass<R::Object>,
    past: &mut Past,
) -> Option<Duration> {
    let Past { failures, finalized, untold } = past;
    (pass.unsure, pass.untold) = (*failures > 0, untold.take());
    let metrics = &runtime.0.metrics;
    let kind = <R::Object as kube::Resource>::kind(&());
    let controller = kind.to_ascii_lowercase();

    let ending = match AssertUnwindSafe(steps(reconciler, &mut pass, finalized))
        .catch_unwind()
        .await
    {
        Ok(ending) => ending,
        Err(_) => {
            metrics.panics.with_label_values(&[&controller]).inc();
            let message = "the reconcile panicked, which is a bug in Weir; the controller's log has the place";
            settle(&mut pass, Err(Failure::new(reason::FAILED, message))).await
        }
    };
    *untold = pass.untold.take();
    let took = pass.elapsed();
    let ready = pass.conditions().get(READY).map_or(ConditionStatus::Unknown, |ready| ready.status);
    metrics.record_time(&kind, pass.key(), took);
    metrics.record_state(&kind, pass.key(), ready, pass.object().suspended());

    let next = match &ending {
        Ok(success) => {
            let interval = success.as_ref().and_then(|success| success.interval);
            interval.map(|interval| jitter(interval, runtime.0.options.interval_jitter_percentage))
        }
        Err(failure) => retry_delay(failure.retry, runtime.backoff(), *failures),
    };
    let failed = ending.as_ref().is_err_and(|failure| !failure.is_waiting());
    *failures = if failed { failures.saturating_add(1) } else { 0 };
    let result = match next {
        _ if failed => "error",
        Some(_) => "requeue_after",
        None => "success",
    };
    metrics.reconciles.with_label_values(&[&controller, result]).inc();
    metrics.errors.with_label_values(&[&controller]).inc_by(failed.into());
    announce(&pass, ending, took, next);
    next
}

async fn steps<R: Reconciler>(
    reconciler: &R,
    pass: &mut Pass<R::Object>,
    finalized: &mut Option<String>,
) -> Ending {
    if !pass.is_stored() {
        return reconciler.finalize(pass).await.map(|()| None);
    }
    let object = pass.object().clone();
    if kube::Resource::meta(&*object).deletion_timestamp.is_some() {
        if has_finalizer(&*object) {
            if *finalized != object.uid()
                && let Err(failure) = reconciler.finalize(pass).await
            {
                return settle(pass, Err(failure)).await;
            }
            *finalized = object.uid();
            pass.set_finalizer(false).await?;
        }
        return Ok(None);
    }
    if reconciler.is_static(&object) {
        if has_finalizer(&*object) {
            reconciler.finalize(pass).await?;
            *pass.status_mut() = Default::default();
            // The schema's default, so that the stored status equals this one.
            pass.status_mut().as_mut().observed_generation = Some(-1);
            pass.save().await?;
            pass.set_finalizer(false).await?;
        }
        return Ok(None);
    }
    pass.set_finalizer(true).await?;
    if object.suspended() {
        let done = reconciler.while_suspended(pass).await;
        if pass.conditions().is_true(READY) {
            pass.status_mut().as_mut().observed_generation = Some(pass.generation());
        }
        acknowledge(pass).await?;
        return done.map(|()| None);
    }
    let outcome = reconciler.reconcile(pass).await;
    settle(pass, outcome).await
}

async fn settle<K: Reconciled>(pass: &mut Pass<K>, outcome: Outcome) -> Ending {
    if pass.is_deferred() {
        // Nothing was handled, so a reconcile request stays open.
        pass.save().await.inspect_err(|_| pass.untag_events())?;
        return outcome.map(Some);
    }
    let generation = pass.generation();
    conclude(pass.status_mut().as_mut(), &outcome, generation, Timestamp::now());
    // If only the reply was lost, this pass has found the news stored, and has none to tell.
    let outcome = outcome.map(|success| match pass.untold.take() {
        Some(Success { message, notices, .. })
            if message == success.message && success.notices.iter().all(Notice::is_trace) =>
        {
            Success { notices, ..success }
        }
        _ => success,
    });
    match (outcome, acknowledge(pass).await) {
        (outcome, Ok(())) => outcome.map(Some),
        // The cause is worth more than the failed write, but the write must be tried again soon.
        (Err(failure), Err(unsaved)) if !failure.is_waiting() && !unsaved.is_waiting() => {
            Err(failure.retry(Retry::Backoff))
        }
        (outcome, Err(unsaved)) => {
            pass.untold = outcome.ok().or(pass.untold.take());
            pass.untag_events();
            Err(unsaved)
        }
    }
}

/// Stores the status, with the reconcile request that was open when the pass began.
async fn acknowledge<K: Reconciled>(pass: &mut Pass<K>) -> Result<(), Failure> {
    if let Some(request) = pass.object().annotations().get(REQUESTED_AT).cloned() {
        pass.status_mut().as_mut().last_handled_reconcile_at = Some(request);
    }
    pass.save().await
}

fn retry_delay(retry: Retry, backoff: Backoff, failures: u32) -> Option<Duration> {
    let delay = match retry {
        Retry::Backoff => backoff.delay(failures),
        Retry::BackoffUpTo(limit) => backoff.delay(failures).min(limit),
        Retry::After(delay) | Retry::Waiting(delay) => delay,
        Retry::Never => return None,
    };
    // An interval of zero must not become a busy loop.
    Some(if delay.is_zero() { backoff.delay(failures) } else { delay })
}

fn announce<K: Reconciled>(pass: &Pass<K>, ending: Ending, took: Duration, next: Option<Duration>) {
    let text = |time: Duration| weir_api::Duration::from(time).to_string();
    let (duration, next) = (text(took), next.map(text));
    match ending {
        Ok(None) => tracing::info!(duration, "Reconciliation finished with nothing to do"),
        Ok(Some(success)) => {
            let result = if success.logged { &success.message } else { success.reason };
            tracing::info!(duration, next, "Reconciliation finished: {result}");
            success.notices.into_iter().for_each(|notice| pass.publish(notice));
        }
        Err(failure) if failure.is_waiting() => {
            tracing::info!(duration, next, reason = failure.reason, "Waiting: {}", failure.message);
        }
        Err(Failure { reason, message, .. }) => {
            tracing::error!(duration, next, reason, error = message, "Reconciliation failed");
            pass.publish(Notice::error(reason, message));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_follow_the_failure() {
        let seconds = Duration::from_secs;
        let delay =
            |retry| retry_delay(retry, Backoff { first: seconds(1), limit: seconds(900) }, 5);
        assert_eq!(delay(Retry::Backoff), Some(seconds(32)));
        assert_eq!(delay(Retry::BackoffUpTo(seconds(10))), Some(seconds(10)));
        assert_eq!(delay(Retry::After(seconds(600))), Some(seconds(600)));
        assert_eq!(delay(Retry::After(Duration::ZERO)), Some(seconds(32)));
        assert_eq!(delay(Retry::Never), None);
    }
}
