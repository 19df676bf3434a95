//! How objects are written, and what the status and the events say of it.

use serde_json::{Value, json};
use weir_lab::Object;

use crate::{manifests::*, world::*};

#[tokio::test]
async fn status_and_events_are_flux_s() {
    let world = World::new().await;
    let commit = world
        .commit([("app/a.yaml", config_map("a", "1")), ("app/web.yaml", deployment("web", "web"))])
        .await;
    let revision = format!("main@sha1:{commit}");
    let app = world
        .sync(world.kustomization("app").annotated("event.toolkit.fluxcd.io/env", "prod"))
        .await;

    let ns = world.namespace();
    assert_eq!(app["metadata"]["finalizers"], json!(["finalizers.fluxcd.io"]));
    assert_eq!(app.ready_message(), format!("Applied revision: {revision}"));
    assert_eq!(app["status"]["lastAttemptedRevision"], revision);
    assert_eq!(app["status"]["observedGeneration"], 1);
    assert_eq!(app.items("/status/conditions").len(), 1);
    assert_eq!(
        app["status"]["inventory"]["entries"],
        json!([{"id": format!("{ns}_a__ConfigMap"), "v": "v1"}, {"id": format!("{ns}_web_apps_Deployment"), "v": "v1"}])
    );
    assert_eq!(
        world.get("ConfigMap/a").await.text("/metadata/managedFields/0/manager"),
        "kustomize-controller"
    );

    let changes = world.event("app", "created").await;
    assert_eq!(
        changes["message"],
        format!("ConfigMap/{ns}/a created\nDeployment/{ns}/web created")
    );
    let finished = world.event("app", "Reconciliation finished").await;
    assert_eq!(finished["reason"], "ReconciliationSucceeded");
    assert_eq!(
        finished["metadata"]["annotations"],
        json!({
            "event.toolkit.fluxcd.io/env": "prod",
            "kustomize.toolkit.fluxcd.io/commit_status": "update",
            "kustomize.toolkit.fluxcd.io/revision": revision,
        })
    );

    world.reconcile(&ks("app")).await;
    let next = world.commit([("app/a.yaml", config_map("a", "2"))]).await;
    let app = world.applied("app", &next).await;
    let history: Vec<_> = app
        .items("/status/history")
        .iter()
        .map(|h| json!([h["metadata"]["revision"], h["totalReconciliations"]]))
        .collect();
    assert_eq!(history, [json!([format!("main@sha1:{next}"), 1]), json!([revision, 2])]);
}

#[tokio::test]
async fn ready_stays_true_through_a_pass_that_changes_nothing() {
    let world = World::new().await;
    world.commit([("app/web.yaml", deployment("web", "web"))]).await;
    world.sync(world.kustomization("app").spec("wait: true")).await;
    let recorder = world.record(&ks("app")).await;

    let handled = world.reconcile(&ks("app")).await;
    assert_eq!(
        handled["status"]["lastHandledReconcileAt"],
        handled["metadata"]["annotations"]["reconcile.fluxcd.io/requestedAt"]
    );
    world.reconcile(&ks("app")).await;
    assert!(recorder.versions().await.iter().all(Object::is_ready));
}

#[tokio::test]
async fn every_invalid_object_is_reported_with_its_file_and_line() {
    let world = World::new().await;
    let web = format!("# first line\n---\n{}", deployment("web", "web").spec("replicas: -1"));
    let secret = object("v1", "Secret", "token")
        .with("{type: kubernetes.io/tls, stringData: {x: hunter2-marker}}");
    world
        .commit([
            ("app/shop/web.yaml", web),
            ("app/token.yaml", secret.to_string()),
            ("app/ok.yaml", config_map("ok", "").to_string()),
        ])
        .await;

    let message = world.refusal(world.kustomization("app"), "ReconciliationFailed").await;
    let web = format!("app/shop/web.yaml:3: Deployment/{}/web: spec.replicas: ", world.namespace());
    assert_mentions(&message, &[&web, "app/token.yaml:1: Secret/"]);
    assert!(!message.contains("hunter2-marker"));
    assert!(!world.exists("ConfigMap/ok").await);
    assert!(inventory(&world.get(&ks("app")).await).is_empty());
}

