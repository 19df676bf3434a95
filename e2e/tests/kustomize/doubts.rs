//! A request that fails keeps a stale object where it is, but only until it is made again.

use serde_json::{Value, json};
use weir_e2e::chaos::Proxy;
use weir_lab::Object;

use crate::{manifests::*, world::*};

/// A world where `app` has applied `stale`.
async fn about_to_prune(stale: impl FnOnce(&World) -> Value) -> (World, Proxy) {
    let (world, proxy) = World::behind_proxy().await;
    let files =
        [("app/a.yaml", stale(&world)), ("app/README", json!("")), ("other/README", json!(""))];
    world.commit(files).await;
    world.sync(world.kustomization("app")).await;
    (world, proxy)
}

async fn assert_released(world: &World, proxy: &Proxy) {
    let is_released = |app: &Value| {
        app.is_ready() && inventory(app).is_empty() && app.condition("PruneHeld").is_none()
    };
    world.wait_for(&ks("app"), is_released).await;
    assert!(proxy.has_refused());
}

#[tokio::test]
async fn whether_an_object_has_its_new_owner() {
    let (world, proxy) = about_to_prune(|_| config_map("moved", "")).await;
    world.sync(world.kustomization("other")).await;
    world.open(false).await;
    world.apply(world.kustomization("app").spec(behind_gate())).await;
    world.waiting("app", "gate").await;
    let commit = world.change([("other/a.yaml", config_map("moved", ""))], &["app/a.yaml"]).await;
    world.applied("other", &commit).await;

    proxy.refuse(1, |call| call.is_about("moved"));
    world.open(true).await;
    assert_released(&world, &proxy).await;
    assert!(world.exists("ConfigMap/moved").await);
}

#[tokio::test]
async fn what_a_sibling_builds() {
    let (world, proxy) = about_to_prune(|_| config_map("retired", "")).await;
    world.apply(config_map("variables", "")).await;
    let spec = "{suspend: true, postBuild: {substituteFrom: [{kind: ConfigMap, name: variables}]}}";
    world.apply(world.kustomization("other").spec(spec)).await;

    proxy.refuse(1, |call| call.is_about("variables"));
    world.change([("unused/a.yaml", config_map("retired", ""))], &["app/a.yaml"]).await;
    assert_released(&world, &proxy).await;
    assert!(!world.exists("ConfigMap/retired").await);
}

#[tokio::test]
async fn whether_a_tenant_may_write_what_it_claims() {
    let (world, proxy) = about_to_prune(|_| config_map("guarded", "")).await;
    let source = object("source.toolkit.fluxcd.io/v1", "GitRepository", "own");
    world.apply(source.spec(&world.get("GitRepository/repo").await["spec"])).await;
    let claim =
        config_map("guarded", "").annotated("kustomize.toolkit.fluxcd.io/reconcile", "disabled");
    world.commit([("other/a.yaml", claim)]).await;
    world.request_reconcile("GitRepository/own").await;
    let tenant =
        world.kustomization("other").spec("{serviceAccountName: team, sourceRef: {name: own}}");
    world.apply(tenant).await;
    world.wait_for(&ks("other"), |it| it.is_ready() && inventory(it) == ["guarded"]).await;

    proxy.refuse(1, |call| call.is_about("selfsubjectaccessreviews"));
    world.remove(&["app/a.yaml"]).await;
    assert_released(&world, &proxy).await;
    assert!(!world.exists("ConfigMap/guarded").await);
}

#[tokio::test]
async fn whether_a_crd_defines_a_kind_that_is_in_use() {
    let group = |world: &World| format!("{}.test", world.namespace());
    let (world, proxy) = about_to_prune(|world| crd(&group(world), "Widget", "v1")).await;
    let group = group(&world);
    let gadget = object(&format!("{group}/v1"), "Gadget", "g");
    world.apply(world.kustomization("other").spec("suspend: true")).await;

    proxy.refuse(1, move |call| call.is_about(&group));
    world.change([("other/a.yaml", gadget)], &["app/a.yaml"]).await;
    assert_released(&world, &proxy).await;
}
