//! What a Kustomization's spec and the switches on its objects mean to [`ssa`]. The `weir` command
//! uses the same, so that a preview is what will happen.

use ssa::{ApplyOptions, DeleteOptions, IgnoreRule, ParseError, TakeOver};
use weir_api::kustomize::{self as api, FORCE, KustomizationSpec, PRUNE, RECONCILE, SSA};

/// Applied objects are owned under Flux's name. Under any other, fields that Flux once applied
/// would stay when they are deleted from Git.
pub const FIELD_MANAGER: &str = "kustomize-controller";

pub(crate) const IF_NOT_PRESENT: &str = "ifnotpresent";

/// Fails, naming the place, if a rule in `spec.ignore` is malformed.
pub fn apply_options(spec: &KustomizationSpec) -> Result<ApplyOptions, String> {
    let options = ApplyOptions::default()
        .force(spec.force)
        .force_marked(FORCE, "enabled")
        .exclude_marked(RECONCILE, "disabled")
        .exclude_marked(SSA, "ignore")
        .if_not_present_marked(SSA, IF_NOT_PRESENT)
        .skip_clean_up_marked(SSA, "merge")
        .take_over(TakeOver::prefix("kubectl"))
        .take_over(TakeOver::prefix("before-first-apply").updates_only())
        .take_over(TakeOver::prefix(FIELD_MANAGER).updates_only())
        .remove_annotation("kubectl.kubernetes.io/last-applied-configuration")
        .remove_annotation("kustomize.toolkit.fluxcd.io/checksum")
        .remove_annotation("fluxcd.io/sync-checksum")
        .remove_label("fluxcd.io/sync-gc-mark");
    spec.ignore.iter().enumerate().try_fold(options, |options, (index, rule)| {
        Ok(options
            .ignore(ignore_rule(rule).map_err(|error| format!("spec.ignore[{index}]: {error}"))?))
    })
}

pub fn delete_options() -> DeleteOptions {
    DeleteOptions::default()
        .exclude_marked(PRUNE, "disabled")
        .exclude_marked(RECONCILE, "disabled")
        .exclude_marked(SSA, "ignore")
}

fn ignore_rule(rule: &api::IgnoreRule) -> Result<IgnoreRule, ParseError> {
    type Narrow = fn(IgnoreRule, &str) -> Result<IgnoreRule, ParseError>;
    let target = rule.target.clone().unwrap_or_default();
    let parts: [(_, Narrow); 7] = [
        (target.group, IgnoreRule::group),
        (target.version, IgnoreRule::version),
        (target.kind, IgnoreRule::kind),
        (target.namespace, IgnoreRule::namespace),
        (target.name, IgnoreRule::name),
        (target.label_selector, IgnoreRule::label_selector),
        (target.annotation_selector, IgnoreRule::annotation_selector),
    ];
    parts.into_iter().try_fold(IgnoreRule::new(&rule.paths)?, |rule, (text, narrow)| match text {
        Some(text) => narrow(rule, &text),
        None => Ok(rule),
    })
}
