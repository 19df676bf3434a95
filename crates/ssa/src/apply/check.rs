//! Validates one object by dry run, and decides what to do with it.
//!
//! The dry run usually comes first. Its answer shows whether the object exists, so a new object
//! is never read.

use std::borrow::Cow;

use serde_json::Value;
use tokio::time::Instant;

use super::{
    desired::Desired,
    drift::drift,
    ignore::{ignored_paths, spare},
    normalize::is_lenient,
    pointer::Pointer,
    schema::{blames_old_version, locate, unknown_fields},
    stage::{Rejected, Run},
};
use crate::{
    Drift, Step,
    fault::{Fault, FaultKind},
    object::{items, resource_version},
    pace::{ATTEMPTS, Backoff},
    packed::Packed,
    transport::Url,
};

/// Each round of unknown fields costs a dry run.
const MAX_UNKNOWN_FIELD_ROUNDS: usize = 32;

/// What is known of the live object.
pub(super) enum Live {
    Unread,
    Absent,
    /// We may patch it but not read it.
    Hidden,
    Present(Value),
}

pub(super) enum Plan {
    Skip,
    Keep,
    Create(Url),
    Update {
        url: Url,
        drift: Vec<Drift>,
        clean_up: bool,
    },
    /// Apply without knowing whether it changes anything; the resource version will tell.
    Overwrite {
        url: Url,
        version: String,
    },
    Recreate(Url),
}

pub(super) struct Checked {
    pub desired: Desired<Packed>,
    pub live: Option<Packed>,
    /// The answer to the dry run. Only a diff keeps it.
    pub merged: Option<Value>,
    pub plan: Plan,
}

pub(super) struct Check<'a> {
    run: &'a Run<'a>,
    desired: Desired,
    collection: Url,
    url: Url,
    /// Until when a refusal may be due to a CRD whose change has not yet taken effect.
    patient_until: Option<Instant>,
    live: Live,
    merged: Option<Value>,
}

type Stopped = (Step, Fault);

impl Live {
    fn object(&self) -> Option<&Value> {
        if let Self::Present(object) = self { Some(object) } else { None }
    }
}

impl<'a> Check<'a> {
    pub(super) fn new(
        run: &'a Run<'a>,
        desired: Desired,
        collection: Url,
        url: Url,
        patient_until: Option<Instant>,
    ) -> Self {
        Self { run, desired, collection, url, patient_until, live: Live::Unread, merged: None }
    }

    /// `listed` is what a list of the object's neighbours has shown, if there was one.
    pub(super) async fn run(mut self, listed: Option<Live>) -> Result<Checked, Rejected> {
        let plan = self.plan(listed).await;
        let Self { run, desired, live, merged, .. } = self;
        let live = if let Live::Present(object) = live { Some(object) } else { None };
        match plan {
            Ok(plan) => {
                let (desired, live) = (desired.pack(), live.as_ref().map(Packed::new));
                Ok(Checked { desired, live, merged: merged.filter(|_| run.read_only), plan })
            }
            Err((step, fault)) => {
                if fault.kind == FaultKind::NotServed {
                    run.manager.discovery.forget(desired.id.group_kind());
                }
                Err(Rejected {
                    failure: desired.failure(fault, step, live.as_ref()),
                    desired,
                    live,
                })
            }
        }
    }

    async fn plan(&mut self, listed: Option<Live>) -> Result<Plan, Stopped> {
        let options = self.run.options;
        let read_first = listed.is_none()
            && (self.may_have_ignored_fields()
                || options.if_not_present.are_on(&self.desired.body));
        self.live = listed.unwrap_or(Live::Unread);
        if options.excluded.are_on(&self.desired.body) {
            if matches!(self.live, Live::Unread) {
                // The copy is a courtesy: an excluded object cannot fail.
                self.read().await.ok();
            }
            return Ok(Plan::Skip);
        }
        if read_first {
            self.read().await?;
        }
        for attempt in 1..ATTEMPTS {
            if let Some(plan) = self.attempt(false).await? {
                return Ok(plan);
            }
            tracing::debug!(id = %self.desired.id, attempt, "checking again on a newer copy");
        }
        let busy = || (Step::DryRun, Fault::transient("the object keeps changing"));
        self.attempt(true).await?.ok_or_else(busy)
    }

