//! The four faults that Weir was founded on.

use serde_json::{Value, json};
use weir_lab::{Object, node};

use crate::{manifests::*, world::*};

const RELEASE: &str = "HelmRelease/app";

async fn helm_release(world: &World, cpu: &str) -> Value {
    world.apply(crd("helm.toolkit.fluxcd.io", "HelmRelease", "v2")).await;
    world
        .wait_condition(
            "CustomResourceDefinition/helmreleases.helm.toolkit.fluxcd.io",
            "Established",
            "True",
            "",
        )
        .await;
    object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "app").spec(json!({"values": {"cpu": cpu}}))
}

/// Writes what helm-controller would.
async fn report(world: &World, generation: i64, type_: &str, message: &str) {
    let condition = json!({"type": type_, "status": "True", "observedGeneration": generation, "message": message});
    world
        .patch_status(RELEASE, json!({"observedGeneration": generation, "conditions": [condition]}))
        .await;
}

/// The revisions for which `name` has announced success.
async fn successes(world: &World, name: &str) -> Vec<String> {
    let events = world.events(&ks(name)).await;
    let metadata = events.iter().map(|event| &event["metadata"]["annotations"]);
    let successes = metadata
        .filter(|metadata| metadata["kustomize.toolkit.fluxcd.io/commit_status"] == "update");
    successes.map(|metadata| metadata["kustomize.toolkit.fluxcd.io/revision"].to_string()).collect()
}

#[tokio::test]
async fn a_bad_value_is_never_green() {
    let world = World::new().await;
    world.open(true).await;
    let child = world.kustomization("child").spec("wait: true").spec(behind_gate());
    let good = world
        .commit([
            ("parent/child.yaml", child),
            ("child/app.yaml", helm_release(&world, "10m").await),
        ])
        .await;
    world.apply(world.kustomization("parent").spec("wait: true")).await;
    world.wait_exists(RELEASE).await;
    report(&world, 1, "Ready", "installed").await;
    world.applied("parent", &good).await;
    let recorders = [world.record(&ks("parent")).await, world.record(&ks("child")).await];

    // The parent goes first, while the child awaits a dependency.
    world.open(false).await;
    let bad = world.commit([("child/app.yaml", helm_release(&world, "10mm").await)]).await;
    world.checking_health("parent", &bad).await;
    world.wait_failed(&ks("child"), "DependencyNotReady").await;
    // The release still shows its earlier Ready, and the wait is interrupted.
    world.open(true).await;
    world.checking_health("child", &bad).await;
    world.request_reconcile(&ks("child")).await;
    world.event("child", "a reconcile was requested").await;
    // helm-controller has seen the generation, but not yet replaced the condition.
    world.patch_status(RELEASE, "observedGeneration: 2").await;

    report(&world, 2, "Stalled", "quantities must match the regular expression").await;
    for name in ["child", "parent"] {
        assert_mentions(
            &world.wait_failed(&ks(name), "HealthCheckFailed").await.ready_message(),
            &["quantities must match"],
        );
        world.event(name, "quantities must match").await;
        assert!(successes(&world, name).await.iter().all(|revision| revision.contains(&good)));
    }
    for recorder in recorders {
        assert!(
            recorder
                .versions()
                .await
                .iter()
                .all(|k| k.text("/status/lastAppliedRevision").contains(&good))
        );
    }
}

#[tokio::test]
async fn a_parent_does_not_wait_for_a_child_that_depends_on_it() {
    let world = World::new().await;
    let child = world.kustomization("child").spec("dependsOn: [{name: parent}]");
    world.commit([("parent/child.yaml", child), ("child/a.yaml", config_map("a", "1"))]).await;
    world.sync(world.kustomization("parent").spec("wait: true")).await;
    let commit = world.commit([("child/a.yaml", config_map("a", "2"))]).await;
    world.applied("child", &commit).await;
    world.assert_no_errors().await;
}

