//! The time between a deleted Kustomization and the successor that a revert brings back.

use serde_json::{Value, json};
use weir_lab::{Component, Lab, Object, Sandbox, eventually};

use crate::{manifests::*, world::*};

const KEPT: &str = "ConfigMap/kept";

/// `parent` has renamed `app`, which is being deleted, and whose new self does not get to start.
struct Rename<'a> {
    world: &'a World,
    app: Value,
    /// The ConfigMap that `app` will leave.
    estate: String,
}

impl<'a> Rename<'a> {
    /// Leaves `parent` behind the closed gate, so that it makes no successor.
    async fn begin(world: &'a World, app: Value) -> Self {
        let files = [
            ("gate/README", json!("")),
            ("parent/README", json!("")),
            ("parent/app.yaml", app.clone()),
            ("app/README", json!("")),
            ("app/kept.yaml", config_map("kept", "precious")),
        ];
        world.open(true).await;
        let commit = world.commit(files).await;
        world.sync(world.kustomization("parent").spec(behind_gate())).await;
        let uid = world.applied("app", &commit).await.text("/metadata/uid").to_owned();

        let renamed = app.clone().with(json!({"metadata": {"name": "renamed"}})).spec(stuck());
        world.applied("parent", &world.commit([("parent/app.yaml", renamed)]).await).await;
        world.waiting("app", "is wanted by").await;
        world.open(false).await;
        Self { world, app, estate: format!("ConfigMap/weir-estate-{uid}") }
    }

    /// Returns once nothing but the estate knows of the objects.
    async fn revert(&self, spec: Value) {
        self.world.commit([("parent/app.yaml", self.app.clone().spec(spec))]).await;
        self.world.wait_gone(&ks("app")).await;
        self.world.waiting("app", "awaits a successor").await;
        assert!(self.world.exists(&self.estate).await);
    }

    /// Waits for a whole pass that begins after now, and that leaves the estate open.
    async fn is_still_open(&self) {
        let passes = || self.world.controller.logs().matches("awaits a successor").count();
        for _ in 0..2 {
            let before = passes();
            self.world.patch(&self.estate, format!("metadata: {{labels: {{n: n{before}}}}}")).await;
            eventually("another pass", || async { (passes() > before).then_some(()) }).await;
        }
    }
}

fn stuck() -> Value {
    json!({"dependsOn": [{"name": "nobody"}]})
}

fn app(world: &World) -> Value {
    world.kustomization("app").spec("retryInterval: null")
}

async fn restart(world: &World) {
    world.controller.kill().await;
    world.controller.restart().await;
}

#[tokio::test]
async fn a_successor_answers_for_what_it_never_got_to_apply() {
    for goes_too in [false, true] {
        let world = World::new().await;
        let rename = Rename::begin(&world, app(&world)).await;
        let uid = world.uid(KEPT).await;
        rename.revert(stuck()).await;
        restart(&world).await;

        world.open(true).await;
        world.wait_gone(&rename.estate).await;
        assert_eq!(inventory(&world.get(&ks("app")).await), ["kept"]);
        assert_eq!(world.uid(KEPT).await, uid);

        match goes_too {
            true => world.remove(&["app/kept.yaml", "parent/app.yaml"]).await,
            false => world.change([("parent/app.yaml", &rename.app)], &["app/kept.yaml"]).await,
        };
        world.wait_gone(KEPT).await;
    }
}

#[tokio::test]
async fn objects_go_if_no_successor_is_coming_after_all() {
    for cause in ["a commit", "a commit during a crash", "the parent's deletion"] {
        let world = World::new().await;
        let rename = Rename::begin(&world, app(&world)).await;
        rename.revert(json!({})).await;
        assert!(world.exists(KEPT).await);

        match cause {
            "a commit" => drop(world.remove(&["parent/app.yaml", "app"]).await),
            "the parent's deletion" => world.delete(&ks("parent")).await,
            _ => {
                world.controller.kill().await;
                world.remove(&["parent/app.yaml", "app"]).await;
                world.controller.restart().await;
            }
        }
        world.wait_gone(&rename.estate).await;
        assert!(!world.exists(KEPT).await, "{cause}");
    }
}

