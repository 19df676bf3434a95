//! Objects that move between Kustomizations.

use serde_json::{Value, json};
use weir_lab::Object;

use crate::{manifests::*, world::*};

const MOVED: &str = "ConfigMap/moved";

async fn assert_handed_over(world: &World, uid: &str, from: &str, to: &str) {
    let moved = world
        .wait_for(MOVED, |moved| {
            moved["metadata"]["labels"]["kustomize.toolkit.fluxcd.io/name"] == to
        })
        .await;
    if world.exists(&ks(from)).await {
        world
            .wait_for(&ks(from), |from| from.is_ready() && !inventory(from).contains(&"moved"))
            .await;
    }
    assert_eq!(moved["metadata"]["uid"], uid);
    assert_eq!(world.uid(MOVED).await, uid);
}

fn moved() -> Value {
    config_map("moved", "precious")
}

#[tokio::test]
async fn to_a_sibling_in_either_order() {
    for (first, second) in [("from", "to"), ("to", "from")] {
        let world = World::new().await;
        world.open(true).await;
        world
            .commit([
                ("from/moved.yaml", moved()),
                ("from/old.yaml", config_map("old", "")),
                ("from/README", json!("")),
                ("to/README", json!("")),
            ])
            .await;
        world.sync(world.kustomization(first)).await;
        world.sync(world.kustomization(second).spec(behind_gate())).await;
        let uid = world.uid(MOVED).await;

        world.open(false).await;
        let commit =
            world.change([("to/moved.yaml", moved())], &["from/moved.yaml", "from/old.yaml"]).await;
        world.applied(first, &commit).await;
        // What nobody wants does not wait for the sibling.
        assert_eq!(world.exists("ConfigMap/old").await, first == "to");
        world.open(true).await;
        world.applied(second, &commit).await;
        assert_handed_over(&world, &uid, "from", "to").await;
        world.assert_no_errors().await;
    }
}

#[tokio::test]
async fn to_a_dependant() {
    let world = World::new().await;
    world
        .commit([
            ("from/moved.yaml", moved()),
            ("from/README", json!("")),
            ("to/README", json!("")),
        ])
        .await;
    world.sync(world.kustomization("from")).await;
    world.sync(world.kustomization("to").spec("dependsOn: [{name: from}]")).await;
    let uid = world.uid(MOVED).await;

    world.change([("to/moved.yaml", moved())], &["from/moved.yaml"]).await;
    assert_handed_over(&world, &uid, "from", "to").await;
    world.assert_no_errors().await;
}

#[tokio::test]
async fn to_a_new_grandchild() {
    let world = World::new().await;
    world.commit([("from/moved.yaml", moved())]).await;
    world.sync(world.kustomization("from").spec("wait: true")).await;
    let uid = world.uid(MOVED).await;

    let files = [
        ("from/mid.yaml", world.kustomization("mid")),
        ("mid/to.yaml", world.kustomization("to")),
        ("to/moved.yaml", moved()),
    ];
    world.change(files, &["from/moved.yaml"]).await;
    assert_handed_over(&world, &uid, "from", "to").await;
    world.assert_no_errors().await;
}

#[tokio::test]
async fn to_a_new_name() {
    let world = World::new().await;
    world.open(false).await;
    let named = |name| world.kustomization(name).spec("path: app");
    world
        .commit([
            ("parent/app.yaml", named("from")),
            ("app/moved.yaml", moved()),
            ("app/old.yaml", config_map("old", "")),
        ])
        .await;
    world.sync(world.kustomization("parent").spec("wait: true")).await;
    let uid = world.uid(MOVED).await;

    world.change([("parent/app.yaml", named("to").spec(behind_gate()))], &["app/old.yaml"]).await;
    world.wait_gone("ConfigMap/old").await;
    world
        .wait_for(&ks("from"), |from| from.ready_message().contains("is wanted by Kustomization/"))
        .await;
    world.open(true).await;
    world.wait_gone(&ks("from")).await;
    assert_handed_over(&world, &uid, "from", "to").await;
    world.assert_no_errors().await;
}

#[tokio::test]
async fn to_a_sibling_whose_build_is_broken_for_now() {
    let world = World::new().await;
    world
        .commit([
            ("from/moved.yaml", moved()),
            ("from/unrelated.yaml", config_map("unrelated", "")),
            ("from/README", json!("")),
            ("to/README", json!("")),
        ])
        .await;
    world.sync(world.kustomization("from")).await;
    world.sync(world.kustomization("to")).await;
    let uid = world.uid(MOVED).await;

    // The object goes to a base, outside the sibling's own folder.
    let overlay = |resources: Value| json!({"resources": resources}).to_string();
    let files = [
        ("base/moved.yaml", moved().to_string()),
        ("to/kustomization.yaml", overlay(json!(["../base/moved.yaml", "typo.yaml"]))),
    ];
    let commit = world.change(files, &["from/moved.yaml", "from/unrelated.yaml"]).await;
    assert_eq!(inventory(&world.applied("from", &commit).await), ["moved"]);
    world.commit([("to/kustomization.yaml", overlay(json!(["../base/moved.yaml"])))]).await;
    assert_handed_over(&world, &uid, "from", "to").await;
}

