//! Impersonation, lockdown and remote clusters.

use serde_json::{Value, json};
use weir_lab::{Component, Lab, Object, Sandbox, run, yaml};

use crate::{manifests::*, world::*};

/// A world whose Kustomizations act as `team`, an administrator of their own namespace.
async fn locked_down(flags: &[&str]) -> World {
    let world = World::with_flags(
        &[&["--default-service-account=team", "--no-cross-namespace-refs"], flags].concat(),
    )
    .await;
    world.apply(binding("cluster-admin", world.namespace(), "team")).await;
    world
}

fn placed(manifest: Value, namespace: &str) -> Value {
    manifest.with(json!({"metadata": {"namespace": namespace}}))
}

#[tokio::test]
async fn a_tenant_cannot_apply_prune_or_check_beyond_its_account() {
    let world = locked_down(&[]).await;
    let other = world.extra_namespace("other").await;
    let owned = json!({"kustomize.toolkit.fluxcd.io/name": "app", "kustomize.toolkit.fluxcd.io/namespace": world.namespace()});
    other
        .apply(config_map("theirs", "private-marker").with(json!({"metadata": {"labels": owned}})))
        .await;
    let app = world.kustomization("app").spec("{targetNamespace: null, retryInterval: null}");

    world
        .commit([
            ("app/a.yaml", placed(config_map("a", ""), world.namespace())),
            ("app/x.yaml", placed(config_map("theirs", "mine"), other.namespace())),
        ])
        .await;
    let mut told = world.refusal(app.clone(), "ReconciliationFailed").await;
    assert_mentions(&told, &["forbidden", ":team"]);
    world.applied("app", &world.remove(&["app/x.yaml"]).await).await;

    // A forged inventory, for an object that even carries the tenant's labels.
    world.sync(app.clone()).await;
    world.controller.stop().await;
    let forged = json!([{"id": format!("{}_theirs__ConfigMap", other.namespace()), "v": "v1"}]);
    world.patch_status(&ks("app"), json!({"inventory": {"entries": forged}})).await;
    world.controller.restart().await;
    told += &world.wait_failed(&ks("app"), "PruneFailed").await.ready_message();

    let spy = json!({
        "path": "app", "namePrefix": "spy-", "timeout": "30s",
        "healthChecks": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "theirs", "namespace": other.namespace()}],
        "healthCheckExprs": [{"apiVersion": "v1", "kind": "ConfigMap", "current": "int(data.value) > 0", "failed": "data.value.startsWith('p')"}],
    });
    let spied = world.refusal(world.kustomization("spy").spec(spy), "HealthCheckFailed").await;
    assert_mentions(&spied, &["forbidden"]);

    assert!(!(told + &spied + &world.controller.logs()).contains("private-marker"));
    assert_eq!(other.get("ConfigMap/theirs").await["data"]["value"], "private-marker");
}

#[tokio::test]
async fn a_source_in_another_namespace_is_refused() {
    let world = locked_down(&[]).await;
    let app = world.kustomization("app").spec("sourceRef: {namespace: elsewhere}");
    assert_mentions(&world.refusal(app, "AccessDenied").await, &["GitRepository/elsewhere/repo"]);
    assert!(world.get(&ks("app")).await.is("Stalled"));
}

#[tokio::test]
async fn names_cannot_reach_out_of_the_namespace() {
    let world = locked_down(&[]).await;
    let other = world.extra_namespace("other").await;
    other.secret("vars", [("x", "private-marker")]).await;
    world.commit([("app/a.yaml", config_map("a", "${x:=none}"))]).await;

    let from =
        json!([{"kind": "Secret", "name": format!("../../{}/secrets/vars", other.namespace())}]);
    let app = world.kustomization("app").spec(json!({"postBuild": {"substituteFrom": from}}));
    assert_mentions(&world.refusal(app, "BuildFailed").await, &["not a valid name"]);
    let app = world.kustomization("app").spec("serviceAccountName: 'x:y'");
    assert_mentions(&world.refusal(app, "ReconciliationFailed").await, &["not a valid name"]);
}

