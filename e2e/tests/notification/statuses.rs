//! Commit statuses, from statuses and events that the tests write in place of kustomize-controller.

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use weir_e2e::chaos::Proxy;
use weir_e2e::gitlab::{self, GitLab};
use weir_lab::{Component, Controller, Object, Reply, Sandbox};

use crate::forge::Forge;
use crate::world::*;

const A: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
const B: &str = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb";
const C: &str = "cccccccccccccccccccccccccccccccccccccccc";

const SUCCEEDED: &str = "ReconciliationSucceeded";
const FAILED: &str = "HealthCheckFailed";
const CAUSE: &str = "Deployment/apps/web: image not found";
const OPEN: &str = "/metadata/annotations/weir.gitops~1open-statuses";

/// The Kustomization `web`, an Alert for it, and their forge.
struct Scene {
    sandbox: Sandbox,
    forge: Forge,
}

impl Scene {
    async fn new() -> Self {
        let (sandbox, forge) = (Sandbox::new().await, Forge::start());
        alert(&sandbox, "forge", forge.provider(&sandbox).await).await;
        kustomization(&sandbox, "web").await;
        Self { sandbox, forge }
    }

    async fn with_pending() -> Self {
        let scene = Self::new().await;
        scene.sandbox.annotate("Provider/forge", "weir.gitops/pending", "true").await;
        scene
    }

    async fn start(&self) -> Controller {
        self.sandbox.start(Component::Notification).await
    }

    async fn set(&self, commit: &str, reason: &str) {
        set(&self.sandbox, "web", commit, reason, CAUSE).await;
    }

    /// Returns once the controller has dealt with every status that was written before.
    async fn settle(&self, name: &str) {
        kustomization(&self.sandbox, name).await;
        set(&self.sandbox, name, A, SUCCEEDED, "").await;
        self.forge.wait_for_states(name, A, &["success"]).await;
    }

    fn event(&self, commit: &str, severity: &str, reason: &str, message: &str) -> Value {
        let mut metadata = json!({ REVISION: format!("main@sha1:{commit}") });
        if reason == SUCCEEDED {
            metadata["kustomize.toolkit.fluxcd.io/commit_status"] = json!("update");
        }
        extended(
            event(&self.sandbox, message),
            json!({ "severity": severity, "reason": reason, "metadata": metadata }),
        )
    }

    /// An event of a HelmRelease that is annotated with commit `A`.
    fn release_event(&self, severity: &str, reason: &str) -> Value {
        let mut event = self.event(A, severity, reason, reason);
        event["involvedObject"]["apiVersion"] = json!("helm.toolkit.fluxcd.io/v2");
        event["involvedObject"]["kind"] = json!("HelmRelease");
        extended(
            event,
            json!({ "metadata": { "event.toolkit.fluxcd.io/commit": A, "helm.toolkit.fluxcd.io/revision": "1.2.3" } }),
        )
    }
}

async fn set(sandbox: &Sandbox, name: &str, commit: &str, reason: &str, message: &str) {
    let revision = format!("main@sha1:{commit}");
    let ready = match reason {
        SUCCEEDED => "True",
        "Progressing" => "Unknown",
        _ => "False",
    };
    let ready = json!({
        "type": "Ready", "status": ready, "reason": reason, "message": message,
        "observedGeneration": 1, "lastTransitionTime": "2026-01-02T03:04:05Z",
    });
    let mut status = json!({ "conditions": [ready], "lastAttemptedRevision": revision });
    if reason == SUCCEEDED {
        status["lastAppliedRevision"] = json!(revision);
    }
    sandbox.patch_status(&format!("Kustomization/{name}"), status).await;
}

#[tokio::test]
async fn a_commit_has_no_status_until_its_verdict() {
    let scene = Scene::new().await;
    scene.set(A, SUCCEEDED).await;
    let controller = scene.start().await;
    assert_eq!(
        scene.forge.wait_for_states("web", A, &["success"]).await,
        "reconciliation succeeded"
    );

    for reason in ["DependencyNotReady", "Progressing", "HealthCheckCanceled", "ArtifactFailed"] {
        scene.set(B, reason).await;
        let mut event = scene.event(B, "info", reason, reason);
        event["metadata"]["event.toolkit.fluxcd.io/commit"] = json!(B);
        post(&controller, &event).await;
    }
    // Not even a success event counts against the status.
    post(&controller, &scene.event(B, "info", SUCCEEDED, "late")).await;
    scene.settle("first").await;
    assert!(scene.forge.states("web", B).is_empty());

    scene.set(B, FAILED).await;
    post(&controller, &scene.event(B, "error", FAILED, CAUSE)).await;
    scene.settle("second").await;
    assert_eq!(
        scene.forge.wait_for_states("web", B, &["failure"]).await,
        format!("health check failed: {CAUSE}")
    );
    let provider = scene.sandbox.get("Provider/forge").await;
    let context = format!("kustomization/web/{}", &provider.text("/metadata/uid")[..8]);
    assert_eq!(scene.forge.statuses("web", B)[0]["context"], context);
}

