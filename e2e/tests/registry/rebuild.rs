//! Suspended and stalled sources that lose their files, as they do with their Pod.

use serde_json::{Value, json};
use weir_lab::{Component, Object, Reply, Sandbox, eventually, http_client};

use crate::fixtures::{
    ChartServer, Registry, apply, chart, download, package_chart, push_chart, ready,
};

#[tokio::test]
async fn the_recorded_revision_is_rebuilt_although_upstream_has_moved_on() {
    let (sandbox, registry, server) =
        (Sandbox::new().await, Registry::shared().await, ChartServer::start());
    let controller = sandbox.start(Component::Source).await;
    let publish = |version: &str| {
        let package = package_chart("app", version, &[("prod.yaml", "size: 9")]);
        server.publish(&[&package]);
        push_chart(registry, "rebuild", &package);
        registry.push("rebuild/manifests:latest", &[("version", version)]);
    };
    publish("1.0.0+b1");
    apply(&sandbox, "HelmRepository/index", json!({ "url": server.url() })).await;
    apply(
        &sandbox,
        "HelmRepository/oci",
        json!({ "type": "oci", "url": registry.url("rebuild"), "insecure": true }),
    )
    .await;
    let values = json!({ "valuesFiles": ["prod.yaml"] });
    let mut suspended = Vec::new();
    for (name, spec) in [
        ("OCIRepository/app", json!({ "url": registry.url("rebuild/manifests") })),
        ("HelmChart/plain", chart("HelmRepository/index", "app", json!({}))),
        ("HelmChart/index", chart("HelmRepository/index", "app", values.clone())),
        ("HelmChart/oci", chart("HelmRepository/oci", "app", values)),
    ] {
        suspended.push((name, ready(&sandbox, name, spec).await));
        sandbox.patch(name, "spec: {suspend: true}").await;
        sandbox.reconcile(name).await;
    }

    publish("2.0.0");
    controller.restart_with_empty_storage().await;
    sandbox.reconcile("HelmRepository/index").await;
    for (name, before) in &suspended {
        let after = sandbox.reconcile(name).await;
        assert_eq!(
            after.condition("Ready").unwrap().status,
            "True",
            "{name}: {}",
            after.ready_message()
        );
        assert_eq!(download(&after).await, download(before).await, "{name}");
    }

    // The same version with other content is not what was recorded.
    push_chart(
        registry,
        "rebuild",
        &package_chart("app", "1.0.0+b1", &[("prod.yaml", "size: 10")]),
    );
    controller.restart_with_empty_storage().await;
    let is_lost = |chart: &Value| chart.ready_message().contains("has changed since it was built");
    sandbox.wait_for("HelmChart/oci", is_lost).await;
}

#[tokio::test]
async fn a_stalled_source_tries_until_it_has_its_file_back() {
    let (sandbox, server) = (Sandbox::new().await, ChartServer::start());
    let controller = sandbox.start(Component::Source).await;
    server.publish(&[&package_chart("app", "1.0.0", &[])]);
    ready(&sandbox, "HelmRepository/index", json!({ "url": server.url() })).await;
    ready(&sandbox, "HelmChart/app", chart("HelmRepository/index", "app", json!({}))).await;
    sandbox.patch("HelmChart/app", "spec: {version: 2.0.0}").await;
    let stalled = sandbox.wait_for("HelmChart/app", |chart| chart.is("Stalled")).await;

    server.script([Reply::status(500)]);
    let file = controller.storage_path().join(stalled.text("/status/artifact/path"));
    std::fs::remove_file(&file).unwrap();
    let missed = http_client().get(stalled.text("/status/artifact/url")).send().await.unwrap();
    assert_eq!(missed.status(), 404);
    eventually("the file", || async { file.exists().then_some(()) }).await;
    let is_restored = |chart: &Value| chart.is("Stalled") && chart.is("ArtifactInStorage");
    download(&sandbox.wait_for("HelmChart/app", is_restored).await).await;
    assert_eq!(server.downloads(".tgz"), 3);
}