#[tokio::test]
async fn nothing_goes_while_it_cannot_be_told_whether_a_successor_comes() {
    let world = World::new().await;
    let rename = Rename::begin(&world, app(&world)).await;
    let uid = world.uid(KEPT).await;
    rename.revert(json!({})).await;

    world.patch(&ks("parent"), "spec: {suspend: true}").await;
    rename.is_still_open().await;
    world.patch(&ks("parent"), "spec: {suspend: false}").await;

    world.commit([("parent/typo.yaml", "kind: [")]).await;
    rename.is_still_open().await;
    world.remove(&["parent/typo.yaml"]).await;

    world.commit([("parent/app.yaml", rename.app.clone().spec("sourceRef: {name: other}"))]).await;
    rename.is_still_open().await;
    world.commit([("parent/app.yaml", &rename.app)]).await;

    let spec = world.get("GitRepository/repo").await["spec"].take();
    world.delete("GitRepository/repo").await;
    world.wait_gone("GitRepository/repo").await;
    rename.is_still_open().await;
    world.apply(object("source.toolkit.fluxcd.io/v1", "GitRepository", "repo").spec(spec)).await;

    world.open(true).await;
    world.wait_gone(&rename.estate).await;
    assert_eq!(world.uid(KEPT).await, uid);
}

#[tokio::test]
async fn remains_are_not_judged_by_a_commit_that_was_taken_back() {
    let (world, proxy) = World::behind_proxy().await;
    let rename = Rename::begin(&world, app(&world)).await;
    let uid = world.uid(KEPT).await;
    rename.revert(json!({})).await;

    world.patch(&ks("parent"), "spec: {suspend: true}").await;
    rename.is_still_open().await;
    let without_app = world.change([("witness/README", "")], &["parent/app.yaml"]).await;
    world.apply(world.kustomization("witness")).await;
    world.applied("witness", &without_app).await;

    proxy.hold_watches_of("gitrepositories");
    world.commit([("parent/app.yaml", &rename.app)]).await;
    world.patch(&ks("parent"), "spec: {suspend: false}").await;
    rename.is_still_open().await;

    proxy.release();
    world.open(true).await;
    world.wait_gone(&rename.estate).await;
    assert_eq!(world.uid(KEPT).await, uid);
}

#[tokio::test]
async fn no_timeout_ends_an_estate_whose_artifact_cannot_be_read() {
    let world = World::new().await;
    let rename = Rename::begin(&world, app(&world)).await;
    let uid = world.uid(KEPT).await;
    rename.revert(json!({})).await;
    world.controller.kill().await;

    let flags = ["--deletion-order-timeout=0", "--artifact-max-unpacked-size=1"];
    let blind = Sandbox::controller(&world, Component::Kustomize).args(flags).start().await;
    let refusal = world.event("app", "cannot tell whether it returns").await;
    assert_mentions(refusal.text("/message"), &["limit of 1 bytes"]);
    blind.stop().await;

    world.controller.restart().await;
    world.open(true).await;
    world.wait_gone(&rename.estate).await;
    assert_eq!(world.uid(KEPT).await, uid);
}

#[tokio::test]
async fn the_shard_that_matches_its_labels_goes_on_with_an_estate() {
    let world = World::new().await;
    let rename = Rename::begin(&world, app(&world)).await;
    rename.revert(json!({})).await;
    world.controller.kill().await;
    world.remove(&["parent/app.yaml", "app"]).await;

    let shard = Sandbox::controller(&world, Component::Kustomize);
    shard.arg("--watch-label-selector=!sharding.fluxcd.io/key").start().await;
    world.wait_gone(&rename.estate).await;
    assert!(!world.exists(KEPT).await);
}

#[tokio::test]
async fn a_controller_leaves_an_estate_of_a_namespace_that_it_does_not_watch() {
    let world = World::new().await;
    let rename = Rename::begin(&world, app(&world)).await;
    rename.revert(json!({})).await;

    let elsewhere = World::new().await;
    let estate = world.get(&rename.estate).await;
    let labels =
        json!({"metadata": {"labels": estate["metadata"]["labels"]}, "data": estate["data"]});
    elsewhere.apply(object("v1", "ConfigMap", estate.text("/metadata/name")).with(labels)).await;
    elsewhere.commit([("own/README", "")]).await;
    elsewhere.sync(elsewhere.kustomization("own")).await;
    elsewhere.controller.stop().await;
    assert!(elsewhere.controller.log_records().iter().all(|line| line["name"] != "app"));
    assert!(elsewhere.exists(&rename.estate).await && world.exists(KEPT).await);
}