#[tokio::test]
async fn the_inventory_holds_an_object_before_it_is_written() {
    let world = World::new().await;
    let recorder = world.record(&ks("app")).await;
    world.commit([("app/a.yaml", config_map("a", "1"))]).await;
    world.sync(world.kustomization("app")).await;

    let version = |object: &Value| object.text("/metadata/resourceVersion").parse::<u64>().unwrap();
    let listed = recorder.versions().await.into_iter().find(|app| inventory(app) == ["a"]).unwrap();
    assert!(version(&listed) < version(&world.get("ConfigMap/a").await));
}

#[tokio::test]
async fn a_misspelt_field_is_named_in_a_warning() {
    let world = World::new().await;
    world.commit([("app/web.yaml", deployment("web", "web").spec("replcas: 2"))]).await;
    world.sync(world.kustomization("app")).await;
    assert_mentions(world.event("app", "replcas").await.text("/message"), &["app/web.yaml:1"]);
}

#[tokio::test]
async fn force_recreates_only_for_an_immutable_field() {
    let world = World::new().await;
    let frozen = |name, value| config_map(name, value).with("immutable: true");
    let marked =
        |value| frozen("marked", value).annotated("kustomize.toolkit.fluxcd.io/force", "enabled");
    world.commit([("app/a.yaml", frozen("a", "1")), ("app/marked.yaml", marked("1"))]).await;
    world.sync(world.kustomization("app")).await;

    let commit = world.commit([("app/marked.yaml", marked("2"))]).await;
    world.applied("app", &commit).await;
    assert_eq!(world.value("marked").await, "2");

    world.commit([("app/a.yaml", frozen("a", "2"))]).await;
    assert_mentions(
        &world.wait_failed(&ks("app"), "ReconciliationFailed").await.ready_message(),
        &["immutable"],
    );
    world.sync(world.kustomization("app").spec("force: true")).await;
    assert_eq!(world.value("a").await, "2");

    let uid = world.uid("ConfigMap/a").await;
    world
        .commit([("app/a.yaml", frozen("a", "2").with("metadata: {labels: {'not valid': x}}"))])
        .await;
    world.wait_failed(&ks("app"), "ReconciliationFailed").await;
    assert_eq!(world.uid("ConfigMap/a").await, uid);
}

#[tokio::test]
async fn switches_and_ignore_rules_leave_live_edits_alone() {
    let world = World::with_flags(&["--override-manager=legacy"]).await;
    let switched = |name, key, value| {
        config_map(name, "git").annotated(&format!("kustomize.toolkit.fluxcd.io/{key}"), value)
    };
    world
        .commit([
            ("app/plain.yaml", config_map("plain", "git")),
            ("app/ignored.yaml", config_map("ignored", "git")),
            ("app/paused.yaml", config_map("paused", "git")),
            ("app/once.yaml", switched("once", "ssa", "IfNotPresent")),
            ("app/merged.yaml", switched("merged", "ssa", "merge")),
            ("app/never.yaml", switched("never", "ssa", "Ignore")),
        ])
        .await;
    world
        .sync(
            world
                .kustomization("app")
                .spec("ignore: [{paths: [/data/value], target: {name: ignored}}]"),
        )
        .await;
    assert!(!world.exists("ConfigMap/never").await);

    world.annotate("ConfigMap/paused", "kustomize.toolkit.fluxcd.io/reconcile", "disabled").await;
    for name in ["plain", "ignored", "paused", "once", "merged"] {
        world
            .patch_as(
                "kubectl-edit",
                &format!("ConfigMap/{name}"),
                "data: {value: edited, added: x}",
            )
            .await;
    }
    world.patch_as("legacy-tool", "ConfigMap/plain", "data: {legacy: x}").await;
    world.patch_as("operator", "ConfigMap/plain", "data: {foreign: x}").await;
    world.reconcile(&ks("app")).await;

    for (name, data) in [
        ("plain", json!({"value": "git", "foreign": "x"})),
        ("ignored", json!({"value": "edited"})),
        ("paused", json!({"value": "edited", "added": "x"})),
        ("once", json!({"value": "edited", "added": "x"})),
        ("merged", json!({"value": "git", "added": "x"})),
    ] {
        assert_eq!(world.get(&format!("ConfigMap/{name}")).await["data"], data, "{name}");
    }
}

