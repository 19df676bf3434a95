//! Cleans up after a deleted Kustomization. Like a prune, it does what it can and comes back.

use std::time::Duration;

use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use weir_api::{Artifact, kustomize::DeletionPolicy, reason};
use weir_runtime::{Failure, Notice, within_deadline};

use crate::{
    cluster::Access,
    graph::{Relations, kustomization_id},
    inventory::Inventory,
    listing::lines,
    prune::{Decision, Fate, Hold, Sweep},
    reconcile::Run,
    sources::Offer,
    wakeups::{Topic, View},
};

/// Kustomizations that are deleted within this of each other count as deleted together. No watch
/// can tell that the next `kubectl delete` is on its way.
const TOGETHER: Duration = Duration::from_secs(5);

/// How much longer each kind of wait may go on.
#[derive(Clone, Copy)]
struct Time {
    /// For others to be deleted as well.
    together: Option<Duration>,
    /// For deletions and handovers that should come first.
    order: Option<Duration>,
    /// For deleted objects to be gone.
    termination: Option<Duration>,
}

impl Time {
    fn for_neighbour(self, fate: Fate) -> Option<Duration> {
        if fate == Fate::Stays { self.together.min(self.order) } else { self.order }
    }

    fn for_hold(self, hold: &Hold, decision: &Decision) -> Option<Duration> {
        match hold {
            Hold::Contains(other) => self.for_neighbour(decision.fate(other)),
            Hold::Terminating(_) => self.termination,
            _ => self.order,
        }
    }
}