#[tokio::test]
async fn a_kustomization_and_its_folder_go_in_one_commit() {
    for child_first in [true, false] {
        let world = World::new().await;
        world.open(true).await;
        let nested = |name| world.kustomization(name).spec("wait: true");
        let delayed = |kustomization: Value, delay: bool| {
            if delay { kustomization.spec(behind_gate()) } else { kustomization }
        };
        world
            .commit([
                ("root/README", json!("")),
                ("root/team.yaml", delayed(nested("team"), !child_first)),
                ("team/app.yaml", delayed(nested("app"), !child_first)),
                ("app/a.yaml", config_map("a", "1")),
            ])
            .await;
        world.sync(delayed(nested("root"), child_first)).await;

        world.open(false).await;
        let commit = world.remove(&["root/team.yaml", "team", "app"]).await;
        if child_first {
            world.waiting("team", &commit).await;
            world.waiting("app", &commit).await;
            world.open(true).await;
        }
        for gone in ["ConfigMap/a", &ks("app"), &ks("team")] {
            world.wait_gone(gone).await;
        }
        world
            .wait_for(&ks("root"), |root| {
                root.ready_message().contains(&commit) && inventory(root).is_empty()
            })
            .await;
        world.assert_no_errors().await;
    }
}

#[tokio::test]
async fn a_child_never_applies_new_files_with_its_old_spec() {
    let world = World::new().await;
    world.open(true).await;
    let child = |stage| {
        world.kustomization("child").spec(json!({"postBuild": {"substitute": {"stage": stage}}}))
    };
    world
        .commit([
            ("parent/child.yaml", child("old")),
            ("child/a.yaml", config_map("a", "old ${stage}")),
        ])
        .await;
    world.sync(world.kustomization("parent").spec("wait: true").spec(behind_gate())).await;
    let recorder = world.record("ConfigMap/a").await;

    world.open(false).await;
    let commit = world
        .commit([
            ("parent/child.yaml", child("new")),
            ("child/a.yaml", config_map("a", "new ${stage}")),
        ])
        .await;
    world.waiting("child", &commit).await;
    world.open(true).await;
    world.applied("parent", &commit).await;
    let values: Vec<_> =
        recorder.versions().await.iter().map(|a| a.text("/data/value").to_owned()).collect();
    assert_eq!(values, ["old old", "new new"]);
}

#[tokio::test]
async fn the_hold_ends_when_the_parent_is_suspended_failing_or_late() {
    let world = World::with_flags(&["--parent-timeout=2s"]).await;
    world.open(true).await;
    let parent = world.kustomization("parent").spec(behind_gate());
    world
        .commit([
            ("parent/self.yaml", parent.clone()),
            ("parent/child.yaml", world.kustomization("child")),
            ("child/README", json!("")),
        ])
        .await;
    world.sync(parent).await;
    world.wait_ready(&ks("child")).await;

    world.open(false).await;
    world.applied("child", &world.commit([("child/README", "late")]).await).await;

    let world = World::new().await;
    world
        .commit([("parent/child.yaml", world.kustomization("child")), ("child/README", json!(""))])
        .await;
    world.sync(world.kustomization("parent").spec("wait: true")).await;
    world.applied("child", &world.commit([("parent/broken.yaml", "}")]).await).await;
    world.patch(&ks("parent"), "spec: {suspend: true}").await;
    world.applied("child", &world.commit([("child/README", "suspended")]).await).await;
}

#[tokio::test]
async fn a_path_that_is_really_wrong_fails_promptly_and_prunes_nothing() {
    let world = World::new().await;
    let child = world.kustomization("child").spec("path: apps/shop");
    world.commit([("parent/child.yaml", child), ("apps/shop/a.yaml", config_map("a", "1"))]).await;
    world.sync(world.kustomization("parent").spec("wait: true")).await;

    world.change([("apps/store/a.yaml", config_map("a", "1"))], &["apps/shop"]).await;
    let message = world.wait_failed(&ks("child"), "ArtifactFailed").await.ready_message();
    assert!(message.starts_with("kustomization path not found"), "{message}");
    assert_mentions(&message, &["apps/shop", "the nearest folder is \"apps\""]);
    world.wait_failed(&ks("parent"), "HealthCheckFailed").await;
    assert!(world.exists("ConfigMap/a").await);
}

fn needing_shared(namespace: &str) -> Value {
    let container =
        json!({"name": "main", "image": "web", "envFrom": [{"configMapRef": {"name": "shared"}}]});
    deployment("web", "web")
        .with(json!({"metadata": {"namespace": namespace}}))
        .spec(json!({"template": {"spec": {"containers": [container]}}}))
}

