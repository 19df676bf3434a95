//! The manifests in deploy/, on control planes of their own.
//!
//! No container runs there, so each Deployment is played by the real binary, with that Deployment's arguments
//! and the rights of its ServiceAccount.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use weir_e2e::pipeline::{KUSTOMIZATION, Pipeline, SOURCE};
use weir_lab::{
    Component, Controller, ControllerBuilder, Lab, MockServer, Object, Reply, Sandbox, documents,
    http_client, program, run, scratch_dir, workspace_root, yaml,
};

use crate::{FAILING_SOURCE, config_map, deliver, deliver_first, receiver, running};

/// Installs as a user would, into a namespace that enforces the restricted Pod Security profile.
async fn install(components: &[&str]) -> Sandbox {
    let lab = Lab::start_without_crds().await;
    let system = Sandbox::named(&lab, "flux-system").await;
    system
        .patch(
            "Namespace/flux-system",
            "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}",
        )
        .await;
    run(lab
        .kubectl()
        .args(["apply", "--server-side", "--warnings-as-errors", "--kustomize"])
        .arg(overlay(components)));
    run(lab.kubectl().args([
        "wait",
        "crd",
        "--all",
        "--for=condition=Established",
        "--timeout=2m",
    ]));
    for deployment in system.list("Deployment").await {
        let all_ready = |deployment: &Value| {
            deployment["status"]["readyReplicas"] == deployment["spec"]["replicas"]
        };
        system
            .wait_for(&format!("Deployment/{}", deployment.text("/metadata/name")), all_ready)
            .await;
    }
    system
}

fn overlay(components: &[&str]) -> PathBuf {
    let dir = scratch_dir("overlay");
    std::os::unix::fs::symlink(workspace_root().join("deploy"), dir.join("deploy")).unwrap();
    let components: Vec<_> =
        components.iter().map(|name| format!("deploy/components/{name}")).collect();
    fs::write(
        dir.join("kustomization.yaml"),
        json!({"resources": ["deploy"], "components": components}).to_string(),
    )
    .unwrap();
    dir
}

/// The binary of a Deployment, with its arguments but for addresses and paths.
async fn play<'a>(
    system: &'a Sandbox,
    component: Component,
    suffix: &str,
) -> ControllerBuilder<'a> {
    let deployment = system.get(&format!("Deployment/{}{suffix}", component.name())).await;
    let pod = &deployment["spec"]["template"]["spec"];
    let args = pod.items("/containers/0/args").iter().filter_map(Value::as_str);
    let args =
        args.filter(|arg| !arg.starts_with("--events-addr=") && !arg.starts_with("--storage-"));
    let account = format!("system:serviceaccount:flux-system:{}", pod.text("/serviceAccountName"));
    system.controller(component).all_namespaces().args(args).user(system.lab().user(&account))
}

