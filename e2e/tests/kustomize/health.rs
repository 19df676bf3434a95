//! Health checks, and what interrupts them.

use serde_json::json;
use weir_lab::{Object, node};

use crate::{manifests::*, world::*};

#[tokio::test]
async fn a_revision_is_applied_only_once_it_is_healthy() {
    let world = World::new().await;
    let commit = world.commit([("app/web.yaml", deployment("web", node::HELD))]).await;
    world.apply(world.kustomization("app").spec("wait: true")).await;
    let waiting = world.checking_health("app", &commit).await;
    assert_eq!(waiting.condition("Ready").unwrap().status, "Unknown");
    assert_eq!(waiting.text("/status/lastAppliedRevision"), "");

    world.release_pods().await;
    assert!(world.applied("app", &commit).await.is("Healthy"));
    world.event("app", "Health check passed in ").await;

    assert_eq!(world.sync(world.kustomization("app")).await.condition("Healthy"), None);
}

#[tokio::test]
async fn a_timeout_gives_the_root_cause_and_recovery_is_noticed() {
    let world = World::new().await;
    world.apply(deployment("web", node::MISSING)).await;
    world.commit([("app/a.yaml", config_map("a", "1"))]).await;
    let checks = json!({"timeout": "30s", "healthChecks": [{"kind": "Deployment", "name": "web", "namespace": world.namespace()}]});
    let message = world.refusal(world.kustomization("app").spec(checks), "HealthCheckFailed").await;
    assert_mentions(
        &message,
        &[&format!("Deployment/{}/web", world.namespace()), "ImagePullBackOff"],
    );

    world.apply(deployment("web", "fixed")).await;
    world.wait_ready(&ks("app")).await;
}

#[tokio::test]
async fn expressions_judge_custom_kinds() {
    let world = World::new().await;
    let group = format!("{}.test", world.namespace());
    let api_version = format!("{group}/v1");
    let widget = object(&api_version, "Widget", "w");
    let commit =
        world.commit([("app/crd.yaml", crd(&group, "Widget", "v1")), ("app/w.yaml", widget)]).await;
    let app = |current: &str| {
        let exprs = json!([{"apiVersion": api_version, "kind": "Widget", "current": current, "failed": "status.phase == 'Broken'"}]);
        world.kustomization("app").spec(json!({"wait": true, "healthCheckExprs": exprs}))
    };
    assert_mentions(
        &world.refusal(app("status.phase =="), "InvalidCELExpression").await,
        &["healthCheckExprs[0].current"],
    );
    assert!(world.get(&ks("app")).await.is("Stalled"));

    world.apply(app("status.phase == 'Up'")).await;
    world.checking_health("app", &commit).await;
    let widget = format!("Widget.{group}/w");
    world.patch_status(&widget, "phase: Broken").await;
    assert_mentions(
        &world.wait_failed(&ks("app"), "HealthCheckFailed").await.ready_message(),
        &["Widget/", "'failed'"],
    );
    world.patch_status(&widget, "phase: Up").await;
    world.wait_ready(&ks("app")).await;
}

#[tokio::test]
async fn an_object_is_judged_in_the_preferred_version_whichever_was_applied() {
    let world = World::new().await;
    let group = format!("{}.test", world.namespace());
    let mut definition = crd(&group, "Widget", "v1");
    let beta = definition["spec"]["versions"][0].clone().with("{name: v1beta1, storage: false}");
    definition["spec"]["versions"].as_array_mut().unwrap().push(beta);
    let widget = object(&format!("{group}/v1beta1"), "Widget", "w");
    world.commit([("app/crd.yaml", definition), ("app/w.yaml", widget)]).await;

    let failed = "apiVersion.endsWith('beta1')";
    let exprs = json!([{"apiVersion": format!("{group}/v1"), "current": "true", "failed": failed}]);
    world
        .sync(world.kustomization("app").spec(json!({"wait": true, "healthCheckExprs": exprs})))
        .await;
    world.assert_no_errors().await;
}

#[tokio::test]
async fn an_unchanged_object_that_fails_during_a_rollout_fails_the_revision() {
    let world = World::new().await;
    let group = format!("{}.test", world.namespace());
    let widget = object(&format!("{group}/v1"), "Widget", "w");
    world.commit([("app/crd.yaml", crd(&group, "Widget", "v1")), ("app/w.yaml", widget)]).await;
    world.sync(world.kustomization("app").spec("wait: true")).await;
    world.applied("app", &world.commit([("app/web.yaml", deployment("web", "web"))]).await).await;

    let commit = world.commit([("app/web.yaml", deployment("web", node::HELD))]).await;
    world.checking_health("app", &commit).await;
    let stalled = "conditions: [{type: Stalled, status: 'True', message: out of sprockets}]";
    world.patch_status(&format!("Widget.{group}/w"), stalled).await;
    world.release_pods().await;
    let app = world.wait_failed(&ks("app"), "HealthCheckFailed").await;
    assert_mentions(&app.ready_message(), &["out of sprockets"]);
    assert!(!app.text("/status/lastAppliedRevision").contains(&commit));
}

