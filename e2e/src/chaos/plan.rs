//! What one trial does: its commits, and what goes wrong around each.

use std::fmt;

use fastrand::Rng;
use weir_lab::Component;

use super::faults::Sabotage;
use super::history::{App, Author, Commit, Id, Kind, Tree};
use super::widgets::SICK;

/// Happens just before a commit is pushed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Disruption {
    /// SIGKILL once the API server has carried out that many more writes, before the last is answered.
    Crash(Component, usize),
    /// kustomize-controller's nth write from now gets a 500.
    RefuseWrite(usize),
    /// The same for a read, a watch or a dry run.
    RefuseRead(usize),
    WipeStorage,
    /// Lasts until source-controller has tried to store the commit.
    BlockStorage,
    /// Leaves that many bytes on source-controller's disk, until it has stored the commit or failed to.
    FillDisk(u64),
    /// Lasts until the standby has taken over and got to work.
    PauseLeader,
    RestartApiServer,
}

/// How far the controllers get with a commit before the next.
#[derive(Clone, Copy, Debug)]
pub(super) enum Pace {
    /// Counted in writes rather than in time, so that a slow machine interrupts at the same places.
    Writes(usize),
    Settled,
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub(super) commit: Commit,
    pub(super) disruption: Option<Disruption>,
    pub(super) pace: Pace,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub(super) seed: u64,
    pub(super) steps: Vec<Step>,
    /// The share of requests and watch events that meet a fault.
    pub(super) fault_rate: f64,
    /// Whether the root Kustomization checks the health of the others.
    pub(super) root_waits: bool,
    /// Sets in with the last commit.
    pub(super) sabotage: Option<Sabotage>,
}

impl Plan {
    /// One seed in five has a standby, and one in fifty restarts the API server.
    pub fn from_seed(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut author = Author::new(rng.fork());
        let mut commits = vec![author.first()];
        commits.extend((0..rng.u8(2..=4)).map(|_| author.any()));
        commits.push(author.sound());

        let mut steps: Vec<_> = commits.into_iter().map(|it| Step::roll(it, &mut rng)).collect();
        let special = rng.usize(1..steps.len());
        match seed % 50 {
            49 => steps[special].disruption = Some(Disruption::RestartApiServer),
            rest if rest % 5 == 3 => steps[special].disruption = Some(Disruption::PauseLeader),
            _ => {}
        }
        // What a broken commit leaves in the cluster is defined only if the one before it was applied.
        steps.last_mut().expect("it has commits").pace = Pace::Settled;
        if rng.u8(..3) == 0 {
            steps.push(Step { pace: Pace::Settled, ..Step::roll(author.broken(), &mut rng) });
        }
        let fault_rate = [0.03, 0.08, 0.15][rng.usize(..3)];
        Self { seed, steps, fault_rate, root_waits: rng.bool(), sabotage: None }
    }

    /// Reverts that come while a Kustomization is being deleted, which few other seeds have.
    pub fn reverts_from_seed(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut author = Author::new(rng.fork());
        let mut steps =
            vec![Step { commit: author.first(), disruption: None, pace: Pace::Settled }];
        for _ in 0..2 {
            let mut pace = || Pace::Writes(rng.usize(1..10));
            let paces = [pace(), pace(), Pace::Settled];
            let commits = author.second_thoughts().into_iter().zip(paces);
            steps.extend(
                commits.map(|(commit, pace)| Step { pace, ..Step::roll(commit, &mut rng) }),
            );
        }
        Self { seed, steps, fault_rate: 0.08, root_waits: rng.bool(), sabotage: None }
    }

