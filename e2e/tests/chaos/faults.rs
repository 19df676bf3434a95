//! A few of the trials of `cargo xtask chaos`, and proof that each check can fail.

use futures::future::join_all;
use weir_e2e::chaos::{self, Plan, Report, Sabotage};
use weir_lab::Component;

#[track_caller]
fn assert_passed(report: &Report) {
    let journal = report.papers.iter().take(2).map(|(_, text)| text.as_str()).collect::<String>();
    assert!(report.violations.is_empty(), "{journal}\n{report}");
}

#[tokio::test(flavor = "multi_thread")]
async fn faults_leave_the_cluster_as_an_undisturbed_run_does() {
    let plan = Plan::from_seed(1);
    let calm = plan.clone().undisturbed();
    let (mut report, undisturbed) = tokio::join!(chaos::run(&plan), chaos::run(&calm));
    report.compare(&undisturbed);
    assert_passed(&report);
    assert!(!report.faults.is_empty() && undisturbed.faults.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_leader_that_is_paused_past_its_lease_does_no_harm() {
    let report = chaos::run(&Plan::from_seed(3)).await;
    assert_passed(&report);
    assert_eq!(report.faults["paused leader"], 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_crash_in_the_middle_of_a_rollout_converges() {
    let report = chaos::run(&Plan::rollout().crashing(Component::Kustomize, 7)).await;
    assert_passed(&report);
    assert_eq!(report.faults["crash"], 1);
}

/// The second write creates the successor of the Kustomization that goes with its folder.
#[tokio::test(flavor = "multi_thread")]
async fn a_parent_s_passing_failure_turns_no_removed_child_red() {
    let report = chaos::run(&Plan::rollout().refusing_write(2)).await;
    assert_passed(&report);
    assert_eq!(report.faults["500"], 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn each_check_notices_when_its_invariant_is_broken() {
    use Sabotage::*;
    let cases = [
        (DropWrites, "ConfigMap/added is missing"),
        (DropDeletions, "left: ConfigMap/removed"),
        (Recreate, "ConfigMap/changed was added 1 times, and had 2 UIDs"),
        (HideSickness, "Kustomization/cart was green"),
        (FakeDrift, "PATCH configmaps/"),
    ];
    join_all(cases.map(|(sabotage, sign)| async move {
        let report = chaos::run(&Plan::sabotaged(sabotage)).await;
        let mut noticed = report.violations.iter().filter(|it| it.check == sabotage.breaks());
        assert!(noticed.any(|it| it.detail.contains(sign)), "{sabotage:?} gave:\n{report}");
    }))
    .await;
}
