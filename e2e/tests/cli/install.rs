//! `install`, `run` and `uninstall`, on a cluster of their own.

use weir_e2e::chaos::Proxy;
use weir_lab::{GitServer, Lab, Object, Process, Sandbox, documents};

use crate::{Outcome, command, command_on, config_map, finish, weir};

#[test]
fn export_prints_the_manifests_for_a_registry_and_a_namespace() {
    let export = |flags| {
        documents(&Outcome::of(&mut command(&format!("install --export {flags}"))).exits(0).data)
    };
    let objects = export("--registry registry.test/team/ -n gitops --components lockdown");
    let deployments: Vec<_> =
        objects.iter().filter(|object| object["kind"] == "Deployment").collect();
    assert_eq!(deployments.len(), 3);
    for deployment in &deployments {
        let image = deployment.text("/spec/template/spec/containers/0/image");
        assert!(
            image.starts_with(&format!(
                "registry.test/team/{}:v",
                deployment.text("/metadata/name")
            )),
            "{image}"
        );
    }
    assert!(
        deployments
            .iter()
            .any(|deployment| deployment.to_string().contains("--no-cross-namespace-refs"))
    );
    let subjects = objects.iter().flat_map(|object| object.items("/subjects"));
    let mut namespaces = subjects
        .map(|subject| subject.text("/namespace"))
        .chain(objects.iter().map(|o| o.text("/metadata/namespace")));
    assert!(namespaces.all(|namespace| ["", "gitops"].contains(&namespace)));

    let crds = export("--crds-only");
    assert!(crds.len() == 10 && crds.iter().all(|crd| crd["kind"] == "CustomResourceDefinition"));
    Outcome::of(&mut command("install --export --components lockdwn")).exits(1).says(&["lockdown"]);
}

#[tokio::test]
async fn from_a_bare_cluster_to_a_synced_repository_and_back() {
    let lab = Lab::start_without_crds().await;
    let sandbox = Sandbox::named(&lab, "flux-system").await;
    weir(&sandbox, "get").await.exits(1).says(&["run `weir install`"]);
    weir(&sandbox, "run").await.exits(1).says(&["run `weir install"]);

    weir(&sandbox, "install").await.exits(0).says(&["Deployment/flux-system/source-controller"]);
    assert_eq!(sandbox.get("Deployment/source-controller").await["status"]["readyReplicas"], 1);
    weir(&sandbox, "run").await.exits(1).says(&["already runs"]);
    weir(&sandbox, "uninstall").await.exits(1).says(&["--yes"]);

    // An object that is deleted between the list and its release stops nothing.
    let source = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository,
        metadata: {name: vanishing}, spec: {interval: 1h, url: 'https://git.test'}}";
    sandbox.apply(source).await;
    let proxy = Proxy::calm(sandbox.user()).await;
    proxy.refuse_with(404, 1, |call| call.is_about("vanishing"));
    let mut uninstall = command_on(&sandbox, "uninstall --yes");
    uninstall.env("KUBECONFIG", &proxy.kubeconfig);
    finish(uninstall).await.exits(0);
    assert!(proxy.has_refused() && !sandbox.exists("Deployment/source-controller").await);

    weir(&sandbox, "install --crds-only").await.exits(0);
    let controllers = Process::spawn("weir", &mut command_on(&sandbox, "run"));
    let git = GitServer::start();
    let repo = git.repository("team/app");
    let commit = repo.commit([("deploy/a.yaml", config_map("greeting", "text: hello"))]);
    let create = format!("create {} deploy --target-namespace flux-system", repo.url());
    weir(&sandbox, &create)
        .await
        .exits(0)
        .says(&[&format!("/app is ready at main@sha1:{}", &commit[..8])]);
    let applied = sandbox.get("ConfigMap/greeting").await;

    // Even a controller that is still running must not take the deletion of the CRDs for a wish to prune.
    weir(&sandbox, "uninstall --yes").await.exits(0);
    assert!(
        !sandbox
            .exists("CustomResourceDefinition/kustomizations.kustomize.toolkit.fluxcd.io")
            .await
    );
    assert!(controllers.stop().await.success(), "{}", controllers.logs());
    assert_eq!(sandbox.get("ConfigMap/greeting").await, applied);
    weir(&sandbox, "uninstall --yes").await.exits(0);
}
