//! Cost follows the change, and skipping never misses drift.

use serde_json::{Value, json};
use weir_lab::{ApiRequests, Audit, Lab, Object, Sandbox, Signal};

use crate::{manifests::*, world::*};

fn managed(world: &World, audit: &Audit) -> ApiRequests {
    let requests = audit.requests().user(world.controller.user());
    requests.filter(|request| {
        ["configmaps", "deployments"].contains(&&*request.resource) && request.verb != "watch"
    })
}

async fn count(world: &World, metric: &str) -> f64 {
    world.controller.metrics().await.get(metric, &[]).unwrap()
}

/// Waits until the timer has driven two more passes, of which the second began after this call.
async fn two_passes(world: &World) {
    let passes =
        |app: &Value| app["status"]["history"][0]["totalReconciliations"].as_i64().unwrap_or(0);
    let before = passes(&world.get(&ks("app")).await);
    world.wait_for(&ks("app"), |app| passes(app) >= before + 2).await;
}

/// Waits until passes cost nothing, which they do once the watches have caught up.
async fn settle(world: &World) {
    weir_lab::eventually("a pass without requests", || async {
        let audit = world.audit();
        two_passes(world).await;
        managed(world, &audit).is_empty().then_some(())
    })
    .await;
}

#[tokio::test]
async fn one_changed_file_costs_one_download_one_build_and_three_requests() {
    let world = World::new().await;
    let names: Vec<_> = (0..5).map(|n| format!("app{n}")).collect();
    let files: Vec<_> = names
        .iter()
        .flat_map(|app| {
            (0..4).map(move |n| (format!("{app}/{n}.yaml"), config_map(&format!("{app}-{n}"), "1")))
        })
        .collect();
    world.commit(files.iter().map(|(path, file)| (path.as_str(), file))).await;
    for name in &names {
        world.sync(world.kustomization(name).spec("wait: true")).await;
    }
    let change = async |files: Vec<(&str, Value)>| {
        let audit = world.audit();
        let commit = world.commit(files).await;
        for name in &names {
            world.applied(name, &commit).await;
        }
        audit
    };
    // The watch may be a moment behind the first apply.
    for round in 0.. {
        if managed(&world, &change(vec![("README", json!(round))]).await).is_empty() {
            break;
        }
    }

    let (downloads, builds) = (
        count(&world, "weir_artifact_downloads_total").await,
        count(&world, "weir_builds_total").await,
    );
    let audit = change(vec![("app2/1.yaml", config_map("app2-1", "2"))]).await;
    assert_eq!(world.value("app2-1").await, "2");
    assert_eq!(count(&world, "weir_artifact_downloads_total").await - downloads, 1.0);
    assert_eq!(count(&world, "weir_builds_total").await - builds, 1.0);
    assert_eq!(managed(&world, &audit).len(), 3);
    assert_eq!(
        audit
            .requests()
            .user(world.controller.user())
            .filter(|it| it.resource.starts_with("kustomizations"))
            .len(),
        6
    );
}

#[tokio::test]
async fn idle_passes_cost_nothing_and_miss_no_drift() {
    let world = World::new().await;
    world
        .commit([
            ("app/a.yaml", config_map("a", "git")),
            ("app/web.yaml", deployment("web", "web").spec("{replicas: 0, minReadySeconds: 1}")),
        ])
        .await;
    world.sync(world.kustomization("app").spec("{interval: 100ms, wait: true}")).await;

    for (reference, edit, pointer, wanted) in [
        ("ConfigMap/a", "data: {value: edited}", "/data/value", json!("git")),
        ("ConfigMap/a", "data: null", "/data/value", json!("git")),
        ("Deployment/web", "spec: {minReadySeconds: 2}", "/spec/minReadySeconds", json!(1)),
        ("Deployment/web", "spec: {minReadySeconds: null}", "/spec/minReadySeconds", json!(1)),
        ("Deployment/web", "metadata: {labels: {added: x}}", "/metadata/labels/added", Value::Null),
        (
            "Deployment/web",
            "metadata: {labels: null}",
            "/metadata/labels/kustomize.toolkit.fluxcd.io~1name",
            json!("app"),
        ),
        (
            "Deployment/web",
            "{metadata: {managedFields: [{}]}, spec: {minReadySeconds: 3}}",
            "/spec/minReadySeconds",
            json!(1),
        ),
    ] {
        settle(&world).await;
        world.patch_as("kubectl-edit", reference, edit).await;
        world
            .wait_for(reference, |live| *live.pointer(pointer).unwrap_or(&Value::Null) == wanted)
            .await;
    }

    settle(&world).await;
    let twin = config_map("a", "recreated").with(
        json!({"metadata": {"labels": world.get("ConfigMap/a").await["metadata"]["labels"]}}),
    );
    world.delete("ConfigMap/a").await;
    world.apply(twin).await;
    world.wait_for("ConfigMap/a", |a| a["data"]["value"] == "git").await;
    settle(&world).await;
    world.delete("ConfigMap/a").await;
    world.wait_exists("ConfigMap/a").await;
}

