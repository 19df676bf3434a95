//! A Kustomization and the one that applies it, when both read the same source.
//!
//! One commit can change or remove both the child's manifest and its files. So the child lets the
//! parent go first, and the parent does not take the child's old `Ready` for the new revision's.

use weir_api::{
    Artifact, ConditionStatus,
    condition::{HEALTHY, READY, STALLED},
    kustomize::Kustomization,
    reason,
};
use weir_runtime::Key;

use super::{Graph, Relations, dependencies::is_ready, has_attempted, prerequisites, reachable};
use crate::prune::PRUNE_HELD;

#[derive(Debug, PartialEq)]
pub(crate) enum Awaited {
    /// The parent has yet to apply and prune the artifact.
    Working(Key),
    /// It has failed to, but may well succeed on its next try.
    Stumbling(Key),
}

/// The parent that `child` is to let go first, if any.
pub(crate) fn awaited_parent(
    graph: &impl Graph,
    child: &Kustomization,
    artifact: &Artifact,
) -> Option<Awaited> {
    let parent = graph.get(&child.parent()?)?;
    if parent.source() != child.source()
        || parent.target().is_some()
        || has_attempted(child, artifact)
    {
        return None;
    }
    let failure = parent.current(READY).map(|ready| ready.reason.as_str());
    // A failure stands until its retry is over, and that may be waiting for this very child.
    let stumbled = !is_checking_health(&parent)
        && matches!(
            failure,
            Some(reason::RECONCILIATION_FAILED | reason::PRUNE_FAILED | reason::FAILED)
        );
    let awaited = match has_applied(&parent, artifact) {
        _ if parent.is_deleted() => {
            return parent.deletes_its_objects().then(|| Awaited::Working(parent.key()));
        }
        _ if is_idle(&parent) => return None,
        false => Awaited::Working(parent.key()),
        true if stumbled => Awaited::Stumbling(parent.key()),
        true => return None,
    };
    (!starts_after(graph, &parent, child)).then_some(awaited)
}

/// Whether `kustomization` is done applying and pruning `artifact`, or has failed to.
fn has_applied(kustomization: &Kustomization, artifact: &Artifact) -> bool {
    let has_verdict = kustomization.current(READY).is_some_and(|ready| {
        ready.status != ConditionStatus::Unknown && ready.reason != reason::DEPENDENCY_NOT_READY
    });
    has_attempted(kustomization, artifact) && (is_checking_health(kustomization) || has_verdict)
}

fn is_checking_health(kustomization: &Kustomization) -> bool {
    kustomization.current(HEALTHY).is_some_and(|healthy| healthy.status == ConditionStatus::Unknown)
}

/// The parent, if it may have dropped `child` but be holding its prune.
pub(crate) fn parent_with_held_prune(graph: &impl Graph, child: &Kustomization) -> Option<Key> {
    let parent = graph.get(&child.parent()?)?;
    let is_held = parent.current(PRUNE_HELD).is_some() && !parent.spec.suspend;
    (is_held && parent.source() == child.source()).then(|| parent.key())
}

/// It will do nothing until someone steps in.
fn is_idle(kustomization: &Kustomization) -> bool {
    kustomization.spec.suspend || kustomization.current(STALLED).is_some()
}

/// Whether `parent` cannot even start before `child` is done.
fn starts_after(graph: &impl Graph, parent: &Kustomization, child: &Kustomization) -> bool {
    let ancestors: Vec<_> =
        reachable(graph, vec![parent.key()], |k| k.parent().into_iter().collect()).collect();
    let dependencies = ancestors.iter().flat_map(|k| k.dependencies()).collect();
    let awaited = reachable(graph, dependencies, |k| {
        prerequisites(graph, k).into_iter().chain(k.parent()).collect()
    });
    ancestors.iter().cloned().chain(awaited).any(|k| k.key() == child.key())
}

/// How a child on the parent's source stands at the parent's revision.
#[derive(Debug, PartialEq)]
pub(crate) enum Standing<'a> {
    Ready,
    Behind,
    /// With the child's own message.
    Failed(&'a str),
}