#[tokio::test]
async fn an_object_can_move_on_from_an_estate() {
    let world = World::new().await;
    let rename = Rename::begin(&world, app(&world)).await;
    let uid = world.uid(KEPT).await;
    rename.revert(json!({})).await;

    let moved = [("parent/kept.yaml", config_map("kept", "precious"))];
    let commit = world.change(moved, &["parent/app.yaml", "app"]).await;
    world.waiting("app", &format!("delete ConfigMap/{}/weir-estate", world.namespace())).await;
    world.open(true).await;
    world.applied("parent", &commit).await;
    world.wait_gone(&rename.estate).await;
    assert_eq!(world.uid(KEPT).await, uid);
}

#[tokio::test]
async fn an_object_can_move_to_one_that_waits_for_the_successor() {
    let world = World::new().await;
    world.commit([("user/README", "")]).await;
    let rename = Rename::begin(&world, app(&world)).await;
    let uid = world.uid(KEPT).await;
    world.apply(world.kustomization("user").spec("dependsOn: [{name: app}]")).await;

    let files = [("parent/app.yaml", rename.app), ("user/kept.yaml", config_map("kept", "moved"))];
    let commit = world.change(files, &["app/kept.yaml"]).await;
    world.open(true).await;
    world.applied("user", &commit).await;
    world.wait_for(&ks("app"), |app| app.is_ready() && inventory(app).is_empty()).await;
    assert_eq!(world.uid(KEPT).await, uid);
}

#[tokio::test]
async fn a_parent_that_returns_does_not_wait_for_a_child_that_waits_for_its_successor() {
    let world = World::new().await;
    let files = [
        ("app/child.yaml", world.kustomization("child")),
        ("app/old.yaml", config_map("old", "")),
        ("child/moved.yaml", config_map("moved", "")),
    ];
    world.commit(files).await;
    // Once its parent is being deleted, it would no longer start.
    world.sync(world.kustomization("child")).await;
    let rename = Rename::begin(&world, app(&world)).await;
    let uid = world.uid("ConfigMap/moved").await;

    let files = [("parent/app.yaml", rename.app), ("app/moved.yaml", config_map("moved", ""))];
    let commit = world.change(files, &["app/child.yaml", "app/old.yaml", "child"]).await;
    world.open(true).await;
    world.applied("app", &commit).await;
    for gone in [&ks("child"), "ConfigMap/old"] {
        world.wait_gone(gone).await;
    }
    assert_eq!(world.uid("ConfigMap/moved").await, uid);
}

#[tokio::test]
async fn a_namespace_with_objects_of_an_estate_is_not_pruned() {
    let world = World::new().await;
    let (name, source) = (format!("{}-shop", world.namespace()), world.git.repository("infra"));
    source.commit([
        ("infra/README", String::new()),
        ("infra/shop.yaml", namespace(&name).to_string()),
    ]);
    let spec = json!({"interval": "1h", "url": source.url(), "ref": {"branch": "main"}});
    world.apply(object("source.toolkit.fluxcd.io/v1", "GitRepository", "infra").spec(spec)).await;
    let infra =
        world.kustomization("infra").spec("{targetNamespace: null, sourceRef: {name: infra}}");
    world.sync(infra).await;
    let rename = Rename::begin(&world, app(&world).spec(json!({"targetNamespace": name}))).await;
    rename.revert(json!({})).await;

    let commit = source.remove(&["infra/shop.yaml"]);
    world.request_reconcile("GitRepository/infra").await;
    let held = world.applied("infra", &commit).await.condition("PruneHeld").unwrap();
    assert_mentions(&held.message, &["holds objects of", "/app"]);
}

