//! Leader election and fail-over.

use weir_e2e::chaos::Proxy;
use weir_e2e::pipeline::{KUSTOMIZATION, Pipeline, SOURCE};
use weir_lab::{Component, Controller, Object, Sandbox, Signal, eventually};

use crate::{config_map, deliver, deliver_first};

/// Long enough that a busy machine does not cost a healthy leader its lease.
const SHORT_LEASE: [&str; 2] =
    ["--leader-election-lease-duration=12s", "--leader-election-renew-deadline=11s"];
/// Longer than any test waits.
const LONG_LEASE: [&str; 2] =
    ["--leader-election-lease-duration=1h", "--leader-election-renew-deadline=50m"];

/// Starts a leader, and then its standby.
async fn pair(sandbox: &Sandbox, component: Component, lease: [&str; 2]) -> [Controller; 2] {
    let replica = || {
        let election = ["--enable-leader-election", "--leader-election-retry-period=500ms"];
        sandbox.controller(component).args(election).args(lease).start()
    };
    let leader = replica().await;
    eventually("a leader", || async { leads(&leader).await.then_some(()) }).await;
    [leader, replica().await]
}

async fn leads(controller: &Controller) -> bool {
    controller.metrics().await.get("leader_election_master_status", &[]) == Some(1.0)
}

#[tokio::test]
async fn standbys_write_nothing_and_take_over_at_once_from_a_leader_that_stops() {
    let pipeline = Pipeline::new(Sandbox::new().await);
    let sandbox = &pipeline.sandbox;
    let audit = sandbox.audit();
    let mut pairs = Vec::new();
    for component in Component::ALL {
        pairs.push(pair(sandbox, component, LONG_LEASE).await);
    }
    deliver_first(&pipeline).await;

    let requests = audit.requests();
    for [_, standby] in &pairs {
        assert!(!leads(standby).await);
        let writes = requests.user(standby.user()).writes();
        assert!(writes.is_empty(), "{writes:#?}");
    }

    for [leader, _] in &pairs {
        assert!(leader.stop().await.success());
    }
    deliver(&pipeline, "new").await;
    for component in Component::ALL {
        let lease = sandbox.get(&format!("Lease/{}-leader-election", component.name())).await;
        assert_eq!(lease["spec"]["leaseTransitions"], 1);
    }
}

#[tokio::test]
async fn standbys_replace_a_killed_leader_and_a_frozen_one_which_never_writes_again() {
    let pipeline = Pipeline::new(Sandbox::new().await);
    let sandbox = &pipeline.sandbox;
    sandbox.start(Component::Notification).await;
    let [killed, source] = pair(sandbox, Component::Source, SHORT_LEASE).await;
    let [frozen, _] = pair(sandbox, Component::Kustomize, SHORT_LEASE).await;
    deliver_first(&pipeline).await;

    // A request that is already on its way cannot be held back, so let the last one land.
    sandbox
        .wait_for_event(KUSTOMIZATION, |event| event["reason"] == "ReconciliationSucceeded")
        .await;
    killed.kill().await;
    frozen.process().signal(Signal::STOP);
    let sha = pipeline.push(&[("new.yaml", &config_map("new"))], &[]).await;
    pipeline.gitlab.wait_for(&sha, "success").await;
    assert!(sandbox.get(SOURCE).await.text("/status/artifact/url").starts_with(&source.url()));

    // It wakes to a new revision and a request, and still believes that it leads.
    sandbox.request_reconcile(KUSTOMIZATION).await;
    let audit = sandbox.audit();
    frozen.process().signal(Signal::CONT);
    assert!(!frozen.process().wait().await.success());
    let writes = audit
        .requests()
        .user(frozen.user())
        .writes()
        .filter(|request| request.resource != "leases");
    assert!(writes.is_empty(), "{writes:#?}");
}

#[tokio::test]
async fn a_lease_is_released_even_if_its_last_renewal_lands_late() {
    let sandbox = Sandbox::new().await;
    let proxy = Proxy::calm(sandbox.user()).await;
    let timing = ["lease-duration=1h", "renew-deadline=50m", "retry-period=20m"];
    let flags = timing.map(|flag| format!("--leader-election-{flag}"));
    let builder = sandbox.controller(Component::Source).arg("--enable-leader-election");
    let leader = builder.args(flags).arg(proxy.flag()).start().await;
    eventually("a leader", || async { leads(&leader).await.then_some(()) }).await;

    proxy.refuse_with(409, 2, |call| call.is_about("leases"));
    assert!(leader.stop().await.success() && proxy.has_refused());
    let lease = sandbox.get("Lease/source-controller-leader-election").await;
    assert_eq!(lease["spec"]["holderIdentity"], "");
}