#[tokio::test]
async fn skipping_does_not_hide_revoked_rights() {
    let world = locked_down(&[]).await;
    world.commit([("app/a.yaml", config_map("a", ""))]).await;
    world.sync(world.kustomization("app").spec("{interval: 200ms, retryInterval: null}")).await;
    world
        .wait_for(&ks("app"), |app| {
            app["status"]["history"][0]["totalReconciliations"].as_i64() > Some(4)
        })
        .await;

    world.revoke("team").await;
    assert_mentions(
        &world.wait_failed(&ks("app"), "ReconciliationFailed").await.ready_message(),
        &["forbidden"],
    );
}

#[tokio::test]
async fn a_remote_cluster_is_reached_by_inline_credentials_only() {
    let (world, lab) = tokio::join!(World::new(), Lab::start_without_crds());
    let remote = Sandbox::named(&lab, world.namespace()).await;
    let marker = world.controller.dir().join("plugin-ran");
    let mut kubeconfig = yaml(remote.user().kubeconfig_text());
    let unsafe_parts = json!({
        "tokenFile": "/nonexistent/token",
        "exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "/usr/bin/touch", "args": [marker]},
    });
    kubeconfig["users"][0]["user"] = kubeconfig["users"][0]["user"].take().with(unsafe_parts);
    world.secret("remote", [("value.yaml", kubeconfig.to_string())]).await;
    world
        .commit([("app/a.yaml", config_map("a", "")), ("app/web.yaml", deployment("web", "web"))])
        .await;

    let app =
        world.kustomization("app").spec("{wait: true, kubeConfig: {secretRef: {name: remote}}}");
    world.sync(app.clone()).await;
    assert!(remote.exists("ConfigMap/a").await && !world.exists("ConfigMap/a").await);
    assert!(!marker.exists());
    world.applied("app", &world.remove(&["app/a.yaml"]).await).await;
    assert!(!remote.exists("ConfigMap/a").await);

    // The account is impersonated there, not here.
    assert_mentions(
        &world.refusal(app.clone().spec("serviceAccountName: team"), "ReconciliationFailed").await,
        &[":team"],
    );
    world.sync(app).await;

    world.secret("remote", [("value.yaml", "token: private-marker\n}")]).await;
    world.delete(&ks("app")).await;
    let blocked = world.wait_failed(&ks("app"), "PruneFailed").await.ready_message();
    assert!(
        blocked.contains("not a kubeconfig") && !blocked.contains("private-marker"),
        "{blocked}"
    );
    world.secret("remote", [("value", remote.user().kubeconfig_text())]).await;
    world.wait_gone(&ks("app")).await;
    assert!(!remote.exists("Deployment/web").await);
}

#[tokio::test]
async fn a_cluster_described_by_a_config_map_is_reached_with_an_account_s_token() {
    let world = World::with_flags(&[
        "--feature-gates=ObjectLevelWorkloadIdentity=true",
        "--default-kubeconfig-service-account=team",
    ])
    .await;
    world.apply(object("v1", "ServiceAccount", "team")).await;
    world.apply(binding("cluster-admin", world.namespace(), "team")).await;
    let lab = world.lab();
    let data = json!({"provider": "generic", "address": lab.url(), "ca.crt": lab.ca_pem(), "audiences": "https://lab"});
    world.apply(object("v1", "ConfigMap", "cluster").with(json!({"data": data}))).await;
    world.commit([("app/a.yaml", config_map("a", ""))]).await;

    let audit = world.audit();
    world
        .sync(
            world
                .kustomization("app")
                .spec("{retryInterval: null, kubeConfig: {configMapRef: {name: cluster}}}"),
        )
        .await;
    let account = format!("system:serviceaccount:{}:team", world.namespace());
    assert_eq!(audit.requests().user(&account).writes().name("a").len(), 1);
}

