//! What is pruned, when, and what never is.

use serde_json::json;
use weir_lab::{Object, node};

use crate::{manifests::*, world::*};

#[tokio::test]
async fn only_what_is_ours_and_unmarked_is_pruned() {
    let world = World::new().await;
    let kept = config_map("kept", "").annotated("kustomize.toolkit.fluxcd.io/prune", "disabled");
    world
        .commit([
            ("app/README", json!("")),
            ("app/x/a.yaml", config_map("a", "")),
            ("app/x/kept.yaml", kept),
            ("app/x/taken.yaml", config_map("taken", "")),
        ])
        .await;
    world.sync(world.kustomization("app")).await;
    world
        .patch("ConfigMap/taken", "metadata: {labels: {kustomize.toolkit.fluxcd.io/name: other}}")
        .await;

    let app = world.applied("app", &world.remove(&["app/x"]).await).await;
    assert!(inventory(&app).is_empty());
    assert!(!world.exists("ConfigMap/a").await);
    assert!(world.exists("ConfigMap/kept").await && world.exists("ConfigMap/taken").await);
    assert_mentions(
        world.event("app", "/a deleted").await.text("/message"),
        &["/kept skipped", "/taken skipped"],
    );
}

#[tokio::test]
async fn without_prune_a_stale_object_is_forgotten() {
    let world = World::new().await;
    world.commit([("app/a.yaml", config_map("a", "")), ("app/b.yaml", config_map("b", ""))]).await;
    world.sync(world.kustomization("app").spec("prune: false")).await;
    assert_eq!(inventory(&world.applied("app", &world.remove(&["app/a.yaml"]).await).await), ["b"]);
    assert!(world.exists("ConfigMap/a").await);
}

#[tokio::test]
async fn weir_s_namespace_and_one_that_holds_wanted_objects_stay() {
    let world = World::new().await;
    let shop = world.unique("shop");
    world
        .commit([
            ("base/README", json!("")),
            ("base/x/own.yaml", namespace(world.namespace())),
            ("base/x/shop.yaml", namespace(&shop)),
            ("app/README", json!("")),
            ("app/a.yaml", config_map("a", "")),
        ])
        .await;
    world.sync(world.kustomization("base").spec("targetNamespace: null")).await;
    world.sync(world.kustomization("app").spec(json!({"targetNamespace": shop}))).await;

    let base = world.applied("base", &world.remove(&["base/x"]).await).await;
    assert_eq!(inventory(&base), [&shop]);
    assert_mentions(
        &base.condition("PruneHeld").unwrap().message,
        &["holds objects of Kustomization/"],
    );
    for name in [world.namespace(), &shop] {
        assert_eq!(world.get(&format!("Namespace/{name}")).await.text("/status/phase"), "Active");
    }

    world.remove(&["app/a.yaml"]).await;
    world.wait_gone(&format!("Namespace/{shop}")).await;
    world
        .wait_for(&ks("base"), |base| {
            inventory(base).is_empty() && base.condition("PruneHeld").is_none()
        })
        .await;
}

#[tokio::test]
async fn stale_configuration_outlives_the_rollout() {
    let world = World::new().await;
    let files = |config, image| {
        [("app/config.yaml", config_map(config, "")), ("app/web.yaml", deployment("web", image))]
    };
    world.commit(files("old", "web")).await;
    world.commit([("app/account.yaml", object("v1", "ServiceAccount", "old"))]).await;
    world.sync(world.kustomization("app").spec("wait: true")).await;

    let commit = world.change(files("new", node::HELD), &["app/account.yaml"]).await;
    assert!(inventory(&world.checking_health("app", &commit).await).contains(&"old"));
    assert!(world.exists("ConfigMap/old").await && !world.exists("ServiceAccount/old").await);

    world.release_pods().await;
    assert_eq!(inventory(&world.applied("app", &commit).await), ["new", "web"]);
    assert!(!world.exists("ConfigMap/old").await);
}