#[tokio::test]
async fn two_that_claim_one_object_both_warn_and_neither_prunes_it() {
    for (leaving, staying) in [("one", "two"), ("two", "one")] {
        let world = World::new().await;
        world
            .commit([
                ("one/moved.yaml", moved()),
                ("two/moved.yaml", moved()),
                ("one/README", json!("")),
                ("two/README", json!("")),
            ])
            .await;
        world.sync(world.kustomization("one")).await;
        world.sync(world.kustomization("two")).await;
        let uid = world.uid(MOVED).await;
        for (name, other) in [("one", "two"), ("two", "one")] {
            let warning = world
                .event(
                    name,
                    &format!("is also applied by Kustomization/{}/{other}", world.namespace()),
                )
                .await;
            assert_eq!(warning["type"], "Warning");
        }

        world.remove(&[&format!("{leaving}/moved.yaml")]).await;
        assert_handed_over(&world, &uid, leaving, staying).await;
    }
}

#[tokio::test]
async fn to_a_sibling_that_is_suspended_for_now() {
    let world = World::new().await;
    world
        .commit([
            ("from/moved.yaml", moved()),
            ("from/README", json!("")),
            ("to/README", json!("")),
        ])
        .await;
    world.sync(world.kustomization("from")).await;
    world.sync(world.kustomization("to")).await;
    world.patch(&ks("to"), "spec: {suspend: true}").await;
    let uid = world.uid(MOVED).await;

    world
        .applied("from", &world.change([("to/moved.yaml", moved())], &["from/moved.yaml"]).await)
        .await;
    world.patch(&ks("to"), "spec: {suspend: false}").await;
    assert_handed_over(&world, &uid, "from", "to").await;
}

#[tokio::test]
async fn through_new_content_under_the_same_revision() {
    let world = World::new().await;
    let ignore = async |folder| {
        world
            .patch(
                "GitRepository/repo",
                json!({"spec": {"ignore": format!("{folder}/moved.yaml")}}),
            )
            .await
    };
    ignore("to").await;
    world
        .commit([
            ("from/moved.yaml", moved()),
            ("to/moved.yaml", moved()),
            ("from/README", json!("")),
            ("to/README", json!("")),
        ])
        .await;
    world.sync(world.kustomization("from")).await;
    world.sync(world.kustomization("to").spec("dependsOn: [{name: from}]")).await;
    let uid = world.uid(MOVED).await;

    ignore("from").await;
    assert_handed_over(&world, &uid, "from", "to").await;
}

#[tokio::test]
async fn back_to_a_name_that_is_being_deleted() {
    for wait in [false, true] {
        let world = World::new().await;
        world.open(false).await;
        let named = |name| world.kustomization(name).spec("path: app");
        let first = [("parent/app.yaml", named("from")), ("app/moved.yaml", moved())];
        let commit = world.commit(first).await;
        world.sync(world.kustomization("parent").spec(json!({"wait": wait}))).await;
        let before = world.applied("from", &commit).await;
        let uid = world.uid(MOVED).await;

        world.commit([("parent/app.yaml", named("to").spec(behind_gate()))]).await;
        world.waiting("from", "is wanted by").await;
        let revert = world.commit([("parent/app.yaml", named("from"))]).await;
        let after = world.applied("from", &revert).await;
        assert_ne!(after["metadata"]["uid"], before["metadata"]["uid"]);
        assert_eq!(world.uid(MOVED).await, uid);
        world.applied("parent", &revert).await;

        // Deleting it by hand still clears its objects away.
        world.delete(&ks("gate")).await;
        world.wait_gone(&ks("gate")).await;
        world.delete(&ks("from")).await;
        world.wait_gone(MOVED).await;
    }
}

#[tokio::test]
async fn an_object_that_is_wanted_back_while_it_terminates_is_made_anew() {
    for wait in [false, true] {
        let world = World::new().await;
        world.commit([("app/moved.yaml", moved()), ("app/README", json!(""))]).await;
        world.sync(world.kustomization("app").spec(json!({"wait": wait}))).await;
        world.patch(MOVED, "metadata: {finalizers: [weir.test/hold]}").await;
        let uid = world.uid(MOVED).await;
        world.applied("app", &world.remove(&["app/moved.yaml"]).await).await;

        let revert = world.commit([("app/moved.yaml", moved())]).await;
        match wait {
            true => world.checking_health("app", &revert).await,
            false => world.applied("app", &revert).await,
        };
        world.patch(MOVED, "metadata: {finalizers: null}").await;
        world.wait_for(MOVED, |moved| moved["metadata"]["uid"] != uid).await;
        world.applied("app", &revert).await;
    }
}

#[tokio::test]
async fn an_object_that_is_only_ever_created_is_relabelled() {
    let world = World::new().await;
    let once = moved().annotated("kustomize.toolkit.fluxcd.io/ssa", "IfNotPresent");
    world
        .commit([
            ("from/moved.yaml", &once),
            ("from/README", &json!("")),
            ("to/README", &json!("")),
        ])
        .await;
    world.sync(world.kustomization("from")).await;
    world.sync(world.kustomization("to")).await;
    let uid = world.uid(MOVED).await;

    world.change([("to/moved.yaml", once)], &["from/moved.yaml"]).await;
    assert_handed_over(&world, &uid, "from", "to").await;
    world.remove(&["to/moved.yaml"]).await;
    world.wait_gone(MOVED).await;
}