#[tokio::test]
async fn a_tenant_cannot_pin_what_it_may_not_write() {
    // The second is no account's name, so nobody can be asked about its rights.
    for account in ["team", "x:y"] {
        let world = World::new().await;
        let other = world.extra_namespace("other").await;
        world.apply(binding("cluster-admin", world.namespace(), "team")).await;
        let guarded = placed(config_map("guarded", ""), other.namespace());
        let claim = guarded.clone().annotated("kustomize.toolkit.fluxcd.io/reconcile", "disabled");
        world
            .commit([
                ("admin/README", json!("")),
                ("admin/a.yaml", guarded),
                ("tenant/a.yaml", claim),
            ])
            .await;
        let source = world.get("GitRepository/repo").await;
        world
            .apply(
                object("source.toolkit.fluxcd.io/v1", "GitRepository", "own").spec(&source["spec"]),
            )
            .await;
        world.sync(world.kustomization("admin").spec("targetNamespace: null")).await;
        let tenant = world
            .kustomization("tenant")
            .spec("{targetNamespace: null, serviceAccountName: team, sourceRef: {name: own}}");
        assert_eq!(inventory(&world.sync(tenant).await), ["guarded"]);
        world.patch(&ks("tenant"), json!({"spec": {"serviceAccountName": account}})).await;
        world.reconcile(&ks("tenant")).await;

        world.applied("admin", &world.remove(&["admin/a.yaml"]).await).await;
        assert!(!other.exists("ConfigMap/guarded").await);
    }
}

#[tokio::test]
async fn a_tenant_may_claim_its_own_namespace() {
    let world = World::new().await;
    let home = world.extra_namespace("home").await;
    home.apply(binding("cluster-admin", world.namespace(), "team")).await;
    let source = object("source.toolkit.fluxcd.io/v1", "GitRepository", "own");
    let shared = namespace(home.namespace());
    world
        .commit([
            ("admin/README", &json!("")),
            ("admin/a.yaml", &shared),
            ("tenant/a.yaml", &shared),
        ])
        .await;
    world.apply(source.spec(&world.get("GitRepository/repo").await["spec"])).await;
    let tenant = "{targetNamespace: null, serviceAccountName: team, sourceRef: {name: own}}";
    world.sync(world.kustomization("tenant").spec(tenant).spec("retryInterval: null")).await;
    world.patch(&ks("tenant"), "spec: {suspend: true}").await;
    world.sync(world.kustomization("admin").spec("targetNamespace: null")).await;

    let admin = world.applied("admin", &world.remove(&["admin/a.yaml"]).await).await;
    assert_mentions(&admin.condition("PruneHeld").unwrap().message, &["is wanted by"]);
}

#[tokio::test]
async fn a_prune_builds_no_child_that_the_account_could_not_create() {
    let world = World::new().await;
    world
        .apply(
            binding("editor-of-config-maps", world.namespace(), "team")
                .with("roleRef: {kind: Role}"),
        )
        .await;
    let rules = "rules: [{apiGroups: [''], resources: [configmaps], verbs: ['*']}]";
    world
        .apply(object("rbac.authorization.k8s.io/v1", "Role", "editor-of-config-maps").with(rules))
        .await;
    world.secret("private", [("password", "private-marker")]).await;
    world.commit([("app/a.yaml", config_map("a", ""))]).await;
    world
        .sync(world.kustomization("app").spec("{serviceAccountName: team, retryInterval: null}"))
        .await;

    let spy = placed(world.kustomization("spy"), world.namespace())
        .spec("postBuild: {substituteFrom: [{kind: Secret, name: private}]}")
        .annotated("kustomize.toolkit.fluxcd.io/reconcile", "disabled");
    let audit = world.audit();
    let files = [("app/spy.yaml", spy), ("spy/README", json!(""))];
    world.applied("app", &world.change(files, &["app/a.yaml"]).await).await;
    assert!(!world.exists("ConfigMap/a").await);
    assert!(audit.requests().user(world.controller.user()).name("private").is_empty());
}