impl Run<'_> {
    pub(crate) async fn finalize(mut self) -> Result<(), Failure> {
        self.inherit().await?;
        let estate = self.clean_up().await?;
        self.leave_for_successor(&estate).await.map_err(|failure| self.blocked(failure.message))
    }

    /// Returns the objects that are left for a successor of the same name.
    pub(crate) async fn clean_up(&mut self) -> Result<Inventory, Failure> {
        let own = self.object.target().is_none().then(|| kustomization_id(&self.key));
        let stale: Vec<_> =
            self.inventory().ids().filter(|id| Some(*id) != own.as_ref()).cloned().collect();
        if !self.object.deletes_its_objects() || stale.is_empty() {
            return Ok(Inventory::default());
        }
        let time = self.time();
        self.catch_up(time)?;
        let access = match self.cx.clusters.access(&self.object).await {
            Ok(access) => access,
            // Remains hold up no namespace, so their kubeconfig may have gone with it.
            Err(why) if !self.pass.is_stored() && time.order.is_none() => {
                self.tell_orphaned(format!("{why}\n{}", lines(&stale)));
                return Ok(Inventory::default());
            }
            Err(why) => return Err(self.blocked(why)),
        };
        if !self.has_account(&access).await {
            self.tell_orphaned(lines(&stale));
            return Ok(Inventory::default());
        }
        self.cx.wakeups.subscribe(&self.key, Topic::Source(self.object.source()));
        let artifact = self.usable_artifact();
        let desired = &Inventory::default();
        let mut sweep = Sweep {
            access: &access,
            stale,
            desired,
            artifact: artifact.as_ref(),
            build: None,
            rolling_out: false,
            patience: time.order,
        };
        let decision = match self.decide(&sweep).await {
            // A source that stays unreachable must not keep the Kustomization for ever.
            Err(_) if time.order.is_none() && self.pass.is_stored() => {
                sweep.artifact = None;
                self.decide(&sweep).await
            }
            decision => decision,
        };
        let decision = decision.map_err(|error| {
            self.blocked(format!("cannot tell what other Kustomizations want: {error}"))
        })?;
        self.let_dependants_go_first(&decision, time)?;

        let swept = self.sweep(&sweep, &decision).await;
        if !swept.failures.is_empty() {
            return Err(self.blocked(lines(&swept.failures)));
        }
        // A successor can come only once this one is gone, and the neighbours may be waiting for it.
        if decision.has_successor {
            return Ok(self.inventory());
        }
        if let Some(left) =
            swept.held.iter().filter_map(|(_, hold)| time.for_hold(hold, &decision)).min()
        {
            let message =
                format!("Deletion is waiting; {}\n{}", self.way_out(), self.explain(&swept.held));
            return Err(Failure::waiting(reason::PROGRESSING, message, left));
        }
        let mut left_behind = swept.held;
        left_behind.retain(|(_, hold)| !matches!(hold, Hold::Terminating(_)));
        if !left_behind.is_empty() {
            self.tell_orphaned(self.explain(&left_behind));
        }
        Ok(Inventory::default())
    }

    pub(crate) fn usable_artifact(&self) -> Option<Artifact> {
        match self.cx.sources.offer(&self.object.source()) {
            Offer::Artifact(artifact) if self.may_use_source() => Some(artifact),
            _ => None,
        }
    }

    fn tell_orphaned(&self, objects: String) {
        // An Event cannot be made in a namespace that is going.
        tracing::warn!(objects, "objects are left in the cluster");
        let message = format!("Left in the cluster:\n{objects}");
        self.pass.publish(Notice::warning("ObjectsOrphaned", message));
    }

    fn time(&self) -> Time {
        let awaits = self.object.spec.deletion_policy == DeletionPolicy::WaitForTermination;
        let clock = &mut self.memory.lock().finalizing;
        Time {
            together: clock.left(TOGETHER),
            order: clock.left(self.order_timeout()),
            termination: clock.left(self.object.spec.timeout().into()).filter(|_| awaits),
        }
    }

    /// A successor is made before its predecessor is deleted, so a watch that shows the deletion
    /// shows the successor too.
    fn catch_up(&mut self, time: Time) -> Result<(), Failure> {
        let view = View::new(&self.cx.all);
        let is_behind = self.pass.is_stored() && !self.is_up_to_date(&view);
        let Some(left) = time.order.filter(|_| is_behind) else { return Ok(()) };
        view.wake_on_change(&self.cx.wakeups, &self.key);
        Err(self.pass.defer("the watch on other Kustomizations is behind", left))
    }

    /// Without its account the Kustomization could never delete anything, so it lets go.
    async fn has_account(&self, access: &Access) -> bool {
        let Some(account) = &access.account else { return true };
        let accounts =
            Api::<ServiceAccount>::namespaced(access.cluster.client.clone(), &account.namespace);
        let is_gone =
            matches!(within_deadline(accounts.get_metadata_opt(&account.name)).await, Ok(None));
        if is_gone {
            let message = format!(
                "ServiceAccount '{account}' does not exist, so the objects are left in the cluster"
            );
            self.pass.publish(Notice::error(reason::PRUNE_FAILED, message));
        }
        !is_gone
    }

    fn let_dependants_go_first(&self, decision: &Decision, time: Time) -> Result<(), Failure> {
        let awaited = decision
            .dependants
            .iter()
            .filter_map(|(other, fate)| Some((time.for_neighbour(*fate)?, other)));
        let Some((left, other)) = awaited.max() else { return Ok(()) };
        self.follow_neighbour(decision, other);
        let who = if other.namespace == self.key.namespace {
            format!("Kustomization/{other}")
        } else {
            "one in another namespace".into()
        };
        let message =
            format!("Deletion is waiting for {who}, which depends on it; {}", self.way_out());
        Err(Failure::waiting(reason::PROGRESSING, message, left))
    }

    /// Retried with back-off whatever `retryInterval` says, since a namespace may be waiting to go.
    pub(crate) fn blocked(&self, cause: String) -> Failure {
        Failure::new(reason::PRUNE_FAILED, format!("Deletion failed; {}\n{cause}", self.way_out()))
    }

    fn way_out(&self) -> String {
        let step = match self.pass.is_stored() {
            true => "set spec.deletionPolicy to Orphan".to_owned(),
            false => format!("delete {}", self.cx.estates.place(&self.object)),
        };
        format!("to let go and leave the objects, {step}")
    }
}