#[tokio::test]
async fn fail_succeed_and_fail_ends_red_although_the_second_call_is_slow() {
    let scene = Scene::new().await;
    scene.set(A, FAILED).await;
    scene.start().await;
    scene.forge.wait_for_states("web", A, &["failure"]).await;

    scene.forge.stall();
    scene.set(A, SUCCEEDED).await;
    scene.forge.wait_for(|request| request.json()["state"] == "success").await;
    scene.set(A, FAILED).await;
    scene.forge.resume();
    scene.forge.wait_for_states("web", A, &["failure", "success", "failure"]).await;
}

#[tokio::test]
async fn a_call_that_lands_after_it_was_given_up_is_put_right() {
    let scene = Scene::new().await;
    scene.set(A, FAILED).await;
    scene.start().await;
    scene.forge.wait_for_states("web", A, &["failure"]).await;

    scene.forge.script([Reply::status(504)]);
    scene.forge.stall();
    scene.set(A, SUCCEEDED).await;
    let lost = scene.forge.wait_for(|request| request.json()["state"] == "success").await;
    scene.set(A, FAILED).await;
    scene.forge.take_requests();
    scene.forge.resume();
    // The controller has looked, seen red, and been content.
    scene.settle("later").await;
    scene.forge.wait_for(|request| request.method == "GET").await;
    scene.forge.land(&lost);
    weir_lab::eventually("red", || async {
        scene.forge.states("web", A).pop().filter(|state| state == "failure")
    })
    .await;
}

#[tokio::test]
async fn a_status_arrives_after_the_forge_or_the_controller_was_down() {
    let scene = Scene::new().await;
    let controller = scene.start().await;
    scene.settle("up").await;
    scene.forge.stop();
    scene.set(A, FAILED).await;
    scene.set(B, SUCCEEDED).await;
    assert!(
        warning(&scene.sandbox, "forge", "NotificationDispatchFailed")
            .await
            .contains("failed to send the status")
    );
    scene.forge.resume();
    scene.forge.wait_for_states("web", A, &["failure"]).await;
    scene.forge.wait_for_states("web", B, &["success"]).await;

    controller.kill().await;
    scene.set(C, FAILED).await;
    controller.restart().await;
    scene.forge.wait_for_states("web", C, &["failure"]).await;
}

#[tokio::test]
async fn many_kustomizations_cost_one_post_each_across_intervals_and_a_restart() {
    let scene = Scene::new().await;
    let (sandbox, forge) = (&scene.sandbox, &scene.forge);
    let names: Vec<_> = (0..120).map(|number| format!("app-{number}")).collect();
    stream::iter(&names).for_each_concurrent(8, |name| kustomization(sandbox, name)).await;
    let controller = scene.start().await;
    for interval in 0..10 {
        let message = format!("Reconciliation finished in {interval}ms");
        let pass = async |name: &String| {
            // Flux turns Ready to Unknown on every pass.
            if interval == 5 {
                set(sandbox, name, A, "Progressing", "").await;
            }
            set(sandbox, name, A, SUCCEEDED, &message).await;
            let mut event = scene.event(A, "info", SUCCEEDED, &message);
            event["involvedObject"]["name"] = json!(name);
            post(&controller, &event).await;
        };
        stream::iter(&names).for_each_concurrent(8, pass).await;
    }
    scene.settle("before-restart").await;
    assert_eq!([forge.count("GET"), forge.count("POST")], [1, 120 + 1]);

    forge.take_requests();
    controller.restart().await;
    scene.settle("zz-after-restart").await;
    assert_eq!([forge.count("GET"), forge.count("POST")], [2, 1]);
}