#[tokio::test]
async fn a_prune_above_the_limit_waits_for_approval() {
    for limit in ["1", "25%"] {
        let world = World::new().await;
        let file = |path, name| (path, config_map(name, ""));
        world
            .commit([
                file("app/a.yaml", "a"),
                file("app/b.yaml", "b"),
                file("app/c.yaml", "c"),
                file("app/d.yaml", "d"),
            ])
            .await;
        world.sync(world.kustomization("app").annotated("weir.gitops/prune-limit", limit)).await;
        let earlier = world.remove(&["app/a.yaml"]).await;
        world.applied("app", &earlier).await;

        let commit = world.remove(&["app/b.yaml", "app/c.yaml"]).await;
        let held =
            world.wait_condition(&ks("app"), "PruneHeld", "True", "PruneLimitExceeded").await;
        assert_mentions(
            &held.condition("PruneHeld").unwrap().message,
            &["/b", "/c", "weir.gitops/prune-approved", &commit],
        );
        world.annotate(&ks("app"), "weir.gitops/prune-approved", &earlier).await;
        assert!(!world.reconcile(&ks("app")).await.is_ready());
        assert!(world.exists("ConfigMap/b").await);

        world
            .annotate(&ks("app"), "weir.gitops/prune-approved", &format!("main@sha1:{commit}"))
            .await;
        assert_eq!(inventory(&world.applied("app", &commit).await), ["d"]);
    }
}

#[tokio::test]
async fn custom_resources_finish_before_their_operator_and_crd() {
    let world = World::new().await;
    let group = format!("{}.test", world.namespace());
    let widget = object(&format!("{group}/v1"), "Widget", "w")
        .with("metadata: {finalizers: [widgets.test/cleanup]}");
    world
        .commit([
            ("app/README", json!("")),
            ("app/x/crd.yaml", crd(&group, "Widget", "v1")),
            ("app/x/operator.yaml", deployment("operator", "operator")),
            ("app/x/w.yaml", widget),
            ("app/x/installer.yaml", world.kustomization("installer")),
            ("installer/a.yaml", deployment("installed", "operator")),
        ])
        .await;
    world.sync(world.kustomization("app").spec("wait: true")).await;

    let app = world.applied("app", &world.remove(&["app/x", "installer"]).await).await;
    world.waiting("installer", "is still pruning").await;
    assert_mentions(&app.condition("PruneHeld").unwrap().message, &["widgets.test/cleanup"]);
    assert_eq!(inventory(&app).len(), 4);
    assert!(
        world.exists("Deployment/operator").await && world.exists("Deployment/installed").await
    );

    world.patch(&format!("Widget.{group}/w"), "metadata: {finalizers: null}").await;
    world.wait_gone("Deployment/operator").await;
    world.wait_for(&ks("app"), |app| inventory(app).is_empty()).await;
    world.assert_no_errors().await;
}

#[tokio::test]
async fn a_stuck_finalizer_holds_the_rest_only_for_a_while() {
    let world = World::with_flags(&["--deletion-order-timeout=1s"]).await;
    let group = format!("{}.test", world.namespace());
    world.apply(crd(&group, "Widget", "v1")).await;
    let widget = object(&format!("{group}/v1"), "Widget", "w")
        .with("metadata: {finalizers: [widgets.test/never]}");
    world
        .commit([
            ("app/README", json!("")),
            ("app/x/w.yaml", widget),
            ("app/x/a.yaml", config_map("a", "")),
        ])
        .await;
    world.sync(world.kustomization("app")).await;

    world.remove(&["app/x"]).await;
    world.wait_gone("ConfigMap/a").await;
    world.wait_for(&ks("app"), |app| inventory(app) == ["w"]).await;
}

#[tokio::test]
async fn an_object_that_two_groups_serve_survives_a_move_between_them() {
    let (world, proxy) = World::behind_proxy().await;
    let subject = json!({"kind": "Pod", "namespace": world.namespace(), "name": "web"});
    let event = |api_version, fields| {
        let same = "{eventTime: '2026-01-02T03:04:05.000000Z', type: Normal, reason: R, action: A, reportingInstance: i}";
        object(api_version, "Event", "e").with(same).with(fields)
    };
    let new = event("events.k8s.io/v1", json!({"regarding": subject, "reportingController": "c"}));
    let old = event("v1", json!({"involvedObject": subject, "reportingComponent": "c"}));
    world.commit([("app/e.yaml", new), ("app/a.yaml", config_map("a", ""))]).await;
    world.sync(world.kustomization("app")).await;
    let uid = world.uid("Event/e").await;

    // While that cannot be told, it stays, and the rest is pruned.
    proxy.refuse(1, |call| call.is_about("events.k8s.io") && call.is_about("e"));
    world.change([("app/e.yaml", old)], &["app/a.yaml"]).await;
    assert_eq!(inventory(&world.wait_failed(&ks("app"), "PruneFailed").await), ["e", "e"]);

    let app = world.reconcile(&ks("app")).await;
    assert_eq!(inventory(&app), ["e"]);
    assert_eq!(world.uid("Event/e").await, uid);
}
