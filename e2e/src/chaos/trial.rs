//! Carries out a [`Plan`], and checks what came of it.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures::FutureExt;
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use weir_lab::{Component, Filler, Lab, Object, Process, Signal, patience};

use super::checks::{Check, Verdict, Violation};
use super::faults::Call;
use super::plan::{Disruption, Pace, Plan, Step};
use super::record::{OWNER, inventory};
use super::rig::{Member, Needs, Rig};

/// How long faults go on while a commit is left to settle. After that it must settle in peace.
const STORM: Duration = Duration::from_secs(30);

/// How often the lab's patience is renewed for controllers that are still at work.
const ROUNDS: usize = 5;

/// Controllers that write nothing for this long have probably done all that they can.
const LULL: Duration = Duration::from_secs(4);

#[derive(Default)]
pub struct Report {
    pub violations: Vec<Violation>,
    /// How often each kind of fault struck.
    pub faults: BTreeMap<String, u32>,
    /// The objects at the end, without what differs from one namespace or run to the next.
    pub cluster: BTreeMap<String, Value>,
    /// How many writes each controller made for the last commit.
    pub writes: Vec<(Component, usize)>,
    /// How many reads kustomize-controller made for it.
    pub reads: usize,
    /// The plan, the journal and each controller's log, by name.
    pub papers: Vec<(String, String)>,
}

