//! Corrects drift at once, for Kustomizations that ask for it, without entering a fight.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use ssa::ObjectId;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use weir_runtime::{Backoff, Key};

use crate::{Context, ledger::Ledger, live::Touch, reconcile::Run};

/// Corrections in a row that are made at once. From the next on, it is a fight.
const FIGHT: Pace = Pace {
    prompt: 3,
    delay: Backoff { first: Duration::from_secs(1), limit: Duration::from_secs(300) },
};
/// Touches that prove to be no drift, such as an operator's own annotations, cost a pass each.
const NOISE: Pace = Pace {
    prompt: 20,
    delay: Backoff { first: Duration::from_secs(1), limit: Duration::from_secs(30) },
};
/// Occurrences count as a row while they are no further apart than this, on top of the delay.
const CALM: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Corrections {
    pub(crate) watching: bool,
    /// A wanted object has finished terminating, which calls for a check in any case.
    pub(crate) demanded: bool,
    made: Row,
    checks: Row,
    /// A wake-up for a check, and its time.
    due: Option<(Instant, AbortOnDropHandle<()>)>,
    /// During an apply, the touches that cannot be judged before the ledger has its results.
    parked: Option<HashSet<Touched>>,
}

/// One object, or any.
type Touched = Option<ObjectId>;

impl Corrections {
    /// For a new pass, which checks everything anyway.
    pub(crate) fn start_afresh(&mut self) {
        self.take_due();
        self.parked = None;
    }

    /// Notes a pass that corrected drift, and returns whether that is a fight.
    pub(crate) fn made(&mut self, now: Instant) -> bool {
        self.made.add(FIGHT, now);
        self.watching && self.made.length > FIGHT.prompt
    }

    /// Whether the time for a check has come. The caller then makes it.
    pub(crate) fn take_due(&mut self) -> bool {
        let now = Instant::now();
        self.due
            .take_if(|(when, _)| *when <= now)
            .inspect(|_| self.checks.add(NOISE, now))
            .is_some()
            | std::mem::take(&mut self.demanded)
    }

    fn next(&self, now: Instant) -> Instant {
        self.made.next(FIGHT, now).max(self.checks.next(NOISE, now))
    }
}

#[derive(Clone, Copy)]
struct Pace {
    prompt: u32,
    delay: Backoff,
}

#[derive(Default)]
struct Row {
    length: u32,
    last: Option<Instant>,
}

impl Row {
    fn add(&mut self, pace: Pace, now: Instant) {
        let follows = self.last.is_some_and(|last| now - last <= self.delay(pace) + CALM);
        *self = Self {
            length: if follows { self.length.saturating_add(1) } else { 1 },
            last: Some(now),
        };
    }

    fn delay(&self, pace: Pace) -> Duration {
        self.length
            .checked_sub(pace.prompt)
            .map_or(Duration::ZERO, |beyond| pace.delay.delay(beyond))
    }

    fn next(&self, pace: Pace, now: Instant) -> Instant {
        self.last.map_or(now, |last| now.max(last + self.delay(pace)))
    }
}

impl Run<'_> {
    pub(crate) fn park_touches(&self) {
        self.memory.lock().corrections.parked = Some(HashSet::new());
    }

    pub(crate) fn judge_parked_touches(&self) {
        let parked = self.memory.lock().corrections.parked.take();
        parked.into_iter().flatten().for_each(|id| judge(self.cx, self.key.clone(), id));
    }
}

pub(crate) async fn watch(context: Arc<Context>, mut touches: mpsc::UnboundedReceiver<Touch>) {
    while let Some(touch) = touches.recv().await {
        match touch {
            Touch::Object { owner, id } => judge(&context, owner, Some(id)),
            Touch::Any => {
                context.memories.keys().into_iter().for_each(|owner| judge(&context, owner, None))
            }
        }
    }
}

/// Wakes `owner` if the touch was drift rather than one of its own writes.
fn judge(context: &Context, owner: Key, touched: Touched) {
    let Some(memory) = context.memories.get(&owner) else { return };
    let mut memory = memory.lock();
    if !memory.corrections.watching {
        return;
    }
    if let Some(parked) = &mut memory.corrections.parked {
        parked.insert(touched);
        return;
    }
    let has_drifted = |ledger: &Ledger| match &touched {
        Some(id) => ledger.has_drifted(id),
        None => ledger.any_has_drifted(),
    };
    if memory.ledger.as_ref().is_some_and(has_drifted) {
        let (wakeups, when) = (context.wakeups.clone(), memory.corrections.next(Instant::now()));
        let alarm = tokio::spawn(async move {
            tokio::time::sleep_until(when.into()).await;
            wakeups.wake(&owner);
        });
        memory.corrections.due = Some((when, AbortOnDropHandle::new(alarm)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fight_slows_down_and_calm_ends_it() {
        let mut corrections = Corrections { watching: true, ..Corrections::default() };
        let mut now = Instant::now();
        let mut round = |pause| {
            now = corrections.next(now + Duration::from_secs(pause));
            (corrections.made(now), (corrections.next(now) - now).as_secs())
        };
        let rounds = [0, 0, 0, 0, 0, 600].map(&mut round);
        assert_eq!(rounds, [(false, 0), (false, 0), (false, 1), (true, 2), (true, 4), (false, 0)]);
    }
}