#[tokio::test]
async fn a_shared_context_is_not_green_before_all_are_judged() {
    let scene = Scene::new().await;
    let sandbox = &scene.sandbox;
    let shared = json!({ "spec": { "commitStatusExpr": "'kustomization/web/shared'" } });
    sandbox.patch("Provider/forge", &*shared.to_string()).await;
    kustomization(sandbox, "api").await;
    set(sandbox, "api", A, SUCCEEDED, "").await;
    scene.set(A, FAILED).await;
    scene.start().await;
    scene.forge.wait_for_states("web", A, &["failure"]).await;
    assert_eq!(scene.forge.count("POST"), 1);
}

#[tokio::test]
async fn pending_is_opt_in_and_always_closed() {
    let scene = Scene::with_pending().await;
    let (sandbox, forge) = (&scene.sandbox, &scene.forge);
    let controller = scene.start().await;
    scene.set(A, "Progressing").await;
    forge.wait_for_states("web", A, &["pending"]).await;
    scene.set(A, "HealthCheckCanceled").await;
    scene.set(B, "Progressing").await;
    assert_eq!(
        forge.wait_for_states("web", A, &["pending", "error"]).await,
        "superseded by bbbbbbbb"
    );
    forge.wait_for_states("web", B, &["pending"]).await;

    controller.kill().await;
    scene.set(C, "Progressing").await;
    controller.restart().await;
    forge.wait_for_states("web", B, &["pending", "error"]).await;
    forge.wait_for_states("web", C, &["pending"]).await;

    sandbox.delete("Kustomization/web").await;
    assert_eq!(
        forge.wait_for_states("web", C, &["pending", "error"]).await,
        "the Kustomization was deleted"
    );
    sandbox.wait_for("Provider/forge", |provider| provider.text(OPEN).is_empty()).await;

    kustomization(sandbox, "last").await;
    set(sandbox, "last", A, "Progressing", "").await;
    forge.wait_for_states("last", A, &["pending"]).await;
    sandbox
        .wait_for("Provider/forge", |provider| !provider.items("/metadata/finalizers").is_empty())
        .await;
    sandbox.delete("Provider/forge").await;
    sandbox.wait_gone("Provider/forge").await;
    assert_eq!(forge.states("last", A), ["pending", "error"]);
}

#[tokio::test]
async fn gitlab_sees_only_transitions_that_it_allows() {
    let (sandbox, gitlab) = (Sandbox::new().await, GitLab::start());
    sandbox.secret("gitlab", [("token", gitlab::TOKEN)]).await;
    alert(
        &sandbox,
        "gitlab",
        json!({ "type": "gitlab", "address": gitlab.address(), "secretRef": { "name": "gitlab" } }),
    )
    .await;
    sandbox.annotate("Provider/gitlab", "weir.gitops/pending", "true").await;
    kustomization(&sandbox, "web").await;
    let controller = sandbox.start(Component::Notification).await;

    set(&sandbox, "web", A, "Progressing", "building").await;
    gitlab.wait_for(A, "pending").await;
    controller.restart().await;
    for (commit, reason, state) in [
        (A, "Progressing", "pending"),
        (A, FAILED, "failed"),
        (A, "Progressing", "failed"),
        (B, "Progressing", "pending"),
        (C, SUCCEEDED, "success"),
    ] {
        set(&sandbox, "web", commit, reason, "checking").await;
        gitlab.wait_for(commit, state).await;
    }
    gitlab.wait_for(B, "canceled").await;
    assert_eq!(
        [gitlab.states(A), gitlab.states(B)],
        [["pending", "failed"], ["pending", "canceled"]]
    );
}

#[tokio::test]
async fn other_objects_are_judged_by_their_events() {
    let scene = Scene::new().await;
    let controller = scene.start().await;
    let mut states = Vec::new();
    for (severity, reason, state) in [
        ("error", "UpgradeFailed", "failure"),
        ("info", "UpgradeSucceeded", "success"),
        ("error", "UpgradeFailed", "failure"),
    ] {
        post(&controller, &scene.release_event(severity, reason)).await;
        states.push(state);
        scene.forge.wait_for_states("web", A, &states).await;
    }
    for reason in ["RollbackSucceeded", "DependencyNotReady", "HealthCheckCanceled", "Progressing"]
    {
        post(&controller, &scene.release_event("info", reason)).await;
    }
    scene.settle("last").await;
    assert_eq!(scene.forge.states("web", A), states);
}