#[tokio::test]
async fn drift_behind_a_broken_watch_is_not_missed() {
    let lab = Lab::start().await;
    let world = World::in_sandbox(Sandbox::on(&lab).await, &[]).await;
    let files = ["a", "b"].map(|name| (format!("app/{name}.yaml"), config_map(name, "git")));
    world.commit(files.iter().map(|(path, file)| (path.as_str(), file))).await;
    world.sync(world.kustomization("app").spec("interval: 100ms")).await;
    settle(&world).await;

    // The watch ends before these changes, and the controller has no chance to renew it.
    world.controller.process().signal(Signal::STOP);
    lab.restart_api_server().await;
    world.patch("ConfigMap/a", "data: {value: edited}").await;
    world.delete("ConfigMap/b").await;
    world.controller.process().signal(Signal::CONT);

    world.wait_for("ConfigMap/a", |a| a["data"]["value"] == "git").await;
    world.wait_exists("ConfigMap/b").await;
    settle(&world).await;
}

#[tokio::test]
async fn a_changed_variable_and_a_new_file_are_not_missed() {
    let world = World::new().await;
    world.secret("vars", [("x", "1")]).await;
    world.commit([("app/a.yaml", config_map("a", "${x}"))]).await;
    world
        .sync(
            world.kustomization("app").spec(
                "{interval: 100ms, postBuild: {substituteFrom: [{kind: Secret, name: vars}]}}",
            ),
        )
        .await;
    settle(&world).await;

    world.secret("vars", [("x", "2")]).await;
    world.wait_for("ConfigMap/a", |a| a["data"]["value"] == "2").await;
    world.commit([("app/deep/new.yaml", config_map("new", ""))]).await;
    world.wait_exists("ConfigMap/new").await;
}

#[tokio::test]
async fn skipping_does_not_hide_an_object_that_has_turned_unhealthy() {
    let world = World::new().await;
    let group = format!("{}.test", world.namespace());
    world
        .commit([
            ("app/crd.yaml", crd(&group, "Widget", "v1")),
            ("app/w.yaml", object(&format!("{group}/v1"), "Widget", "w")),
        ])
        .await;
    world.sync(world.kustomization("app").spec("{interval: 100ms, wait: true}")).await;
    two_passes(&world).await;

    world
        .patch_status(
            &format!("Widget.{group}/w"),
            "conditions: [{type: Stalled, status: 'True', message: broke}]",
        )
        .await;
    assert_mentions(
        &world.wait_failed(&ks("app"), "HealthCheckFailed").await.ready_message(),
        &["broke"],
    );
}

#[tokio::test]
async fn a_request_a_restart_and_the_hour_each_bring_a_full_check() {
    let world = World::new().await;
    world.commit([("app/a.yaml", config_map("a", ""))]).await;
    world.sync(world.kustomization("app").spec("interval: 100ms")).await;
    let dry_runs = |world: &World, audit: &Audit| {
        managed(world, audit).filter(|request| request.is_dry_run()).len()
    };

    settle(&world).await;
    let audit = world.audit();
    world.reconcile(&ks("app")).await;
    assert!(dry_runs(&world, &audit) >= 1);

    settle(&world).await;
    let audit = world.audit();
    world.controller.restart().await;
    two_passes(&world).await;
    assert!(dry_runs(&world, &audit) >= 1);
    assert!(managed(&world, &audit).writes().is_empty());

    let world = World::with_flags(&["--full-check-interval=1s"]).await;
    world.commit([("app/a.yaml", config_map("a", ""))]).await;
    world.sync(world.kustomization("app").spec("interval: 100ms")).await;
    let audit = world.audit();
    weir_lab::eventually("four full checks", || async {
        (dry_runs(&world, &audit) >= 4).then_some(())
    })
    .await;
}

#[tokio::test]
async fn without_the_right_to_watch_every_pass_checks_in_full() {
    let sandbox = Sandbox::new().await;
    let confined =
        sandbox.lab().user(&format!("system:serviceaccount:{}:weir", sandbox.namespace()));
    sandbox.apply(binding("cluster-admin", sandbox.namespace(), "weir")).await;
    let world = World::in_sandbox(sandbox, &[]).await;
    world.controller.stop().await;
    world.controller(weir_lab::Component::Kustomize).user(confined).start().await;

    world.commit([("app/a.yaml", config_map("a", "git"))]).await;
    world.sync(world.kustomization("app").spec("interval: 100ms")).await;
    two_passes(&world).await;
    world.patch("ConfigMap/a", "data: {value: edited}").await;
    world.wait_for("ConfigMap/a", |a| a["data"]["value"] == "git").await;
}

/// Each request in flight has a connection of its own, which then stays open.
#[tokio::test]
async fn healthy_kustomizations_report_a_commit_in_turns() {
    let world = World::new().await;
    let names: Vec<_> = (0..40).map(|n| format!("app{n}")).collect();
    world.commit([("app/a.yaml", config_map("a", ""))]).await;
    for name in &names {
        let spec = json!({"path": "app", "namePrefix": name, "wait": true});
        world.sync(world.kustomization(name).spec(spec)).await;
    }
    let before = count(&world, "process_open_fds").await;
    let commit = world.commit([("README", json!("news"))]).await;
    for name in &names {
        world.applied(name, &commit).await;
    }
    let opened = count(&world, "process_open_fds").await - before;
    assert!(opened < 16.0, "four workers opened {opened} connections");
}