    /// `None` if the live copy has been replaced, so that the dry run must be repeated.
    async fn attempt(&mut self, is_last: bool) -> Result<Option<Plan>, Stopped> {
        if self.live.object().is_some_and(|live| self.is_skipped(live)) {
            return Ok(Some(Plan::Skip));
        }
        let answer = self.dry_run().await;
        if answer.as_ref().is_ok_and(|merged| resource_version(merged).is_empty()) {
            (self.live, self.merged) = (Live::Absent, answer.ok());
            return Ok(Some(Plan::Create(self.url.clone())));
        }
        if matches!(self.live, Live::Unread) {
            let read = self.read().await;
            if self.live.object().is_some_and(|live| self.is_skipped(live)) {
                return Ok(Some(Plan::Skip));
            }
            if !self.ignored().is_empty() {
                return Ok(None);
            }
            // If both have failed, the dry run says more.
            if answer.is_ok() {
                read?;
            }
        }
        match answer {
            Ok(merged) => self.compare(merged, is_last).await,
            Err(fault) => self.recover(fault).await,
        }
    }

    async fn compare(&mut self, merged: Value, is_last: bool) -> Result<Option<Plan>, Stopped> {
        let (url, ours) = (self.url.clone(), &self.run.manager.field_manager);
        let plan = match &self.live {
            Live::Hidden if self.is_skipped(&merged) => Plan::Skip,
            Live::Hidden => Plan::Overwrite { url, version: resource_version(&merged).to_owned() },
            Live::Unread | Live::Absent => return self.read().await.map(|()| None),
            Live::Present(live) => {
                let drift = drift(live, &merged, &self.ignored(), ours);
                // Between the two answers someone else has written, which is not our drift.
                let is_racing = resource_version(live) != resource_version(&merged);
                if is_racing && !drift.is_empty() && !is_last {
                    return self.read().await.map(|()| None);
                }
                // A manager that loses all its fields to the apply needs no take-over.
                let clean_up = self.run.options.clean_up.patch(&self.desired.body, &merged, ours);
                match (drift.is_empty(), clean_up.is_some()) {
                    (true, false) => Plan::Keep,
                    (_, clean_up) => Plan::Update { url, drift, clean_up },
                }
            }
        };
        self.merged = Some(merged);
        Ok(Some(plan))
    }

    /// The two refusals that the options may allow a way around.
    async fn recover(&mut self, fault: Fault) -> Result<Option<Plan>, Stopped> {
        let Run { manager, options, read_only, .. } = self.run;
        let (manifest, Some(live)) = (&self.desired.body, self.live.object()) else {
            return Err((Step::DryRun, fault));
        };
        if fault.kind == FaultKind::Immutable && options.forces(manifest, live) {
            // The server validates and admits a create before it notices that the name is taken.
            let url = self.collection.clone().with("dryRun", "All");
            let url = url.with("fieldManager", &manager.field_manager);
            return match manager.transport.create(url, &replacement(&self.desired, live)).await {
                Err(fault) if fault.kind != FaultKind::AlreadyExists => Err((Step::DryRun, fault)),
                _ => Ok(Some(Plan::Recreate(self.url.clone()))),
            };
        }

        match options.clean_up.migration().patch(manifest, live, &manager.field_manager) {
            Some(patch) if blames_old_version(&fault) => {
                if *read_only {
                    let (url, drift) = (self.url.clone(), Vec::new());
                    return Ok(Some(Plan::Update { url, drift, clean_up: true }));
                }
                let url = self.url.clone().with("fieldManager", &manager.field_manager);
                let migrated = manager.transport.json_patch(url, &patch).await;
                self.live = Live::Present(migrated.map_err(|fault| (Step::CleanUp, fault))?);
                Ok(None)
            }
            _ => Err((Step::DryRun, fault)),
        }
    }

