//! Where the files come from. The test plays the producer of each artifact.

use std::process::Command;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use weir_lab::{Component, MockServer, Object, Reply, Sandbox, run, scratch_dir};

use crate::{manifests::*, world::*};

/// Serves an archive with the ConfigMap `name`, and returns the `status.artifact` for it.
fn serve(server: &MockServer, name: &str, value: &str) -> Value {
    let dir = scratch_dir("artifact");
    std::fs::write(dir.join("a.yaml"), config_map(name, value).to_string()).unwrap();
    run(Command::new("tar").args(["-czf", "a.tgz", "a.yaml"]).current_dir(&dir));
    let archive = std::fs::read(dir.join("a.tgz")).unwrap();
    let digest = format!("sha256:{}", hex::encode(Sha256::digest(&archive)));
    server.reply_with(move |_| Reply::ok().body(archive.clone()));
    json!({"path": "a.tgz", "url": format!("{}/a.tgz", server.url()), "revision": "v1", "digest": digest, "lastUpdateTime": "2020-01-01T00:00:00Z"})
}

fn of_source(sandbox: &Sandbox, kind: &str) -> Value {
    let spec = json!({"interval": "1h", "prune": true, "targetNamespace": sandbox.namespace(), "sourceRef": {"kind": kind, "name": "src"}});
    object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", &kind.to_lowercase()).spec(spec)
}

fn source(kind: &str, spec: &str) -> Value {
    object("source.toolkit.fluxcd.io/v1", kind, "src").spec(spec)
}

#[tokio::test]
async fn a_first_fetch_that_does_not_end_is_reported() {
    let sandbox = Sandbox::new().await;
    sandbox.apply(source("OCIRepository", "{interval: 1h, url: 'oci://registry.invalid/a'}")).await;
    sandbox.controller(Component::Kustomize).arg("--requeue-dependency=1h").start().await;
    sandbox.apply(of_source(&sandbox, "OCIRepository")).await;
    let waiting = sandbox.wait_failed(&ks("ocirepository"), "ArtifactFailed").await;
    assert_mentions(&waiting.ready_message(), &["has no artifact yet"]);
}

#[tokio::test]
async fn every_kind_of_source_wakes_its_kustomization() {
    let sandbox = Sandbox::new().await;
    sandbox
        .controller(Component::Kustomize)
        .args(["--feature-gates=ExternalArtifact=true", "--requeue-dependency=1h"])
        .start()
        .await;
    for (kind, spec) in [
        ("OCIRepository", "{interval: 1h, url: 'oci://registry.invalid/app'}"),
        ("Bucket", "{interval: 1h, bucketName: b, endpoint: bucket.invalid}"),
        ("ExternalArtifact", "{}"),
    ] {
        let (name, server) = (kind.to_lowercase(), MockServer::start());
        sandbox.apply(of_source(&sandbox, kind)).await;
        assert_mentions(
            &sandbox.wait_failed(&ks(&name), "ArtifactFailed").await.ready_message(),
            &[kind, "not found"],
        );
        sandbox.apply(source(kind, spec)).await;
        sandbox.wait_for(&ks(&name), |k| k.ready_message().contains("no artifact")).await;

        let origin = json!({"metadata": {"org.opencontainers.image.revision": "main@sha1:abc"}});
        sandbox
            .patch_status(
                &format!("{kind}/src"),
                json!({"artifact": serve(&server, &name, "1").with(origin)}),
            )
            .await;
        assert_eq!(
            sandbox.wait_ready(&ks(&name)).await["status"]["lastAppliedOriginRevision"],
            "main@sha1:abc"
        );

        // New content under the same revision.
        sandbox
            .patch_status(&format!("{kind}/src"), json!({"artifact": serve(&server, &name, "2")}))
            .await;
        sandbox.wait_for(&format!("ConfigMap/{name}"), |live| live["data"]["value"] == "2").await;
    }
}

#[tokio::test]
async fn an_external_artifact_needs_its_gate() {
    let sandbox = Sandbox::new().await;
    sandbox.start(Component::Kustomize).await;
    sandbox.apply(of_source(&sandbox, "ExternalArtifact")).await;
    assert!(
        sandbox.wait_failed(&ks("externalartifact"), "FeatureGateDisabled").await.is("Stalled")
    );
}

#[tokio::test]
async fn a_download_is_retried_verified_and_bounded() {
    let sandbox = Sandbox::new().await;
    let flags = [
        "--feature-gates=ExternalArtifact=true,DirectSourceFetch=true",
        "--artifact-max-unpacked-size=1000",
    ];
    sandbox.controller(Component::Kustomize).args(flags).start().await;
    let (server, app) = (MockServer::start(), ks("externalartifact"));
    sandbox.apply(source("ExternalArtifact", "{}")).await;
    sandbox.apply(of_source(&sandbox, "ExternalArtifact")).await;
    let offer = async |artifact: Value| {
        sandbox.patch_status("ExternalArtifact/src", json!({"artifact": artifact})).await
    };

    let good = serve(&server, "a", "1");
    server.script([Reply::status(404), Reply::status(503), Reply::disconnect()]);
    offer(good.clone()).await;
    sandbox.wait_ready(&app).await;

    offer(serve(&server, "a", "2").with(json!({"digest": format!("sha256:{}", "0".repeat(64))})))
        .await;
    sandbox.wait_for(&app, |k| k.ready_message().contains("digest")).await;
    offer(serve(&server, "a", &"x".repeat(2000))).await;
    sandbox.wait_for(&app, |k| k.ready_message().contains("limit of 1000 bytes")).await;
    assert_eq!(sandbox.get("ConfigMap/a").await["data"]["value"], "1");
}

#[tokio::test]
async fn a_spec_that_outruns_its_commit_does_not_fail_the_commit_before() {
    let (world, proxy) = World::behind_proxy().await;
    world.commit([("first/README", "")]).await;
    world.sync(world.kustomization("first")).await;

    proxy.hold_watches_of("gitrepositories");
    let commit = world.commit([("app/a.yaml", config_map("a", ""))]).await;
    world.apply(world.kustomization("app")).await;
    world.applied("app", &commit).await;
    world.assert_no_errors().await;
}