    /// Two commits and no faults. The second adds, changes, removes and moves objects, and renames a Kustomization.
    pub fn rollout() -> Self {
        use Kind::{ConfigMap, Secret, Widget};
        let mut before = tree([
            (
                "shop",
                &[(ConfigMap, "changed", "1"), (ConfigMap, "removed", "1"), (Widget, "moved", "1")],
            ),
            ("cart", &[(Widget, "rolled", "1"), (Widget, "held1", "1")]),
            ("till", &[(ConfigMap, "raised", "1")]),
            ("old", &[(Secret, "inherited", "1")]),
        ]);
        let mut after = tree([
            (
                "shop",
                &[
                    (ConfigMap, "changed", "2"),
                    (ConfigMap, "added", "2"),
                    (ConfigMap, "raised", "1"),
                ],
            ),
            ("cart", &[(Widget, "rolled", "2"), (Widget, "moved", "1")]),
            ("till", &[]),
            ("new", &[(Secret, "inherited", "1")]),
        ]);
        // Unlike siblings, which race, it always gives an object up after the new owner has taken it.
        for tree in [&mut before, &mut after] {
            tree.apps.entry("till".into()).or_default().depends_on = Some("shop".into());
        }
        let step = |tree, message: &str| Step {
            commit: Commit { message: message.to_owned(), tree },
            disruption: None,
            pace: Pace::Settled,
        };
        let steps = vec![step(before, "start"), step(after, "roll out")];
        Self { seed: 0, steps, fault_rate: 0.0, root_waits: true, sabotage: None }
    }

    /// Kills a controller after its `nth` write for the last commit, counted from 1.
    pub fn crashing(mut self, component: Component, nth: usize) -> Self {
        self.last().disruption = Some(Disruption::Crash(component, nth));
        self
    }

    /// Refuses kustomize-controller's `nth` write for the last commit, once.
    pub fn refusing_write(mut self, nth: usize) -> Self {
        self.last().disruption = Some(Disruption::RefuseWrite(nth));
        self
    }

    /// The same for a read.
    pub fn refusing_read(mut self, nth: usize) -> Self {
        self.last().disruption = Some(Disruption::RefuseRead(nth));
        self
    }

    /// Leaves source-controller only `room` bytes of disk for the last commit.
    pub fn filling_disk(mut self, room: u64) -> Self {
        self.last().disruption = Some(Disruption::FillDisk(room));
        self
    }

    /// The [`rollout`](Self::rollout), with an invariant broken on purpose.
    pub fn sabotaged(sabotage: Sabotage) -> Self {
        let mut plan = Self { sabotage: Some(sabotage), ..Self::rollout() };
        if sabotage == Sabotage::HideSickness {
            let cart = plan.last().commit.tree.apps.entry("cart".into()).or_default();
            cart.items.insert(Kind::Widget.named("rolled"), SICK.into());
        }
        plan
    }

    /// The same commits, with nothing going wrong.
    pub fn undisturbed(mut self) -> Self {
        self.steps.iter_mut().for_each(|step| step.disruption = None);
        Self { fault_rate: 0.0, ..self }
    }

    pub(super) fn fills_disk(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.disruption, Some(Disruption::FillDisk(_))))
    }

    pub(super) fn has(&self, disruption: Disruption) -> bool {
        self.steps.iter().any(|step| step.disruption == Some(disruption))
    }

    fn last(&mut self) -> &mut Step {
        self.steps.last_mut().expect("it has commits")
    }
}

impl Step {
    fn roll(commit: Commit, rng: &mut Rng) -> Self {
        let disruption = match rng.u8(..16) {
            0..=4 => Some(Disruption::Crash(Component::Kustomize, rng.usize(1..=8))),
            5 => Some(Disruption::Crash(Component::Source, rng.usize(1..=2))),
            6 => Some(Disruption::WipeStorage),
            7 => Some(Disruption::BlockStorage),
            _ => None,
        };
        let settles = commit.tree.is_sound() && rng.u8(..3) == 0;
        let pace = if settles { Pace::Settled } else { Pace::Writes(rng.usize(..14)) };
        Self { commit, disruption, pace }
    }
}

type Items<'a> = &'a [(Kind, &'a str, &'a str)];

fn tree(apps: [(&str, Items<'_>); 4]) -> Tree {
    let item = |&(kind, name, value): &(Kind, &str, &str)| -> (Id, String) {
        (kind.named(name), value.to_owned())
    };
    let app = |items: Items<'_>| App { items: items.iter().map(item).collect(), ..App::default() };
    Tree { apps: apps.into_iter().map(|(name, items)| (name.to_owned(), app(items))).collect() }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "fault rate {}, root waits: {}", self.fault_rate, self.root_waits)?;
        for (index, Step { commit, disruption, pace }) in self.steps.iter().enumerate() {
            let disruption = disruption.map(|it| format!("{it:?}, then ")).unwrap_or_default();
            writeln!(f, "commit {index}: {disruption}{} (until {pace:?})", commit.message)?;
        }
        Ok(())
    }
}