pub(crate) fn standing<'a>(child: &'a Kustomization, artifact: &Artifact) -> Standing<'a> {
    if is_ready(child, Some(artifact)) {
        return Standing::Ready;
    }
    // Other failures often pass by themselves, as when a sibling is still to make a namespace.
    let is_final = |reason: &str, message: &str| {
        reason == reason::HEALTH_CHECK_FAILED || message.starts_with(crate::PATH_NOT_FOUND)
    };
    match child.current(READY) {
        Some(ready)
            if has_attempted(child, artifact) && is_final(&ready.reason, &ready.message) =>
        {
            Standing::Failed(&ready.message)
        }
        _ => Standing::Behind,
    }
}

#[cfg(test)]
mod tests {
    use super::{super::fixture::*, *};

    fn holds<const N: usize>(all: [Fixture; N]) -> bool {
        let graph = graph(all);
        awaited_parent(&graph, &graph[&key("child")], &artifact("2")).is_some()
    }

    fn child() -> Fixture {
        ks("child").child_of("parent").ready_at("1")
    }

    fn working() -> Fixture {
        ks("parent").attempting("2").condition(READY, ConditionStatus::Unknown, reason::PROGRESSING)
    }

    #[test]
    fn a_child_holds_until_its_parent_has_applied_and_pruned() {
        assert!(holds([child(), ks("parent").ready_at("1")]));
        assert!(holds([child(), ks("parent").failed_at("1", reason::BUILD_FAILED)]));
        assert!(holds([child(), working()]));
        assert!(holds([
            child().ready_at("2").of_other_content(),
            ks("parent").ready_at("2").of_other_content()
        ]));
        assert!(holds([child(), ks("parent").ready_at("2").deleted()]));

        assert!(!holds([
            child(),
            working().condition(HEALTHY, ConditionStatus::Unknown, reason::PROGRESSING)
        ]));
        assert!(!holds([child(), ks("parent").ready_at("2")]));
        assert!(!holds([child(), ks("parent").failed_at("2", reason::BUILD_FAILED)]));
    }

    #[test]
    fn a_parent_whose_request_failed_gets_another_try() {
        let graph = graph([child(), ks("parent").failed_at("2", reason::PRUNE_FAILED)]);
        let awaited = awaited_parent(&graph, &graph[&key("child")], &artifact("2"));
        assert_eq!(awaited, Some(Awaited::Stumbling(key("parent"))));
    }

    #[test]
    fn a_retry_that_has_got_to_the_health_check_holds_no_child() {
        let parent = ks("parent").failed_at("2", reason::PRUNE_FAILED);
        let parent = parent.condition(HEALTHY, ConditionStatus::Unknown, reason::PROGRESSING);
        assert!(!holds([child(), parent]));
    }

    #[test]
    fn a_child_does_not_hold_for_a_parent_that_will_not_come() {
        assert!(!holds([child()]));
        assert!(!holds([child(), ks("parent").suspended()]));
        assert!(!holds([
            child(),
            ks("parent").condition(STALLED, ConditionStatus::True, reason::ACCESS_DENIED)
        ]));
        assert!(!holds([child(), ks("parent").with(|k| k.spec.source_ref.name = "other".into())]));
        assert!(!holds([ks("child").child_of("child")]));
    }

    #[test]
    fn a_child_does_not_hold_for_a_parent_that_waits_for_it() {
        assert!(!holds([child(), ks("parent").depending_on(&["child"])]));
        assert!(!holds([child(), ks("parent").child_of("child")]));
        assert!(!holds([
            child(),
            ks("parent").depending_on(&["gate"]),
            ks("gate").waiting_on(&["child"])
        ]));
        assert!(holds([child(), ks("parent").waiting_on(&["child"])]));
    }

    #[test]
    fn a_root_that_checks_everything_does_not_undo_the_hold() {
        let root = ks("root").waiting_on(&["parent"]);
        assert!(holds([child(), ks("parent").child_of("root").waiting_on(&["child"]), root]));
    }

    #[test]
    fn an_old_verdict_says_nothing_of_a_new_revision() {
        assert_eq!(standing(&ks("child").ready_at("2").0, &artifact("2")), Standing::Ready);
        assert_eq!(standing(&ks("child").ready_at("1").0, &artifact("2")), Standing::Behind);
        let other_content = ks("child").ready_at("2").of_other_content().0;
        assert_eq!(standing(&other_content, &artifact("2")), Standing::Behind);
        let failed = ks("child").failed_at("2", reason::HEALTH_CHECK_FAILED).0;
        assert_eq!(standing(&failed, &artifact("2")), Standing::Failed("why"));
        assert_eq!(standing(&failed, &artifact("3")), Standing::Behind);
    }
}