#[tokio::test]
async fn a_suspended_kustomization_does_nothing_until_it_is_resumed() {
    let world = World::new().await;
    world.commit([("app/a.yaml", config_map("a", "1"))]).await;
    world.sync(world.kustomization("app")).await;
    world.patch(&ks("app"), "spec: {suspend: true}").await;
    let commit = world.commit([("app/a.yaml", config_map("a", "2"))]).await;

    assert_eq!(world.reconcile(&ks("app")).await["status"]["observedGeneration"], 2);
    assert_eq!(world.value("a").await, "1");
    world.patch(&ks("app"), "spec: {suspend: false}").await;
    world.applied("app", &commit).await;
}

#[tokio::test]
async fn a_transient_error_backs_off_unless_there_is_a_retry_interval() {
    let world = World::new().await;
    world.commit([("app/a.yaml", config_map("a", "${x}"))]).await;
    let app = world
        .kustomization("app")
        .spec("postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}");
    world.refusal(app.clone().spec("retryInterval: 7m"), "BuildFailed").await;
    world.controller.wait_for_log(|line| line["next"] == "7m0s").await;

    world.refusal(app.spec("retryInterval: null"), "BuildFailed").await;
    world.apply(object("v1", "ConfigMap", "vars").with("data: {x: unwatched}")).await;
    world.wait_ready(&ks("app")).await;
}

#[tokio::test]
async fn drift_is_named_and_with_a_watch_corrected_at_once() {
    let world = World::new().await;
    world.commit([("app/a.yaml", config_map("a", "git"))]).await;
    world.sync(world.kustomization("app").annotated("weir.gitops/drift", "watch")).await;

    world.patch_as("kubectl-edit", "ConfigMap/a", "data: {value: edited}").await;
    world.wait_for("ConfigMap/a", |a| a["data"]["value"] == "git").await;
    let event = world.event("app", "/data/value (kubectl-edit)").await;
    assert_eq!(event["reason"], "DriftCorrected");

    world.delete("ConfigMap/a").await;
    world.wait_exists("ConfigMap/a").await;
}

#[tokio::test]
async fn a_writer_that_fights_back_is_warned_of() {
    let world = World::new().await;
    world.commit([("app/a.yaml", config_map("a", "git"))]).await;
    world.sync(world.kustomization("app").annotated("weir.gitops/drift", "watch")).await;
    for _ in 0..4 {
        world.patch_as("rival", "ConfigMap/a", "data: {value: mine}").await;
        world.wait_for("ConfigMap/a", |a| a["data"]["value"] == "git").await;
    }
    let warning = world.event("app", "keeps changing").await;
    assert_eq!(warning["type"], "Warning");
    assert_mentions(warning.text("/message"), &["rival"]);
}

#[tokio::test]
async fn changes_can_be_grouped_and_kinds_staged() {
    let world = World::with_flags(&[
        "--feature-gates=GroupChangeLog=true,MigrateAPIVersion=true",
        "--custom-apply-stage-kinds=apps/Deployment",
    ])
    .await;
    world
        .commit([("app/a.yaml", config_map("a", "1")), ("app/web.yaml", deployment("web", "web"))])
        .await;
    let audit = world.audit();
    world.sync(world.kustomization("app")).await;

    let writes = audit.requests().user(world.controller.user()).writes();
    let order: Vec<_> = writes
        .iter()
        .map(|write| write.resource.as_str())
        .filter(|it| ["deployments", "configmaps"].contains(it))
        .collect();
    assert_eq!(order, ["deployments", "configmaps"]);
    let log =
        world.controller.wait_for_log(|line| line["msg"] == "server-side apply completed").await;
    assert_mentions(log.text("/created"), &["/a", "/web"]);
}

#[tokio::test]
async fn a_mistaken_option_stalls() {
    let world = World::new().await;
    let message = world
        .refusal(
            world.kustomization("app").annotated("weir.gitops/prune-limit", "few"),
            "InvalidConfig",
        )
        .await;
    assert_mentions(&message, &["weir.gitops/prune-limit", "a count or a percentage"]);
    assert!(world.get(&ks("app")).await.is("Stalled"));
}