/// It watches every namespace, so it has a control plane of its own.
#[tokio::test]
async fn a_deletion_reads_no_source_that_is_refused() {
    let lab = Lab::start().await;
    let world = World::in_sandbox(Sandbox::on(&lab).await, &[]).await;
    world.controller.stop().await;
    let controller = Sandbox::controller(&world, Component::Kustomize).all_namespaces();
    let controller = controller.arg("--no-cross-namespace-refs").start().await;
    world
        .commit([("app/a.yaml", config_map("guess", "")), ("peer/a.yaml", config_map("guess", ""))])
        .await;
    let tenant = world.extra_namespace("tenant").await;
    let refused = json!({"sourceRef": {"namespace": world.namespace()}});
    for name in ["app", "peer"] {
        tenant.apply(world.kustomization(name).spec(&refused)).await;
        tenant.wait_failed(&ks(name), "AccessDenied").await;
    }
    let entries = json!([{"id": format!("{}_guess__ConfigMap", world.namespace()), "v": "v1"}]);
    tenant.patch_status(&ks("app"), json!({"inventory": {"entries": entries}})).await;

    tenant.delete(&ks("app")).await;
    tenant.wait_gone(&ks("app")).await;
    assert_eq!(controller.metrics().await.get("weir_artifact_downloads_total", &[]), Some(0.0));
}

#[tokio::test]
async fn a_kubeconfig_outlives_the_kustomization_that_cleans_up_with_it() {
    let world = World::new().await;
    let secret = object("v1", "Secret", "remote")
        .with(json!({"stringData": {"value": world.user().kubeconfig_text()}}));
    let files =
        [("keys/a.yaml", secret), ("keys/README", json!("")), ("app/a.yaml", config_map("a", ""))];
    world.commit(files).await;
    world.sync(world.kustomization("keys")).await;
    let spec = "{deletionPolicy: WaitForTermination, kubeConfig: {secretRef: {name: remote}}}";
    world.sync(world.kustomization("app").spec(spec)).await;
    world.patch("ConfigMap/a", "metadata: {finalizers: [weir.test/hold]}").await;
    world.delete(&ks("app")).await;
    world.waiting("app", "Deletion is waiting").await;

    let keys = world.applied("keys", &world.remove(&["keys/a.yaml"]).await).await;
    assert_mentions(&keys.condition("PruneHeld").unwrap().message, &["is needed until"]);
    world.patch("ConfigMap/a", "metadata: {finalizers: null}").await;
    world.wait_gone(&ks("app")).await;
    world.wait_gone("Secret/remote").await;
}

#[tokio::test]
async fn the_flags_admit_a_kubeconfig_s_plugin_and_skipped_verification() {
    let world =
        World::with_flags(&["--insecure-kubeconfig-exec", "--insecure-kubeconfig-tls"]).await;
    world.apply(object("v1", "ServiceAccount", "team")).await;
    world.apply(binding("cluster-admin", world.namespace(), "team")).await;
    let token = run(world.lab().kubectl().args([
        "create",
        "token",
        "team",
        "--namespace",
        world.namespace(),
    ]));
    let version = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token.trim()}});
    let kubeconfig = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": world.lab().url(), "insecure-skip-tls-verify": true}}],
        "users": [{"name": "u", "user": {"exec": {"apiVersion": version, "command": "/bin/echo", "args": [credential.to_string()]}}}],
    });
    let app = |world: &World| {
        world
            .kustomization("app")
            .spec("{retryInterval: null, kubeConfig: {secretRef: {name: remote, key: config}}}")
    };
    let strict = World::new().await;
    for world in [&world, &strict] {
        world.secret("remote", [("config", kubeconfig.to_string())]).await;
        world.commit([("app/a.yaml", config_map("a", ""))]).await;
    }
    world.sync(app(&world)).await;
    assert_mentions(&strict.refusal(app(&strict), "ReconciliationFailed").await, &["certificate"]);
}
