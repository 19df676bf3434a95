//! Kinds that appear, change, vanish or break.

use std::sync::atomic::{AtomicBool, Ordering};

use kube::discovery::Scope;
use serde_json::json;
use ssa::{Action, Cause, DeleteOptions, Discovery, GroupKind, Outcome};
use weir_lab::{Lab, eventually};

use crate::bed::{Bed, lines, manager, options};
use crate::interpose::{interpose, response};

#[tokio::test]
async fn ids_are_known_before_any_write_and_lose_a_stray_namespace() {
    let bed = Bed::new().await;
    let role = bed.object(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: '$ns:r'}}",
    );
    let set = [bed.widget("w"), role, bed.config_map("c", "1"), bed.widget_crd("Cluster")];
    let audit = bed.audit();
    let ids = bed.manager.identify(&set).await.unwrap();
    assert!(bed.requests(&audit).is_empty());
    let expected =
        "Widget/w ClusterRole/$ns:r ConfigMap/$ns/c CustomResourceDefinition/widgets.$ns.test";
    assert_eq!(lines(&ids).join(" "), bed.fill(expected));
    assert_eq!(bed.deploy(&set).await.ids(), ids.into_iter().collect());
}

#[tokio::test]
async fn managers_share_a_cache_that_finds_later_kinds() {
    let bed = Bed::new().await;
    let (client, discovery) = (bed.client().await, Discovery::default());
    let sharing = || manager(client.clone()).with_discovery(discovery.clone());
    let kind = GroupKind::new(bed.widget_group(), "Widget");
    assert_eq!(sharing().resolve(&kind).await.unwrap(), None);

    bed.deploy(&[bed.widget_crd("Namespaced")]).await;
    let (resource, scope) =
        eventually("the kind", || async { sharing().resolve(&kind).await.unwrap() }).await;
    assert_eq!((resource.plural.as_str(), scope), ("widgets", Scope::Namespaced));

    let audit = bed.audit();
    sharing().apply([bed.widget("w")], &options()).await.unwrap();
    assert_eq!(audit.requests().user(bed.user().name()).len(), 2);
}

#[tokio::test]
async fn a_new_field_can_come_with_its_crd() {
    let bed = Bed::new().await;
    let (mut crd, mut widget) = (bed.widget_crd("Namespaced"), bed.widget("w"));
    bed.deploy(&[crd.clone(), widget.clone()]).await;
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["colour"] =
        json!({"type": "string"});
    widget["spec"]["colour"] = json!("red");
    assert_eq!(lines(&bed.deploy(&[crd, widget]).await[1].drift), ["/spec/colour"]);
}

#[tokio::test]
async fn a_crd_whose_names_are_refused_fails_its_stage() {
    let bed = Bed::new().await;
    let mut crd = bed.widget_crd("Namespaced");
    bed.deploy(std::slice::from_ref(&crd)).await;
    (crd["metadata"]["name"], crd["spec"]["names"]["plural"]) =
        (json!(bed.fill("twins.$ns.test")), json!("twins"));
    let error = bed.refusal(&[crd, bed.config_map("a", "1")], &options()).await;
    assert!(
        error.failures()[0].cause == Cause::NotReady
            && error.to_string().contains("already in use"),
        "{error}"
    );
    assert!(!bed.exists("ConfigMap/a").await);
}

#[tokio::test]
async fn a_version_that_is_gone_is_not_taken_for_an_object_that_is_gone() {
    let bed = Bed::new().await;
    let mut crd = bed.widget_crd("Namespaced");
    bed.deploy(&[crd.clone(), bed.widget("w")]).await;

    let mut v2 = crd["spec"]["versions"][0].clone();
    (v2["name"], v2["storage"]) = (json!("v2"), json!(false));
    crd["spec"]["versions"][0]["served"] = json!(false);
    crd["spec"]["versions"].as_array_mut().unwrap().push(v2);
    bed.deploy(&[crd]).await;
    eventually("v2 in place of v1", || async {
        let group = bed.request("GET", &bed.fill("/apis/$ns.test"), None).await.ok()?;
        (group["versions"].as_array()?.len() == 1 && group["versions"][0]["version"] == "v2")
            .then_some(())
    })
    .await;

    let ids = [bed.id(&bed.widget_group(), "Widget", "w")];
    assert_eq!(
        bed.manager.delete(ids, &DeleteOptions::default()).await[0].outcome,
        Outcome::Deleted
    );
}

