//! Pruning, and waiting for termination.

use std::time::Duration;

use ssa::{Cause, DeleteOptions, ObjectId, Outcome, Propagation, Spared, Verdict};

use crate::bed::{Bed, lines, manager, patient, until};
use crate::interpose::{interpose, response};

#[tokio::test]
async fn objects_go_in_reverse_order_and_need_no_wait_once_gone() {
    let bed = Bed::new().await;
    let account = bed.object("{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}");
    let kept = bed.config_map("kept", "1");
    let before = bed
        .deploy(&[account, bed.config_map("a", "1"), bed.kustomization("a", true), kept.clone()])
        .await;
    let stale = bed.deploy(&[kept]).await.stale(&before.ids());

    let audit = bed.audit();
    let preview = bed.manager.delete(stale.clone(), &DeleteOptions::default().dry_run(true)).await;
    assert!(bed.requests(&audit).writes().is_empty());

    let audit = bed.audit();
    let deletions = bed.manager.delete(stale, &DeleteOptions::default()).await;
    assert_eq!(deletions.to_string(), preview.to_string());
    assert!(bed.manager.wait_for_termination(&deletions, &patient()).await.succeeded());
    let made = bed.requests(&audit);
    assert_eq!(
        lines(made.writes().iter().map(|r| &r.resource)),
        ["kustomizations", "configmaps", "serviceaccounts"]
    );
    assert_eq!(made.len(), 6);
    assert!(bed.exists("ConfigMap/kept").await);
}

#[tokio::test]
async fn each_object_has_its_own_outcome() {
    let bed = Bed::new().await;
    let names = ["foreign", "mine", "protected", "vetoed"];
    let role = bed.object(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $ns}}",
    );
    bed.deploy(&[names.map(|name| bed.config_map(name, "1")).as_slice(), &[role]].concat()).await;
    bed.patch("ConfigMap/foreign", "metadata: {labels: {owner: them}, annotations: {owner: us}}")
        .await;
    bed.annotate("ConfigMap/protected", "x/prune", "Disabled").await;
    bed.annotate("ConfigMap/vetoed", "wanted-by", "a sibling").await;

    let options = DeleteOptions::default()
        .exclude_marked("x/prune", "disabled")
        .veto(|_, meta| meta.annotations.as_ref()?.get("wanted-by").cloned());
    let mut ids = Vec::from(names.map(|name| bed.id("", "ConfigMap", name)));
    ids.extend([
        bed.id("", "ConfigMap", "absent"),
        bed.id(&bed.widget_group(), "Widget", "of-no-kind"),
        bed.id("rbac.authorization.k8s.io", "ClusterRole", bed.namespace()),
        ObjectId::new("", "ConfigMap", "default", "off-limits"),
    ]);
    let deletions = bed.tenant("tenant", &["get", "delete"]).await.delete(ids, &options).await;
    let outcome =
        |name: &str| &deletions.iter().find(|deletion| deletion.id.name() == name).unwrap().outcome;

    assert_eq!(*outcome("mine"), Outcome::Deleted);
    assert_eq!([outcome("absent"), outcome("of-no-kind")], [&Outcome::AlreadyGone; 2]);
    assert_eq!(*outcome("foreign"), Outcome::Skipped(Spared::NotOwned));
    assert_eq!(*outcome("protected"), Outcome::Skipped(Spared::Excluded));
    assert_eq!(*outcome("vetoed"), Outcome::Skipped(Spared::Vetoed("a sibling".into())));
    assert_eq!(*outcome(bed.namespace()), Outcome::Skipped(Spared::WrongScope));
    let error = deletions.check().unwrap_err();
    assert!(matches!(error.failures(), [only] if only.cause == Cause::Forbidden), "{error}");
    assert_eq!(bed.list("ConfigMap").await.len(), 3);
}

#[tokio::test]
async fn an_object_that_changes_after_it_was_read_is_judged_again() {
    let bed = Bed::new().await;
    for (label, outcome) in
        [("owner", Outcome::Skipped(Spared::NotOwned)), ("other", Outcome::Deleted)]
    {
        let ids = bed.deploy(&[bed.config_map("a", "1")]).await.ids();
        let patch = format!("metadata: {{labels: {{{label}: them}}}}");
        let manager = bed.overtaken(|line| line.starts_with("DELETE"), "ConfigMap/a", patch).await;
        assert_eq!(manager.delete(ids, &DeleteOptions::default()).await[0].outcome, outcome);
    }
}

#[tokio::test]
async fn the_wait_for_termination_names_the_finalizers_and_ends_on_their_removal() {
    let bed = Bed::new().await;
    let ids = bed.deploy(&[bed.config_map("a", "1")]).await.ids();
    bed.patch("ConfigMap/a", "metadata: {finalizers: [example.com/hold]}").await;
    let deletions = bed.manager.delete(ids, &DeleteOptions::default()).await;

    let report =
        bed.manager.wait_for_termination(&deletions, &patient().timeout(Duration::ZERO)).await;
    assert_eq!(report.verdict(), Verdict::TimedOut);
    assert_eq!(report.objects()[0].finalizers, ["example.com/hold"]);

    let mut wait = bed.manager.wait_for_termination(&deletions, &patient());
    until(&mut wait, "blocked by finalizers example.com/hold").await;
    bed.patch("ConfigMap/a", "metadata: {finalizers: null}").await;
    assert!(wait.await.succeeded());

    bed.apply(bed.config_map("a", "a successor")).await;
    assert!(bed.manager.wait_for_termination(&deletions, &patient()).await.succeeded());
}

#[tokio::test]
async fn dependants_can_be_orphaned() {
    let bed = Bed::new().await;
    let changes = bed.deploy(&[bed.workload("ReplicaSet", "web", "app")]).await;
    bed.manager.wait(&changes, &patient()).await.check().unwrap();
    let options = DeleteOptions::default().propagation(Propagation::Orphan);
    let deletions = bed.manager.delete(changes.ids(), &options).await;
    bed.manager.wait_for_termination(&deletions, &patient()).await.check().unwrap();
    assert!(bed.list("Pod").await[0]["metadata"]["ownerReferences"].is_null());
}

#[tokio::test]
async fn a_refusal_that_quotes_a_secret_is_masked() {
    let bed = Bed::new().await;
    let secret =
        "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {key: private-marker}}";
    let ids = bed.deploy(&[bed.object(secret)]).await.ids();
    let manager = manager(interpose(bed.client().await, |line| {
        let refusal = line.starts_with("DELETE").then(|| response(403, "private-marker is in use"));
        std::future::ready(refusal)
    }));
    let told = manager.delete(ids, &DeleteOptions::default()).await.to_string();
    assert!(told.contains("*** is in use"), "{told}");
}