impl Report {
    /// Adds a violation for each object that an undisturbed run left otherwise.
    pub fn compare(&mut self, undisturbed: &Self) {
        self.violations.extend(undisturbed.violations.iter().map(|violation| {
            violation.check.failed(format!("even undisturbed, {}", violation.detail))
        }));
        let mut all = self.cluster.clone();
        all.extend(undisturbed.cluster.clone());
        for id in all.keys() {
            let (ours, theirs) = (self.cluster.get(id), undisturbed.cluster.get(id));
            if ours != theirs {
                let detail = format!("{id} is {}, and undisturbed {}", json!(ours), json!(theirs));
                self.violations.push(Check::Converges.failed(detail));
            }
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.violations.iter().try_for_each(|violation| writeln!(f, "  {violation}"))
    }
}

/// Runs on the shared control plane, unless the plan restarts the API server.
pub async fn run(plan: &Plan) -> Report {
    let trial = AssertUnwindSafe(trial(plan)).catch_unwind().await;
    trial.unwrap_or_else(|_| Report {
        violations: vec![Check::Runs.failed("the trial itself panicked")],
        ..Report::default()
    })
}

async fn trial(plan: &Plan) -> Report {
    let is_private = plan.has(Disruption::RestartApiServer);
    let lab = if is_private { Lab::start().await } else { Lab::shared().await };
    let needs = Needs {
        root_waits: plan.root_waits,
        standby: plan.has(Disruption::PauseLeader),
        small_disk: plan.fills_disk(),
    };
    let mut rig = Rig::start(&lab, Rng::with_seed(plan.seed), needs).await;

    let mut report = Report::default();
    for (index, step) in plan.steps.iter().enumerate() {
        let before = Component::ALL.map(|component| (component, rig.writes(component)));
        let reads = rig.reads(Component::Kustomize);
        if index + 1 == plan.steps.len() {
            rig.all(Component::Kustomize).for_each(|it| it.proxy.state().sabotage = plan.sabotage);
        }
        rig.set_fault_rate(plan.fault_rate);
        let is_on_course = take(&mut rig, step).await;
        report.writes = before.map(|(it, before)| (it, rig.writes(it) - before)).to_vec();
        report.reads = rig.reads(Component::Kustomize) - reads;
        if !is_on_course {
            report.violations = rig.judge(|evidence| evidence.unsettled());
            report
                .violations
                .push(Check::Converges.failed(format!("commit {index} did not settle")));
            break;
        }
    }
    if report.violations.is_empty() {
        report.violations = rest(&rig).await;
    }
    report.violations.extend(rig.judge(|evidence| evidence.misdeeds()));
    report.papers.push(("plan".to_owned(), plan.to_string()));
    conclude(&rig, report)
}

/// Returns false if the commit should have settled and did not.
async fn take(rig: &mut Rig, Step { commit, disruption, pace }: &Step) -> bool {
    let lasting = match disruption {
        Some(disruption) => disrupt(rig, *disruption).await,
        None => None,
    };
    let sha = rig.push(commit).await;
    if let Some(lasting) = lasting {
        lasting.end(rig, &sha).await;
    }
    match *pace {
        Pace::Writes(count) => {
            rig.sandbox().wait_revision("GitRepository/repo", &sha).await;
            advance(rig, Component::Kustomize, count).await;
            true
        }
        Pace::Settled => settle(rig).await,
    }
}

/// A disruption that has to be ended.
enum Lasting {
    Pause(Arc<Process>),
    Blockage,
    FullDisk(Filler),
}

impl Lasting {
    /// Waits until it has had its effect on the commit `sha`.
    async fn end(self, rig: &Rig, sha: &str) {
        match self {
            Self::Pause(process) => {
                // It wakes into a world that has moved on.
                let before = rig.writes(Component::Kustomize);
                within(STORM, || rig.writes(Component::Kustomize) >= before + 3).await;
                process.signal(Signal::CONT);
            }
            Self::Blockage => {
                advance(rig, Component::Source, 2).await;
                rig.block_storage(false);
            }
            Self::FullDisk(_filler) => {
                let is_stored = |it: &Value| it.text("/status/artifact/revision").ends_with(sha);
                let is_told = |it: &Value| it.ready_message().contains("No space left on device");
                let source = rig
                    .sandbox()
                    .wait_for("GitRepository/repo", |it| is_stored(it) || is_told(it))
                    .await;
                if is_told(&source) {
                    rig.journal.fault("full disk", source.ready_message());
                }
            }
        }
    }
}

async fn disrupt(rig: &Rig, disruption: Disruption) -> Option<Lasting> {
    match disruption {
        Disruption::Crash(component, nth) => {
            for Member { controller, proxy, .. } in rig.all(component) {
                let mut state = proxy.state();
                state.crash = Some((controller.clone(), state.writes.len() + nth));
            }
        }
        Disruption::RefuseWrite(nth) => {
            rig.all(Component::Kustomize).for_each(|it| it.proxy.refuse(nth, Call::is_write));
        }
        Disruption::RefuseRead(nth) => {
            rig.all(Component::Kustomize).for_each(|it| it.proxy.refuse(nth, Call::is_read));
        }
        Disruption::WipeStorage => {
            rig.journal.fault("wiped storage", "");
            rig.wipe_storage();
        }
        Disruption::BlockStorage => {
            rig.journal.fault("unwritable storage", "");
            rig.block_storage(true);
            return Some(Lasting::Blockage);
        }
        Disruption::FillDisk(room) => {
            let source = rig.all(Component::Source).next()?;
            return Some(Lasting::FullDisk(source.controller.fill_disk(room)));
        }
        Disruption::RestartApiServer => {
            rig.journal.fault("API server restart", "");
            rig.sandbox().lab().restart_api_server().await;
        }
        Disruption::PauseLeader => {
            let leader = weir_lab::eventually("a leader", || async { rig.leader() }).await;
            rig.journal.fault("paused leader", leader.controller.user());
            let process = leader.controller.process();
            process.signal(Signal::STOP);
            return Some(Lasting::Pause(process));
        }
    }
    None
}

/// Waits for that many writes, or for a lull.
async fn advance(rig: &Rig, component: Component, count: usize) {
    let goal = rig.writes(component) + count;
    loop {
        let seen = rig.writes(component);
        if seen >= goal || !within(LULL, || rig.writes(component) > seen).await {
            return;
        }
    }
}

/// Nothing nudges the controllers: they must get there by their own wake-ups and retries.
pub(super) async fn settle(rig: &Rig) -> bool {
    let is_sabotaged = rig.members.iter().any(|member| member.proxy.state().sabotage.is_some());
    let is_settled = || {
        rig.judge(|evidence| match is_sabotaged {
            true => evidence.verdicts().keys().all(|name| evidence.has_applied(name)),
            false => evidence.unsettled().is_empty(),
        })
    };
    if within(STORM, is_settled).await {
        return true;
    }
    rig.set_fault_rate(0.0);
    // Controllers that still write may only be short of processor time.
    for _ in 0..ROUNDS {
        let before = rig.writes(Component::Kustomize);
        if within(patience(), is_settled).await {
            return true;
        }
        if rig.writes(Component::Kustomize) == before {
            break;
        }
    }
    false
}

/// Asks each Kustomization for a full check, which must write nothing and change nothing.
pub(super) async fn rest(rig: &Rig) -> Vec<Violation> {
    rig.set_fault_rate(0.0);
    rig.journal.note("REST");
    let writers: Vec<_> = rig.all(Component::Kustomize).map(|member| &member.proxy).collect();
    writers.iter().for_each(|proxy| proxy.state().writes.clear());
    rig.members.iter().for_each(|member| member.proxy.state().crash = None);

    let unblocked: Vec<_> = rig.judge(|evidence| {
        let verdicts = evidence.verdicts().into_iter().filter(|it| it.1 != Verdict::Blocked);
        verdicts.map(|(name, _)| format!("Kustomization/{name}")).collect()
    });
    join_all(unblocked.iter().map(|reference| rig.sandbox().reconcile(reference))).await;
    settle(rig).await;

    let writes = writers.iter().flat_map(|proxy| proxy.state().writes.clone());
    let writes = writes.filter(|call| !call.is_about("status"));
    let restless = writes.map(|call| Check::ComesToRest.failed(call.to_string()));
    restless.chain(rig.judge(|evidence| evidence.unsettled())).collect()
}

pub(super) fn conclude(rig: &Rig, mut report: Report) -> Report {
    report.faults = rig.journal.faults();
    report.papers.push(("journal".to_owned(), rig.journal.text()));
    for (index, Member { component, controller, .. }) in rig.members.iter().enumerate() {
        let log = controller.logs();
        let panics = log.lines().filter(|line| line.contains("panicked"));
        report.violations.extend(panics.map(|line| Check::Runs.failed(line)));
        report.papers.push((format!("{}-{index}", component.name()), log));
    }
    for (id, object) in &rig.record.lock().present {
        let is_ready = weir_lab::Object::is_ready(&**object);
        let essence = json!({
            "owner": object["metadata"]["labels"][OWNER],
            "finalizers": object["metadata"]["finalizers"],
            "data": object["data"],
            "spec": object["spec"],
            "inventory": is_ready.then(|| inventory(object)),
        });
        report.cluster.insert(id.to_string(), essence);
    }
    report
}

async fn within(time: Duration, holds: impl Fn() -> bool) -> bool {
    let deadline = Instant::now() + time;
    while !holds() {
        if Instant::now() >= deadline {
            return false;
        }
        sleep(Duration::from_millis(50)).await;
    }
    true
}
