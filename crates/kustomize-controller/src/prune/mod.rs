//! Deletes the objects that have left the build.

mod aliases;
mod claims;
mod definitions;
mod forecast;
mod holds;
mod mentions;
mod neighbours;
mod plan;
mod succession;
mod sweep;

use std::time::Duration;

use ssa::ObjectId;
use weir_api::{ConditionStatus, reason};
use weir_runtime::Failure;

pub(crate) use self::{
    forecast::Forecasts,
    plan::{Fate, Hold, is_crd},
    sweep::{Decision, Sweep},
};
use crate::{
    inventory::Inventory,
    listing::lines,
    policy::PRUNE_APPROVED,
    reconcile::{Rollout, Run},
    retry::Persistence,
};

/// True while stale objects are left in the cluster, which its message lists.
pub(crate) const PRUNE_HELD: &str = "PruneHeld";

impl Run<'_> {
    /// Returns whether something is held until the rollout is healthy.
    pub(crate) async fn prune(
        &mut self,
        rollout: &Rollout,
        desired: &Inventory,
        rolling_out: bool,
    ) -> Result<bool, Failure> {
        let inventory = self.inventory();
        let stale: Vec<_> = inventory.ids().filter(|id| !desired.contains(id)).cloned().collect();
        if stale.is_empty() || !self.object.spec.prune {
            self.pass.status_mut().inventory = Some(desired.to_api());
            self.tell_held(&[], None);
            return Ok(false);
        }
        let patience =
            self.memory.lock().pruning.left_for(&rollout.artifact.digest, self.order_timeout());
        let (artifact, build) = (Some(&rollout.artifact), Some(&*rollout.build));
        let sweep = Sweep {
            access: &rollout.access,
            stale,
            desired,
            artifact,
            build,
            rolling_out,
            patience,
        };
        let decision = self.decide(&sweep).await.map_err(|error| {
            let message = format!("cannot tell what other Kustomizations want: {error}");
            self.failure(reason::PRUNE_FAILED, Persistence::Transient, message)
        })?;
        self.check_limit(rollout, &decision, inventory.len())?;

        let swept = self.sweep(&sweep, &decision).await;
        self.tell_held(&swept.held, patience);
        if !swept.failures.is_empty() {
            return Err(self.failure(
                reason::PRUNE_FAILED,
                Persistence::Transient,
                lines(&swept.failures),
            ));
        }
        Ok(swept.held.iter().any(|(_, hold)| *hold == Hold::UntilHealthy))
    }

    /// The longest that a deletion waits for those that should come before it.
    pub(crate) fn order_timeout(&self) -> Duration {
        self.object.spec.timeout().min(self.cx.options.deletion_order_timeout).into()
    }

    /// One line per object.
    pub(crate) fn explain(&self, held: &[(ObjectId, Hold)]) -> String {
        lines(held.iter().map(|(id, hold)| format!("{id} {}", hold.explain(&self.key.namespace))))
    }

    fn check_limit(
        &mut self,
        rollout: &Rollout,
        decision: &Decision,
        inventory: usize,
    ) -> Result<(), Failure> {
        let (policy, revision, plan) =
            (&rollout.rules.policy, &rollout.artifact.revision, &decision.plan);
        let later = plan
            .held
            .iter()
            .filter(|(_, hold)| !matches!(hold, Hold::WantedBy(_) | Hold::MaybeWantedBy(_)))
            .map(|(id, _)| id);
        let doomed: Vec<_> = plan.waves.iter().flatten().chain(later).collect();
        let exceeded = policy.prune_limit.filter(|limit| !limit.allows(doomed.len(), inventory));
        let Some(limit) = exceeded.filter(|_| !policy.approves_prune(revision)) else {
            return Ok(());
        };
        let message = format!(
            "pruning {} of {inventory} objects exceeds the limit of {limit}; to go ahead, annotate with {PRUNE_APPROVED}={revision}\n{}",
            doomed.len(),
            lines(&doomed),
        );
        self.pass.set_condition(PRUNE_HELD, ConditionStatus::True, "PruneLimitExceeded", &*message);
        Err(self.failure(reason::PRUNE_FAILED, Persistence::Lasting, message))
    }

    fn tell_held(&mut self, held: &[(ObjectId, Hold)], patience: Option<Duration>) {
        let keeps_order =
            held.iter().any(|(_, hold)| matches!(hold, Hold::NeededBy(_) | Hold::InLine));
        match patience {
            Some(left) if keeps_order => self.post_lookout(tokio::time::sleep(left)),
            _ if held.iter().any(|(_, hold)| matches!(hold, Hold::Terminating(_))) => {}
            _ => self.memory.lock().pruning.reset(),
        }
        if held.is_empty() {
            self.pass.remove_condition(PRUNE_HELD);
        } else {
            self.pass.set_condition(
                PRUNE_HELD,
                ConditionStatus::True,
                reason::PROGRESSING,
                self.explain(held),
            );
        }
    }
}