#[tokio::test]
async fn the_controllers_work_under_the_shipped_rbac_and_manage_their_own_manifests() {
    let system = install(&[]).await;
    let audit = system.audit();
    let mut controllers = Vec::new();
    for component in Component::ALL {
        // Quick retries, for the repeated events below.
        let retries = ["--min-retry-delay=1ms", "--max-retry-delay=1ms"];
        controllers.push(play(&system, component, "").await.args(retries).start().await);
    }
    let pipeline = Pipeline::new(Sandbox::on(system.lab()).await);
    let tenant = &pipeline.sandbox;
    deliver_first(&pipeline).await;

    call_a_webhook(tenant, &controllers[0]).await;
    reconcile_every_other_source(tenant).await;

    tenant.apply(FAILING_SOURCE).await;
    for count in (50..=500).step_by(50) {
        tenant
            .wait_for_event("GitRepository/failing", |event| event["count"].as_u64() >= Some(count))
            .await;
    }
    tenant.delete("GitRepository/failing").await;
    assert_eq!(
        tenant
            .list("Event")
            .await
            .iter()
            .filter(|event| event["involvedObject"]["name"] == "failing")
            .count(),
        1
    );

    let pods = system.list("Pod").await;
    run(Command::new("cp").arg("-R").arg(workspace_root().join("deploy")).arg(pipeline.repo.dir()));
    let spec = json!({"interval": "1h", "path": "deploy", "prune": true, "wait": true,
        "sourceRef": {"kind": "GitRepository", "name": "app", "namespace": tenant.namespace()}});
    tenant.delete(KUSTOMIZATION).await;
    tenant.wait_gone(KUSTOMIZATION).await;
    let sha = pipeline.push(&[], &[]).await;
    tenant.wait_revision(SOURCE, &sha).await;
    system.apply(json!({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": "weir"}, "spec": spec})).await;
    system.wait_revision("Kustomization/weir", &sha).await;
    assert_eq!(system.list("Pod").await, pods);

    let refused = audit.requests().filter(|request| request.code == Some(403));
    assert!(refused.is_empty(), "{refused:#?}");

    for name in ["source-controller", "notification-controller"] {
        let account = format!("--as=system:serviceaccount:flux-system:{name}");
        for right in ["create pods", "patch secrets", "create serviceaccounts --subresource=token"]
        {
            let answer = system
                .lab()
                .kubectl()
                .args(["auth", "can-i", &account])
                .args(right.split(' '))
                .output()
                .unwrap();
            assert_eq!(String::from_utf8_lossy(&answer.stdout).trim(), "no", "{name} may {right}");
        }
    }
}

async fn call_a_webhook(tenant: &Sandbox, notification: &Controller) {
    let receiver = receiver(tenant).await;
    // The server finds the path in its cache, which has it once the pass is over.
    let is_over = |line: &serde_json::Value| {
        line["name"] == receiver["metadata"]["name"] && line.text("/msg").contains("finished")
    };
    notification.wait_for_log(is_over).await;
    let url = notification.receiver_url() + receiver.text("/status/webhookPath");
    assert_eq!(http_client().post(url).send().await.unwrap().status(), 200);
    tenant.wait_for(SOURCE, |source| source["status"]["lastHandledReconcileAt"].is_string()).await;
}

/// Each gets a finalizer and a status, and goes again.
async fn reconcile_every_other_source(tenant: &Sandbox) {
    let server = MockServer::with(|_| Reply::status(404));
    for (kind, spec) in [
        ("Bucket", "endpoint: 'HOST', bucketName: none, secretRef: {name: absent}"),
        ("OCIRepository", "url: 'oci://HOST/none', serviceAccountName: absent"),
        ("HelmRepository", "url: 'http://HOST', secretRef: {name: absent}"),
        ("HelmChart", "chart: none, sourceRef: {kind: GitRepository, name: app}"),
    ] {
        let spec = yaml(format!("{{interval: 1h, {spec}}}").replace("HOST", &server.address()));
        tenant.apply(json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": kind, "metadata": {"name": "other"}, "spec": spec})).await;
        let reference = format!("{kind}/other");
        tenant.wait_condition(&reference, "Ready", "False", "").await;
        tenant.delete(&reference).await;
        tenant.wait_gone(&reference).await;
    }
}

#[tokio::test]
async fn a_shard_serves_a_locked_down_tenant() {
    let system = install(&["sharding", "lockdown", "high-availability", "workload-identity"]).await;
    let pods = system.list("Pod").await;
    for service in system.list("Service").await {
        let selected = pods
            .iter()
            .filter(|pod| pod["metadata"]["labels"]["app"] == service["spec"]["selector"]["app"]);
        assert_eq!(selected.count(), 2, "{}", service["metadata"]["name"]);
    }

    for component in Component::ALL {
        play(&system, component, "").await.start().await;
    }
    let source = play(&system, Component::Source, "-shard1").await.start().await;
    let kustomize = play(&system, Component::Kustomize, "-shard1").await.start().await;
    let pipeline = Pipeline::new(Sandbox::on(system.lab()).await);
    let tenant = &pipeline.sandbox;
    pipeline.repo.commit([("a.yaml", config_map("a"))]);
    pipeline.connect().await;
    for reference in [SOURCE, KUSTOMIZATION] {
        tenant.patch(reference, "metadata: {labels: {sharding.fluxcd.io/key: shard1}}").await;
    }

    // The tenant's default account may do nothing yet.
    tenant.wait_for(KUSTOMIZATION, |object| object.ready_message().contains("forbidden")).await;
    assert!(!tenant.exists("ConfigMap/a").await);
    let binding = format!("--serviceaccount={}:default", tenant.namespace());
    run(system.lab().kubectl().args([
        "create",
        "rolebinding",
        "deploy",
        "--clusterrole=edit",
        &binding,
        "-n",
        tenant.namespace(),
    ]));
    let sha = deliver(&pipeline, "b").await;
    assert!(tenant.get(SOURCE).await.text("/status/artifact/url").starts_with(&source.url()));
    kustomize.wait_for_log(|line| line["name"] == "app" && line.to_string().contains(&sha)).await;

    // A cluster that the tenant describes is shown the tenant's token, not the controller's.
    let (lab, audit) = (system.lab(), tenant.audit());
    let data = json!({"provider": "generic", "address": lab.url(), "ca.crt": lab.ca_pem(), "audiences": "https://lab"});
    tenant.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "cluster"}, "data": data})).await;
    tenant.patch(KUSTOMIZATION, "spec: {kubeConfig: {configMapRef: {name: cluster}}}").await;
    tenant.reconcile(KUSTOMIZATION).await;
    let account = format!("system:serviceaccount:{}:default", tenant.namespace());
    assert!(!audit.requests().user(&account).is_empty());

    // These two belong to the main controller.
    let kustomization = |name: &str, source_namespace: &str| {
        format!(
            "
            apiVersion: kustomize.toolkit.fluxcd.io/v1
            kind: Kustomization
            metadata: {{name: {name}}}
            spec:
              interval: 1h
              prune: false
              path: empty
              dependsOn: [{{name: app}}]
              sourceRef: {{kind: GitRepository, name: app, namespace: {source_namespace}}}
            "
        )
    };
    tenant.apply(kustomization("trespasser", "flux-system")).await;
    tenant.wait_failed("Kustomization/trespasser", "AccessDenied").await;
    tenant.apply(kustomization("dependant", tenant.namespace())).await;
    let sha = pipeline.push(&[("empty/README", "")], &[]).await;
    tenant.wait_revision("Kustomization/dependant", &sha).await;
    assert!(!kustomize.logs().contains("dependant"));

    // Components come off as easily as they go on.
    run(system.lab().kubectl().args(["apply", "--server-side", "--kustomize"]).arg(overlay(&[])));
}