#[tokio::test]
async fn shared_variables_arrive_the_moment_that_their_namespace_does() {
    for first in ["a", "b"] {
        let world = World::new().await;
        let shop = world.unique("shop");
        let commit = world
            .commit([
                ("a/ns.yaml", namespace(&shop)),
                ("a/web.yaml", needing_shared(&shop)),
                ("b/vars.yaml", config_map("shared", "1")),
            ])
            .await;
        let a = world.kustomization("a").spec("{wait: true, targetNamespace: null}");
        let b = world.kustomization("b").spec(json!({"targetNamespace": shop}));
        if first == "a" {
            world.apply(&a).await;
            world.checking_health("a", &commit).await;
        } else {
            assert_mentions(
                &world.refusal(b.clone(), "ReconciliationFailed").await,
                &[&shop, "not found"],
            );
        }
        world.apply(format!("{a}\n---\n{b}")).await;
        world.wait_ready(&ks("a")).await;
        world.wait_ready(&ks("b")).await;
    }
}

#[tokio::test]
async fn shared_variables_in_the_tidy_form() {
    let world = World::new().await;
    let shop = world.unique("shop");
    world
        .commit([
            ("a/web.yaml", needing_shared(&shop)),
            ("b/ns.yaml", namespace(&shop)),
            ("b/vars.yaml", config_map("shared", "1")),
        ])
        .await;
    world
        .apply(
            world
                .kustomization("a")
                .spec("{wait: true, targetNamespace: null, dependsOn: [{name: b}]}"),
        )
        .await;
    world.apply(world.kustomization("b").spec(json!({"targetNamespace": shop}))).await;
    world.wait_ready(&ks("a")).await;
    world.assert_no_errors().await;
}

#[tokio::test]
async fn an_object_is_applied_the_moment_that_its_crd_is() {
    let world = World::new().await;
    let group = format!("{}.test", world.namespace());
    world.commit([("app/w.yaml", object(&format!("{group}/v1"), "Widget", "w"))]).await;
    assert_mentions(
        &world.refusal(world.kustomization("app"), "ReconciliationFailed").await,
        &["app/w.yaml:1", "Widget"],
    );
    world.apply(crd(&group, "Widget", "v1")).await;
    world.wait_ready(&ks("app")).await;
}

#[tokio::test]
async fn suspended_objects_are_skipped_and_named_unless_the_policy_is_strict() {
    let world = World::new().await;
    let child = world.kustomization("child").spec("suspend: true");
    let paused = deployment("paused", node::HELD).spec("paused: true");
    let commit = world
        .commit([
            ("app/child.yaml", child),
            ("app/paused.yaml", paused),
            ("next/README", json!("")),
        ])
        .await;
    let app = world.kustomization("app").spec("wait: true");
    let ns = world.namespace();
    let names = [format!("Deployment/{ns}/paused"), format!("Kustomization/{ns}/child")];
    let names = [&*names[0], &*names[1], "suspended"];

    assert_mentions(&world.sync(app.clone()).await.condition("Healthy").unwrap().message, &names);
    assert_mentions(world.event("app", "Health check passed").await.text("/message"), &names);

    let failure = world
        .refusal(app.clone().annotated("weir.gitops/suspended", "fail"), "HealthCheckFailed")
        .await;
    assert_mentions(&failure, &["suspended"]);
    world.apply(world.kustomization("next").spec("dependsOn: [{name: app}]")).await;
    // Its first pass may come before the watch on other Kustomizations shows the failure.
    let is_blocked = async || {
        let ready = world.reconcile(&ks("next")).await.condition("Ready")?;
        (ready.reason == "DependencyNotReady").then_some(())
    };
    weir_lab::eventually("next to be blocked", is_blocked).await;

    world.apply(app.annotated("weir.gitops/suspended", "wait").spec("interval: 2h")).await;
    world.checking_health("app", &commit).await;
    assert!(!world.get(&ks("next")).await.is_ready());

    let blocked = world
        .refusal(
            world.kustomization("next").spec("dependsOn: [{name: child}]"),
            "DependencyNotReady",
        )
        .await;
    assert_eq!(blocked, format!("dependency '{ns}/child' is suspended and not up to date"));
}