#[tokio::test]
async fn a_kind_can_change_its_scope() {
    let bed = Bed::new().await;
    bed.deploy(&[bed.widget_crd("Namespaced"), bed.widget("w")]).await;

    let crd = bed.fill("CustomResourceDefinition/widgets.$ns.test");
    bed.delete(&crd).await;
    bed.wait_gone(&crd).await;
    bed.apply(bed.widget_crd("Cluster")).await;
    eventually("the new scope", || async {
        let list = bed.request("GET", &bed.fill("/apis/$ns.test/v1"), None).await.ok()?;
        (list["resources"][0]["namespaced"] == false).then_some(())
    })
    .await;
    let mut widget = bed.widget("w");
    widget["metadata"] = json!({"name": "w"});
    assert_eq!(lines(&bed.deploy(&[widget]).await), ["Widget/w created"]);

    let set = [bed.widget_crd("Namespaced"), bed.widget("w")];
    let changes = bed.manager.apply(&set, &options().force(true)).await.unwrap();
    assert_eq!(changes[1].to_string(), bed.fill("Widget/$ns/w created"));
}

#[tokio::test]
async fn another_version_stands_in_for_the_preferred_one_only_while_that_fails() {
    let bed = Bed::new().await;
    let mut crd = bed.widget_crd("Namespaced");
    let mut beta = crd["spec"]["versions"][0].clone();
    (beta["name"], beta["storage"]) = (json!("v1beta1"), json!(false));
    crd["spec"]["versions"].as_array_mut().unwrap().push(beta);
    bed.deploy(&[crd]).await;
    for path in ["/apis/$ns.test", "/apis/$ns.test/v1", "/apis/$ns.test/v1beta1"] {
        eventually(path, || async { bed.request("GET", &bed.fill(path), None).await.ok() }).await;
    }

    let has_failed = AtomicBool::new(false);
    let manager = manager(interpose(bed.client().await, move |line| {
        let fails = line.ends_with("/v1") && !has_failed.swap(true, Ordering::SeqCst);
        std::future::ready(fails.then(|| response(500, "")))
    }));
    let kind = GroupKind::new(bed.widget_group(), "Widget");
    let version = async || manager.resolve(&kind).await.unwrap().unwrap().0.version;
    assert_eq!([version().await, version().await], ["v1beta1", "v1"]);
}

/// A broken aggregated API stalls the deletion of namespaces, so this has a control plane of its own.
#[tokio::test]
async fn a_broken_aggregated_api_breaks_only_its_own_kinds() {
    let bed = Bed::on(&Lab::start_without_crds().await).await;
    bed.apply(bed.fill(
        "
        apiVersion: apiregistration.k8s.io/v1
        kind: APIService
        metadata: {name: v1.$ns.test}
        spec: {group: $ns.test, version: v1, groupPriorityMinimum: 1, versionPriority: 1,
               service: {namespace: $ns, name: absent}}",
    ))
    .await;
    let mut config = bed.user().config().await;
    config.default_retry = false;
    let manager = manager(config.try_into().unwrap());
    let kind = GroupKind::new(bed.widget_group(), "Widget");
    eventually("the API to be broken", || async { manager.resolve(&kind).await.err() }).await;

    let mut set = [bed.config_map("b", "1"), bed.widget("w")];
    set[1]["metadata"]["labels"] = json!({"x/skip": "yes"});
    assert!(manager.identify(&set).await.is_err());
    let mut bare = set[1].clone();
    bare["metadata"].as_object_mut().unwrap().remove("namespace");
    assert_eq!(lines(manager.identify([bare]).await.unwrap()), ["Widget/w"]);
    let preview = manager.diff(&set, &options()).await.unwrap();
    assert_eq!((preview.diffs.len(), preview.failures.len()), (1, 1));
    let changes = manager.apply(&set, &options().exclude_marked("x/skip", "yes")).await.unwrap();
    assert_eq!((changes[0].action, changes[1].action), (Action::Created, Action::Skipped));

    let changes = manager.apply([bed.config_map("a", "1")], &options()).await.unwrap();
    let ids = [changes[0].id.clone(), bed.id(&kind.group, "Widget", "w")];
    let deletions = manager.delete(ids, &DeleteOptions::default()).await;
    assert!(
        matches!(&deletions[0].outcome, Outcome::Failed(failure) if failure.cause == Cause::Transient)
    );
    assert_eq!(deletions[1].outcome, Outcome::Deleted);
}