#[tokio::test]
async fn an_unchanged_job_may_reach_the_end_of_its_life_during_a_rollout() {
    let world = World::new().await;
    let pod = "{restartPolicy: Never, containers: [{name: main, image: migrate}]}";
    let spec = format!("{{ttlSecondsAfterFinished: 3600, template: {{spec: {pod}}}}}");
    world.commit([("app/job.yaml", object("batch/v1", "Job", "migrate").spec(spec))]).await;
    world.sync(world.kustomization("app").spec("wait: true")).await;
    world.applied("app", &world.commit([("app/web.yaml", deployment("web", "web"))]).await).await;

    let commit = world.commit([("app/web.yaml", deployment("web", node::HELD))]).await;
    world.checking_health("app", &commit).await;
    world.delete("Job/migrate").await;
    world.wait_gone("Job/migrate").await;
    world.release_pods().await;
    world.applied("app", &commit).await;
}

#[tokio::test]
async fn without_fail_fast_the_wait_goes_on_after_a_failure() {
    let world = World::with_flags(&["--feature-gates=DisableFailFastBehavior=true"]).await;
    let exprs = "{wait: true, healthCheckExprs: [{apiVersion: v1, kind: ConfigMap, current: 'false', failed: 'true'}]}";
    let commit = world
        .commit([
            ("app/a.yaml", config_map("a", "1")),
            ("app/web.yaml", deployment("web", node::HELD)),
        ])
        .await;
    world.apply(world.kustomization("app").spec(exprs)).await;
    world.checking_health("app", &commit).await;

    world.release_pods().await;
    let message = world.wait_failed(&ks("app"), "HealthCheckFailed").await.ready_message();
    assert!(message.contains("ConfigMap/") && !message.contains("Deployment/"), "{message}");
}

#[tokio::test]
async fn fifty_stuck_kustomizations_do_not_delay_a_healthy_one() {
    let world = World::with_flags(&["--concurrent=2"]).await;
    let commit = world.commit([("stuck/README", ""), ("fine/README", "")]).await;
    let absent = json!({"path": "stuck", "healthChecks": [{"kind": "Deployment", "name": "absent", "namespace": world.namespace()}]});
    let names: Vec<_> = (0..50).map(|n| format!("stuck-{n}")).collect();
    for name in &names {
        world.apply(world.kustomization(name).spec(&absent)).await;
    }
    for name in &names {
        world.checking_health(name, &commit).await;
    }
    world.sync(world.kustomization("fine")).await;
}

#[tokio::test]
async fn an_edit_a_request_suspension_and_deletion_each_interrupt_a_wait() {
    let world = World::new().await;
    let commit = world.commit([("app/web.yaml", deployment("web", node::HELD))]).await;
    let app = world.kustomization("app").spec("wait: true");
    let recorder = world.record(&ks("app")).await;
    world.apply(&app).await;
    world.checking_health("app", &commit).await;

    world.apply(app.clone().spec("interval: 2h")).await;
    world.event("app", "the spec changed").await;
    world.checking_health("app", &commit).await;

    world.request_reconcile(&ks("app")).await;
    world.event("app", "a reconcile was requested").await;
    // The event comes before the status, which would otherwise still show the earlier wait.
    let cancellations =
        |app: &serde_json::Value| app["status"]["history"][0]["totalReconciliations"] == 2;
    world.wait_for(&ks("app"), cancellations).await;
    world.checking_health("app", &commit).await;

    world.apply(app.clone().spec("suspend: true")).await;
    assert_eq!(world.event("app", "it was suspended").await["reason"], "HealthCheckCanceled");
    world.apply(app).await;
    world.checking_health("app", &commit).await;

    world.delete(&ks("app")).await;
    world.wait_gone(&ks("app")).await;
    assert!(!recorder.versions().await.iter().any(Object::is_ready));
    world.assert_no_errors().await;
}

#[tokio::test]
async fn after_twenty_rapid_commits_the_last_one_wins() {
    let world = World::new().await;
    let stuck = deployment("web", node::HELD).spec("replicas: 1");
    world.commit([("app/web.yaml", &stuck)]).await;
    let recorder = world.record(&ks("app")).await;
    world.apply(world.kustomization("app").spec("wait: true")).await;
    for n in 0..19 {
        world.commit([("app/n.yaml", config_map("n", &n.to_string()))]).await;
    }
    let last = world
        .commit([
            ("app/n.yaml", config_map("n", "last")),
            ("app/web.yaml", stuck.spec("replicas: 0")),
        ])
        .await;

    world.applied("app", &last).await;
    assert_eq!(world.value("n").await, "last");
    let versions = recorder.versions().await;
    assert!(
        versions.iter().filter(|app| app.is_ready()).all(|app| app.ready_message().contains(&last))
    );
}