#[tokio::test]
async fn watched_drift_is_corrected_during_a_health_wait_too() {
    let world = World::new().await;
    let commit = world.commit([("app/web.yaml", deployment("web", weir_lab::node::HELD))]).await;
    world
        .apply(
            world.kustomization("app").spec("wait: true").annotated("weir.gitops/drift", "watch"),
        )
        .await;
    world.checking_health("app", &commit).await;

    let uid = world.uid("Deployment/web").await;
    world.delete("Deployment/web").await;
    world.wait_for("Deployment/web", |web| web["metadata"]["uid"] != uid).await;
    world.release_pods().await;
    world.applied("app", &commit).await;
}

#[tokio::test]
async fn watched_drift_in_a_new_object_is_not_missed_while_the_apply_goes_on() {
    let world = World::new().await;
    world.commit([("app/old.yaml", config_map("old", ""))]).await;
    let app = world.kustomization("app").spec("force: true");
    world.sync(app.annotated("weir.gitops/drift", "watch")).await;

    // The apply has to make this one anew, and so lasts until its finalizer is removed.
    let slow = "{immutable: true, metadata: {finalizers: [weir.test/hold]}}";
    world.apply(config_map("slow", "theirs").with(slow)).await;
    let files =
        [("app/new.yaml", config_map("new", "git")), ("app/slow.yaml", config_map("slow", ""))];
    world.commit(files).await;
    world.wait_exists("ConfigMap/new").await;
    world.patch_as("kubectl-edit", "ConfigMap/new", "data: {value: edited}").await;
    world.patch("ConfigMap/slow", "metadata: {finalizers: null}").await;
    world.wait_for("ConfigMap/new", |new| new["data"]["value"] == "git").await;
}

#[tokio::test]
async fn a_crd_that_is_made_anew_gets_its_unchanged_objects_back() {
    let world = World::new().await;
    let group = format!("{}.test", world.namespace());
    let widget = object(&format!("{group}/v1"), "Widget", "w");
    let definition = crd(&group, "Widget", "v1");
    world.commit([("app/crd.yaml", &definition), ("app/w.yaml", &widget)]).await;
    world.sync(world.kustomization("app").spec("force: true")).await;
    world.applied("app", &world.commit([("app/a.yaml", config_map("a", ""))]).await).await;

    let commit = world.commit([("app/crd.yaml", definition.spec("scope: Cluster"))]).await;
    let app = world.applied("app", &commit).await;
    world.request("GET", &format!("/apis/{group}/v1/widgets/w"), None).await.unwrap();
    let entries = app["status"]["inventory"].to_string();
    assert!(entries.contains(&format!("\"_w_{group}_Widget\"")), "{entries}");
    world.assert_no_errors().await;
}

/// The write may have landed, and the watch may be late to show it.
#[tokio::test]
async fn a_revert_after_a_failed_write_is_not_skipped() {
    let (world, proxy) = World::behind_proxy().await;
    world.commit([("app/a.yaml", config_map("a", "1"))]).await;
    world.sync(world.kustomization("app")).await;
    proxy.refuse(1, |call| call.is_write() && call.is_about("a"));
    world.commit([("app/a.yaml", config_map("a", "2"))]).await;
    world.wait_failed(&ks("app"), "ReconciliationFailed").await;

    let audit = world.audit();
    world.applied("app", &world.commit([("app/a.yaml", config_map("a", "1"))]).await).await;
    assert!(!audit.requests().user(world.user().name()).name("a").is_empty());
}

#[tokio::test]
async fn a_status_that_cannot_be_written_is_not_blamed_on_the_commit() {
    let (world, proxy) = World::behind_proxy().await;
    let commit = world.commit([("app/README", "")]).await;
    // The first is only waiting, and the second has succeeded.
    for (name, spec) in [("waiting", "dependsOn: [{name: nobody}]"), ("app", "path: app")] {
        proxy.refuse(1, move |call| call.is_about(name) && call.is_about("status"));
        world.apply(world.kustomization(name).spec(spec)).await;
        let event = world.event(name, "cannot write the status").await;
        assert!(!event.to_string().contains(&commit), "{event}");
    }
    world.applied("app", &commit).await;
}