#[tokio::test]
async fn a_commit_annotation_does_not_inherit_the_earlier_verdict() {
    let scene = Scene::new().await;
    scene.set(A, SUCCEEDED).await;
    let controller = scene.start().await;
    scene.sandbox.annotate("Kustomization/web", "event.toolkit.fluxcd.io/commit", B).await;
    scene.settle("first").await;
    assert!(scene.forge.states("web", B).is_empty());

    let mut event = scene.event(A, "info", SUCCEEDED, "done");
    event["metadata"]["event.toolkit.fluxcd.io/commit"] = json!(B);
    post(&controller, &event).await;
    scene.forge.wait_for_states("web", B, &["success"]).await;
}

#[tokio::test]
async fn flux_s_missing_path_blames_the_new_commit_and_a_deleted_object_nothing() {
    let scene = Scene::new().await;
    scene.set(A, SUCCEEDED).await;
    let controller = scene.start().await;
    scene.forge.wait_for_states("web", A, &["success"]).await;

    let message = "kustomization path not found: stat ./web";
    set(&scene.sandbox, "web", A, "ArtifactFailed", message).await;
    post(&controller, &scene.event(B, "error", "ArtifactFailed", message)).await;
    assert_eq!(
        scene.forge.wait_for_states("web", B, &["failure"]).await,
        format!("artifact failed: {message}")
    );

    let mut late = scene.event(C, "error", "ArtifactFailed", message);
    late["involvedObject"]["uid"] =
        scene.sandbox.get("Kustomization/web").await["metadata"]["uid"].clone();
    scene.sandbox.delete("Kustomization/web").await;
    scene.settle("first").await;
    post(&controller, &late).await;
    scene.settle("second").await;
    assert_eq!(
        [scene.forge.states("web", A), scene.forge.states("web", C)],
        [vec!["success"], vec![]]
    );
}

#[tokio::test]
async fn an_oci_artifact_reports_on_the_commit_that_it_was_built_from() {
    let scene = Scene::new().await;
    let sandbox = &scene.sandbox;
    let provider = scene.forge.provider(sandbox).await;
    let expression =
        json!({ "commitStatusExpr": "event.metadata.env + '/' + event.involvedObject.name" });
    alert_with(
        sandbox,
        "forge",
        extended(provider, expression),
        json!({ "eventMetadata": { "env": "prod" } }),
    )
    .await;
    sandbox.patch("Kustomization/web", "spec: {sourceRef: {kind: OCIRepository}}").await;
    sandbox
        .apply("{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: repo}, spec: {interval: 1h, url: 'oci://r.test/a'}}")
        .await;
    let digest = format!("sha256:{}", "d".repeat(64));
    let artifact = json!({
        "path": "p", "url": "u", "digest": digest, "revision": digest, "lastUpdateTime": "2026-01-02T03:04:05Z",
        "metadata": { "org.opencontainers.image.revision": format!("main@sha1:{B}") },
    });
    sandbox.patch_status("OCIRepository/repo", json!({ "artifact": artifact })).await;
    scene.set(A, "BuildFailed").await;
    sandbox.patch_status("Kustomization/web", json!({ "lastAttemptedRevision": digest })).await;

    // Only the source knows the commit, so a failure to read it must not be the end.
    let proxy = Proxy::calm(sandbox.user()).await;
    proxy.refuse(1, |call| call.is_about("ocirepositories"));
    sandbox.controller(Component::Notification).arg(proxy.flag()).start().await;
    scene.forge.wait_for_states("web", B, &["failure"]).await;
    assert_eq!(scene.forge.statuses("web", B)[0]["context"], "prod/web");
    assert!(proxy.has_refused());
}

#[tokio::test]
async fn only_the_leader_reports_and_its_successor_repeats_nothing() {
    let scene = Scene::new().await;
    let lease = [
        "--enable-leader-election",
        "--leader-election-retry-period=500ms",
        "--leader-election-lease-duration=1h",
        "--leader-election-renew-deadline=50m",
    ];
    let leader = scene.sandbox.controller(Component::Notification).args(lease).start().await;
    scene.settle("elected").await;
    let standby = scene.sandbox.controller(Component::Notification).args(lease).start().await;
    scene.set(A, FAILED).await;
    post(&standby, &scene.event(A, "error", FAILED, CAUSE)).await;
    scene.forge.wait_for_states("web", A, &["failure"]).await;

    leader.stop().await;
    scene.settle("zz-succeeded").await;
    assert_eq!(scene.forge.count("POST"), 3);
}