#[tokio::test]
async fn deleting_the_estate_lets_go() {
    let world = World::new().await;
    let rename = Rename::begin(&world, app(&world)).await;
    rename.revert(json!({})).await;

    world.delete(&rename.estate).await;
    let commit = world.remove(&["parent/app.yaml", "app"]).await;
    world.open(true).await;
    world.applied("parent", &commit).await;
    world.wait_gone(&ks("renamed")).await;
    assert!(world.exists(KEPT).await && !world.exists(&rename.estate).await);
}

#[tokio::test]
async fn a_kustomization_stays_until_its_estate_is_stored() {
    let (world, proxy) = World::behind_proxy().await;
    let rename = Rename::begin(&world, app(&world)).await;
    proxy.refuse(1, |call| call.is_write() && call.is_about("configmaps"));
    rename.revert(json!({})).await;
    let refusal = world.event("app", "cannot write").await;
    assert_mentions(refusal.text("/message"), &["weir-estate-", "deletionPolicy"]);
}

#[tokio::test]
async fn remains_act_as_their_account_and_it_outlives_them() {
    let world = World::with_flags(&["--max-retry-delay=1s"]).await;
    let account = [
        ("parent/team/account.yaml", object("v1", "ServiceAccount", "team")),
        ("parent/team/role.yaml", binding("cluster-admin", world.namespace(), "team")),
    ];
    world.commit(account).await;
    let rename = Rename::begin(&world, app(&world).spec("serviceAccountName: team")).await;
    rename.revert(json!({})).await;

    world.revoke("team").await;
    let commit = world.remove(&["parent/app.yaml", "parent/team", "app"]).await;
    assert_mentions(world.event("app", "forbidden").await.text("/message"), &[":team"]);
    world.open(true).await;
    world.applied("parent", &commit).await;
    world.wait_gone(&ks("renamed")).await;
    let is_held_for_app = |parent: &Value| {
        parent.condition("PruneHeld").is_some_and(|held| held.message.contains("/app is gone"))
    };
    world.wait_for(&ks("parent"), is_held_for_app).await;

    world.apply(binding("cluster-admin", world.namespace(), "team")).await;
    world.wait_gone("ServiceAccount/team").await;
    assert!(!world.exists(KEPT).await);
}

#[tokio::test]
async fn remains_reach_their_remote_cluster_or_say_that_they_cannot() {
    let lab = Lab::start_without_crds().await;
    for has_secret in [true, false] {
        let world = World::new().await;
        let remote = Sandbox::named(&lab, world.namespace()).await;
        world.secret("remote", [("value", remote.user().kubeconfig_text())]).await;
        let app = app(&world).spec("kubeConfig: {secretRef: {name: remote}}");
        let rename = Rename::begin(&world, app).await;
        rename.revert(json!({})).await;
        world.controller.kill().await;
        assert!(remote.exists(KEPT).await);

        if !has_secret {
            world.delete("Secret/remote").await;
        }
        world.remove(&["parent/app.yaml", "app"]).await;
        let impatient = Sandbox::controller(&world, Component::Kustomize);
        impatient.arg("--deletion-order-timeout=0").start().await;
        world.wait_gone(&rename.estate).await;
        assert_eq!(remote.exists(KEPT).await, !has_secret);
        if !has_secret {
            let orphaned = world.event("app", "Left in the cluster").await;
            assert_mentions(orphaned.text("/message"), &["remote", "/kept"]);
        }
    }
}

#[tokio::test]
async fn an_estate_outlasts_the_absence_of_its_parent() {
    let world = World::new().await;
    let parent = world.kustomization("parent").spec(behind_gate()).spec("deletionPolicy: Orphan");
    world.commit([("root/parent.yaml", parent)]).await;
    let rename = Rename::begin(&world, app(&world)).await;
    let uid = world.uid(KEPT).await;
    rename.revert(json!({})).await;
    world.sync(world.kustomization("root")).await;

    // `root` is ready, so only its inventory tells that it will make `parent` again.
    world.delete(&ks("parent")).await;
    world.wait_gone(&ks("parent")).await;
    rename.is_still_open().await;

    world.open(true).await;
    world.reconcile(&ks("root")).await;
    world.wait_gone(&rename.estate).await;
    assert_eq!(world.uid(KEPT).await, uid);
}
