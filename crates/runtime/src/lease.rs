//! Leader election on a Lease, compatible with client-go's.
//!
//! No clocks are compared: a standby times a leader's silence on its own monotonic clock, and
//! every write carries the resourceVersion that it was based on.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use kube::{Api, api::PostParams};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::{backoff::jitter, describe, flags::ElectionOptions};

/// Flux's name for the lease, so that Flux and Weir never lead at once.
pub(crate) fn name(controller: &str, shard_selector: &str) -> String {
    match shard_selector {
        "" => format!("{controller}-leader-election"),
        selector => {
            format!("{controller}-leader-election-{}", hex::encode(&Sha256::digest(selector)[..4]))
        }
    }
}

/// When a leader must stop writing. Clients check it before each write, because a process that was
/// paused can resume in the middle of a reconcile before the elector notices.
#[derive(Clone, Default)]
pub(crate) struct Fence(Arc<Mutex<Option<Instant>>>);

impl Fence {
    pub(crate) fn is_closed(&self) -> bool {
        self.closes_at().is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn closes_at(&self) -> Option<Instant> {
        *self.0.lock()
    }

    fn close_at(&self, deadline: Instant) {
        *self.0.lock() = Some(deadline);
    }
}

pub(crate) struct Elector {
    api: Api<Lease>,
    name: String,
    identity: String,
    options: ElectionOptions,
    fence: Fence,
    /// Another holder's record, and since when it has looked like this.
    seen: Option<(LeaseSpec, Instant)>,
}

impl Elector {
    pub(crate) fn new(
        api: Api<Lease>,
        name: String,
        host: &str,
        options: ElectionOptions,
        fence: Fence,
    ) -> Self {
        let identity = format!("{host}_{:016x}", fastrand::u64(..));
        Self { api, name, identity, options, fence, seen: None }
    }

    /// Returns once this process leads.
    pub(crate) async fn acquire(&mut self) {
        while !matches!(
            timeout(self.options.renew_deadline.into(), self.claim()).await,
            Ok(Some(true))
        ) {
            sleep(jitter(self.options.retry_period.into(), 20)).await;
        }
        tracing::info!(lease = self.name, "acquired the leader lease");
    }

    /// Returns once this process no longer leads.
    pub(crate) async fn hold(&mut self) {
        while let Some(deadline) = self.fence.closes_at().filter(|_| !self.fence.is_closed()) {
            let renewal = async {
                sleep(self.options.retry_period.into()).await;
                self.claim().await
            };
            if timeout_at(deadline, renewal).await == Ok(Some(false)) {
                self.fence.close_at(Instant::now());
            }
        }
    }

    /// Lets a standby take over without waiting for the lease to run out.
    pub(crate) async fn release(&self) -> kube::Result<()> {
        if !self.options.release_on_cancel || self.fence.closes_at().is_none() {
            return Ok(());
        }
        self.fence.close_at(Instant::now());
        match self.vacate().await {
            // The last renewal was still on its way.
            Err(kube::Error::Api(status)) if status.is_conflict() => self.vacate().await,
            done => done,
        }
    }

    async fn vacate(&self) -> kube::Result<()> {
        let mut lease = self.api.get(&self.name).await?;
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.as_ref() == Some(&self.identity) {
            spec.holder_identity = Some(String::new());
            spec.lease_duration_seconds = Some(1);
            self.api.replace(&self.name, &PostParams::default(), &lease).await?;
        }
        Ok(())
    }

    /// Whether this process holds the lease now, or `None` if the API server did not tell.
    async fn claim(&mut self) -> Option<bool> {
        // Standbys count from our write, so we count from before it.
        let began = Instant::now();
        match self.try_claim().await {
            Ok(held) => {
                if held {
                    self.fence.close_at(began + self.options.renew_deadline.into());
                }
                Some(held)
            }
            Err(kube::Error::Api(status)) if status.code == 409 => None,
            Err(error) => {
                tracing::error!(
                    lease = self.name,
                    error = describe(&error),
                    "cannot claim the leader lease"
                );
                None
            }
        }
    }

    async fn try_claim(&mut self) -> kube::Result<bool> {
        let mut lease = self.api.get_opt(&self.name).await?.unwrap_or_else(|| Lease {
            metadata: ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() },
            spec: None,
        });
        let record = lease.spec.take().unwrap_or_default();
        self.seen.take_if(|(seen, _)| *seen != record);
        let (_, since) = self.seen.get_or_insert_with(|| (record.clone(), Instant::now()));
        if !is_open_to(&self.identity, &record, since.elapsed()) {
            return Ok(false);
        }
        let term = self.options.lease_duration.into();
        lease.spec = Some(claimed(record, &self.identity, term, jiff::Timestamp::now()));
        match lease.metadata.resource_version {
            Some(_) => self.api.replace(&self.name, &PostParams::default(), &lease).await?,
            None => self.api.create(&PostParams::default(), &lease).await?,
        };
        Ok(true)
    }
}

fn is_open_to(candidate: &str, record: &LeaseSpec, unchanged_for: Duration) -> bool {
    let holder = record.holder_identity.as_deref().unwrap_or_default();
    let term = record.lease_duration_seconds.and_then(|seconds| u64::try_from(seconds).ok());
    holder.is_empty()
        || holder == candidate
        || unchanged_for > Duration::from_secs(term.unwrap_or(0))
}

fn claimed(mut record: LeaseSpec, holder: &str, term: Duration, now: jiff::Timestamp) -> LeaseSpec {
    if record.holder_identity.as_deref() != Some(holder) {
        record.holder_identity = Some(holder.to_owned());
        record.acquire_time = Some(MicroTime(now));
        record.lease_transitions =
            Some(record.lease_transitions.map_or(0, |n| n.saturating_add(1)));
    }
    record.renew_time = Some(MicroTime(now));
    record.lease_duration_seconds =
        Some(term.as_millis().div_ceil(1000).try_into().unwrap_or(i32::MAX));
    record
}

#[cfg(test)]
mod tests {
    use super::*;

    const TERM: Duration = Duration::from_secs(35);

    #[test]
    fn a_leader_with_a_wrong_clock_keeps_its_lease() {
        let record = claimed(LeaseSpec::default(), "a", TERM, jiff::Timestamp::UNIX_EPOCH);
        assert!(is_open_to("a", &record, Duration::ZERO));
        assert!(!is_open_to("b", &record, TERM));
        assert!(is_open_to("b", &record, TERM + Duration::from_millis(1)));
    }

    #[test]
    fn only_a_new_holder_counts_as_a_transition() {
        let claim = |record, holder| claimed(record, holder, TERM, jiff::Timestamp::UNIX_EPOCH);
        let renewed = claim(claim(LeaseSpec::default(), "a"), "a");
        assert_eq!(renewed.lease_transitions, Some(0));
        assert_eq!(claim(renewed, "b").lease_transitions, Some(1));
    }

    #[test]
    fn a_shard_has_a_lease_of_its_own() {
        assert_eq!(name("source-controller", ""), "source-controller-leader-election");
        assert_eq!(name("source-controller", "abc"), "source-controller-leader-election-ba7816bf");
    }
}
