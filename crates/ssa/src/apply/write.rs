//! Carries out the plan for one object.

use std::borrow::Cow;

use serde_json::Value;

use super::{
    check::{Checked, Plan},
    desired::Desired,
    drift::drift,
    ignore::{ignored_paths, spare},
    pointer::Pointer,
    stage::Run,
};
use crate::{
    Action, Change, Drift, Failure, Propagation, Step, Target, WaitOptions,
    delete::delete_exactly,
    fault::{Fault, FaultKind},
    object::{into_dynamic, labels, resource_version, text},
    pace::ATTEMPTS,
    packed::Packed,
    transport::Url,
};

impl Run<'_> {
    pub(super) async fn write(&self, checked: Checked) -> Result<Change, Failure> {
        let Checked { desired, live, plan, .. } = checked;
        let (desired, live) = (desired.unpack(), live.map(|live| live.unpack()));
        let previous_labels = live.as_ref().map(labels);
        let mut write = Write { run: self, desired, live: live.unwrap_or_default() };
        let (action, drift, object) = match plan {
            Plan::Skip => (Action::Skipped, Vec::new(), write.live.take()),
            Plan::Keep => (Action::Unchanged, Vec::new(), write.live.take()),
            Plan::Create(url) => (Action::Created, Vec::new(), write.apply(&url).await?),
            Plan::Recreate(url) => (Action::Created, Vec::new(), write.recreate(&url).await?),
            Plan::Overwrite { url, version } => {
                let stored = write.apply(&url).await?;
                let is_same = resource_version(&stored) == version;
                (if is_same { Action::Unchanged } else { Action::Configured }, Vec::new(), stored)
            }
            Plan::Update { url, drift, clean_up } => {
                let updated = if clean_up {
                    write.take_over(&url).await?
                } else {
                    write.update(&url, false).await?.map(|stored| (drift, stored))
                };
                match updated {
                    Some((drift, stored)) => (Action::Configured, drift, stored),
                    None => (Action::Skipped, Vec::new(), write.live.take()),
                }
            }
        };
        let Desired { id, version, warnings, .. } = write.desired;
        let packed = (!object.is_null()).then(|| Packed::new(&object));
        if packed.is_some() {
            // So that `Change::object` can decode it.
            into_dynamic(object).map_err(|fault| fault.at(&id, Step::Apply))?;
        }
        Ok(Change { id, version, action, object: packed, previous_labels, drift, warnings })
    }
}

struct Write<'a> {
    run: &'a Run<'a>,
    desired: Desired,
    /// `Null` if there is none.
    live: Value,
}