#[tokio::test]
async fn monitoring_uses_only_metrics_that_are_exported() {
    let (pipeline, controllers) = running().await;
    deliver_first(&pipeline).await;
    let elected = pipeline
        .sandbox
        .controller(Component::Notification)
        .arg("--enable-leader-election")
        .start()
        .await;
    let exported =
        futures::future::join_all(controllers.iter().chain([&elected]).map(Controller::metrics))
            .await;

    let objects = documents(run(Command::new(program("kustomize"))
        .arg("build")
        .arg(overlay(&["monitoring"]))));
    let find = |kind| objects.iter().find(|object| object["kind"] == kind).unwrap();
    let dashboard: Value = serde_json::from_str(find("ConfigMap").text("/data/weir.json")).unwrap();
    let panels = dashboard.items("/panels").iter().map(|panel| panel.text("/targets/0/expr"));
    let queries = panels.chain(
        find("PrometheusRule").items("/spec/groups/0/rules").iter().map(|rule| rule.text("/expr")),
    );

    // Every selector begins with the job.
    let before_selectors = queries.flat_map(|query| query.rsplit("{job=").skip(1));
    let names: BTreeSet<_> =
        before_selectors.filter_map(|text| text.rsplit(['(', ' ', '\n']).next()).collect();
    assert!(names.len() > 10, "{names:?}");
    for name in names.into_iter().filter(|name| *name != "up") {
        assert!(
            exported.iter().any(|metrics| metrics.get(name, &[]).is_some()),
            "no controller exports {name}"
        );
    }
}