    async fn dry_run(&mut self) -> Result<Value, Fault> {
        let manager = self.run.manager;
        let url =
            self.url.clone().with("dryRun", "All").with("fieldManager", &manager.field_manager);
        let (mut backoff, mut rounds) = (Backoff::default(), 0);
        loop {
            let request = match self.live.object() {
                Some(live) => {
                    spare(&self.desired.body, live, &self.ignored(), &manager.field_manager)
                }
                None => Cow::Borrowed(&self.desired.body),
            };
            let fault = match manager.transport.apply(url.clone(), &request).await {
                Ok(answer) => {
                    self.desired.warn(answer.warnings, self.live.object());
                    return Ok(answer.body);
                }
                Err(fault) => fault,
            };
            if rounds < MAX_UNKNOWN_FIELD_ROUNDS && self.drop_unknown_fields(&fault) {
                rounds += 1;
            } else if matches!(fault.kind, FaultKind::NotServed | FaultKind::Invalid)
                && self.patient_until.is_some_and(|until| Instant::now() < until)
            {
                backoff.pause().await;
            } else {
                return Err(fault);
            }
        }
    }

    /// Whether any field was dropped.
    fn drop_unknown_fields(&mut self, fault: &Fault) -> bool {
        let mut warnings = Vec::new();
        for path in unknown_fields(fault).filter(|_| is_lenient(&self.desired.id)) {
            if let Some(pointer) = locate(&self.desired.body, path) {
                pointer.remove(&mut self.desired.body);
                warnings
                    .push(format!("unknown field {} was dropped", path.trim_start_matches('.')));
            }
        }
        let dropped = !warnings.is_empty();
        self.desired.warn(warnings, None);
        dropped
    }

    async fn read(&mut self) -> Result<(), Stopped> {
        self.live = match self.run.manager.transport.get(self.url.clone()).await {
            Ok(object) => Live::Present(object),
            Err(fault) if fault.is_absent() || fault.kind == FaultKind::NotServed => Live::Absent,
            Err(fault)
                if fault.is_denied() && !self.may_have_ignored_fields() && !self.run.read_only =>
            {
                Live::Hidden
            }
            Err(fault) => return Err((Step::Read, fault)),
        };
        Ok(())
    }

    /// Whether an object that exists is to be left alone.
    fn is_skipped(&self, live: &Value) -> bool {
        let options = self.run.options;
        options.excluded.are_on(live)
            || options.if_not_present.are_on(&self.desired.body)
            || self.ignored().contains(&Pointer::default())
    }

    fn may_have_ignored_fields(&self) -> bool {
        self.run.options.ignore.iter().any(|rule| rule.may_cover(&self.desired))
    }

    fn ignored(&self) -> Vec<Pointer> {
        let paths = |live| ignored_paths(&self.run.options.ignore, &self.desired, live);
        self.live.object().map(paths).unwrap_or_default()
    }
}

/// The manifest, for a trial create beside the live object. A Service may keep its node ports,
/// which are taken only until the old one is deleted.
fn replacement(desired: &Desired, live: &Value) -> Value {
    let mut manifest = desired.body.clone();
    if desired.id.is("", "Service") {
        let node_ports = |service: &Value| {
            let ports = 0..items(&service["spec"]["ports"]).len();
            let ports =
                ports.map(|index| Pointer::new(["spec", "ports", &index.to_string(), "nodePort"]));
            ports.chain([Pointer::new(["spec", "healthCheckNodePort"])]).collect::<Vec<_>>()
        };
        let held: Vec<_> = node_ports(live).iter().filter_map(|path| path.get(live)).collect();
        for path in node_ports(&desired.body) {
            if path.get(&desired.body).is_some_and(|port| held.contains(&port)) {
                path.remove(&mut manifest);
            }
        }
    }
    manifest
}