impl Write<'_> {
    async fn apply(&mut self, url: &Url) -> Result<Value, Failure> {
        let answer = self.run.manager.transport.apply(self.as_us(url), &self.desired.body).await;
        let answer = answer.map_err(|fault| self.failure(fault, Step::Apply))?;
        self.desired.warn(answer.warnings, Some(&self.live));
        Ok(answer.body)
    }

    /// The dry run could not show what a take-over removes, so the drift is read off the result.
    async fn take_over(&mut self, url: &Url) -> Result<Option<(Vec<Drift>, Value)>, Failure> {
        let Run { manager, options, .. } = self.run;
        let before = self.live.clone();
        let Some(mut stored) = self.update(url, true).await? else { return Ok(None) };
        // The first apply to an object without `managedFields` reveals `before-first-apply`.
        if options.clean_up.patch(&self.desired.body, &stored, &manager.field_manager).is_some() {
            self.live = stored;
            stored = self.update(url, true).await?.unwrap_or_else(|| self.live.clone());
        }
        let ignored = ignored_paths(&options.ignore, &self.desired, &before);
        Ok(Some((drift(&before, &stored, &ignored, &manager.field_manager), stored)))
    }

    /// `None` if a conflict shows that the object has been excluded since it was checked.
    async fn update(&mut self, url: &Url, clean_up: bool) -> Result<Option<Value>, Failure> {
        let mut attempt = 1;
        loop {
            match self.try_update(url, clean_up).await {
                Err((_, fault)) if fault.kind == FaultKind::Conflict && attempt < ATTEMPTS => {
                    attempt += 1;
                    let live = self.run.manager.transport.get(url.clone()).await;
                    self.live = live.map_err(|fault| self.failure(fault, Step::Read))?;
                    if self.run.options.excluded.are_on(&self.live) {
                        return Ok(None);
                    }
                }
                result => {
                    return result.map(Some).map_err(|(step, fault)| self.failure(fault, step));
                }
            }
        }
    }

    async fn try_update(&mut self, url: &Url, clean_up: bool) -> Result<Value, (Step, Fault)> {
        let Run { manager, options, .. } = self.run;
        let ours = &manager.field_manager;
        if clean_up
            && let Some(patch) = options.clean_up.patch(&self.desired.body, &self.live, ours)
        {
            let patched = manager.transport.json_patch(self.as_us(url), &patch).await;
            self.live = patched.map_err(|fault| (Step::CleanUp, fault))?;
        }
        let ignored = ignored_paths(&options.ignore, &self.desired, &self.live);
        let mut request = spare(&self.desired.body, &self.live, &ignored, ours);
        if !ignored.is_empty() {
            // Their other writer may have moved on since we read the ignored values.
            let version = resource_version(&self.live).into();
            Pointer::new(["metadata", "resourceVersion"]).set(request.to_mut(), version);
        }
        let answer = manager.transport.apply(self.as_us(url), &request).await;
        let answer = answer.map_err(|fault| (Step::Apply, fault))?;
        self.desired.warn(answer.warnings, Some(&self.live));
        Ok(answer.body)
    }

    async fn recreate(&mut self, url: &Url) -> Result<Value, Failure> {
        let Run { manager, options, .. } = self.run;
        let uid = text(&self.live["metadata"]["uid"]).to_owned();
        let is_gone = self.delete(url, &uid).await.map_err(|f| self.failure(f, Step::Delete))?;
        if !is_gone {
            let old = Target::from(self.desired.id.clone()).with_uid(Some(uid));
            let patience = WaitOptions::default().timeout(options.wait_timeout);
            let report = manager.wait_for_termination([old], &patience).await;
            if let Some(failure) = report.failures().next() {
                return Err(failure);
            }
        }
        self.apply(url).await
    }

    /// Deletes the object that was checked, as long as it is the same one, with the same owner,
    /// still forced and not excluded. Returns whether it is gone already.
    async fn delete(&self, url: &Url, uid: &str) -> Result<bool, Fault> {
        let Run { manager, options, .. } = self.run;
        let mut live = Cow::Borrowed(&self.live);
        for _ in 0..ATTEMPTS {
            match delete_exactly(manager, url, &live, Propagation::Background).await {
                Err(fault) if fault.kind == FaultKind::Conflict => {}
                result => return result,
            }
            live = match manager.transport.get_metadata(url.clone()).await {
                Err(fault) if fault.is_absent() => return Ok(true),
                newer => Cow::Owned(newer?),
            };
            let (before, now) = (labels(&self.live), labels(&live));
            let is_handed_over =
                manager.owner_labels.keys().any(|key| before.get(key) != now.get(key));
            if live["metadata"]["uid"] != uid
                || is_handed_over
                || !options.forces(&self.desired.body, &live)
                || options.excluded.are_on(&live)
            {
                break;
            }
        }
        Err(Fault::transient("the object changed while it was about to be recreated"))
    }

    fn as_us(&self, url: &Url) -> Url {
        url.clone().with("fieldManager", &self.run.manager.field_manager)
    }

    fn failure(&self, fault: Fault, step: Step) -> Failure {
        self.desired.failure(fault, step, Some(&self.live))
    }
}
