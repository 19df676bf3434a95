//! Turns what has been seen of one object into its status. No I/O.

use jiff::Timestamp;
use kube::{api::DynamicObject, core::Selector};

use super::{Goal, Target, WaitOptions, observe::Sighting};
use crate::{
    State, Status,
    apply::is_built_in,
    fault::FaultKind,
    health::{self, View, pod},
    id::split_api_version,
    packed::Packed,
};

/// One object of a wait.
pub(super) struct Tracked {
    pub target: Target,
    /// Of the copy that the target came with.
    pub applied: Option<Stamp>,
    /// While the object exists.
    pub newest: Option<Newest>,
    /// `None` until the first sighting.
    pub status: Option<Status>,
    /// Selects the Pods that may explain the status, if the built-in rules gave it.
    pub pods: Option<Selector>,
    /// Whether its deletion was seen, which says more than any later list.
    saw_deletion: bool,
}

/// The last copy that was seen, and what is asked of it too often to decode it each time.
pub(super) struct Newest {
    pub object: Packed,
    pub resource_version: Option<String>,
    pub finalizers: Vec<String>,
    has_status: bool,
}

/// Places a copy in its object's history.
pub(super) struct Stamp {
    /// Of the API, without the group.
    pub version: Option<String>,
    /// Resource versions of one kind that are decimal numbers can be compared. Those of an
    /// aggregated API may be anything.
    pub revision: Option<u128>,
    uid: Option<String>,
    generation: Option<i64>,
}

impl Stamp {
    fn of(DynamicObject { types, metadata, .. }: &DynamicObject) -> Self {
        Self {
            version: types.as_ref().map(|types| split_api_version(&types.api_version).1.to_owned()),
            revision: metadata.resource_version.as_ref().and_then(|version| version.parse().ok()),
            uid: metadata.uid.clone(),
            generation: metadata.generation,
        }
    }

    fn is_before(&self, other: &Self) -> bool {
        (self.uid == other.uid && self.generation < other.generation)
            || self.revision.zip(other.revision).is_some_and(|(ours, theirs)| ours < theirs)
    }
}

impl Tracked {
    /// The target's own copy is the first sighting, unless the wait is for it to go.
    pub(super) fn new(target: Target, goal: Goal, options: &WaitOptions, now: Timestamp) -> Self {
        let seen = target.seen.clone().and_then(|packed| Some((packed.to_dynamic().ok()?, packed)));
        let applied = seen.as_ref().map(|(object, _)| Stamp::of(object));
        let mut tracked =
            Self { target, applied, newest: None, status: None, pods: None, saw_deletion: false };
        if let Some((object, packed)) = seen.filter(|_| goal == Goal::Ready) {
            tracked.status = Some(tracked.present(&object, packed, goal, options, now));
        }
        tracked
    }

    pub(super) fn state(&self) -> State {
        self.status.as_ref().map_or(State::Unknown, |status| status.state)
    }

    /// A custom resource has none until its controller writes one. A built-in kind that can have
    /// a status always does.
    pub(super) fn can_have_status(&self) -> bool {
        !is_built_in(&self.target.id)
            || self.newest.as_ref().is_some_and(|newest| newest.has_status)
    }

    pub(super) fn see(
        &mut self,
        sighting: Sighting,
        goal: Goal,
        options: &WaitOptions,
        now: Timestamp,
    ) {
        let is_deleted = matches!(sighting, Sighting::Deleted(_));
        let status = match sighting {
            Sighting::Present(packed) | Sighting::Deleted(packed) => match packed.to_dynamic() {
                Err(fault) => return self.see(Sighting::Unreadable(fault), goal, options, now),
                Ok(object) if self.is_stale(&object) => return,
                Ok(object) => {
                    let status = self.present(&object, packed, goal, options, now);
                    if is_deleted { self.deleted(status) } else { status }
                }
            },
            // A read that failed in between has left it unknown.
            Sighting::Missing if self.saw_deletion && self.state() == State::Unknown => not_found(),
            Sighting::Missing if self.saw_deletion => return,
            Sighting::Missing => {
                (self.newest, self.pods) = (None, None);
                match self.state() {
                    _ if !self.target.has_ttl || goal == Goal::Gone => not_found(),
                    State::Failed => return,
                    _ => {
                        Status::new(State::Current, "finished, and removed after its time to live")
                    }
                }
            }
            Sighting::Unreadable(fault) => match fault.kind {
                FaultKind::NotServed => {
                    (self.newest, self.pods) = (None, None);
                    Status::new(State::NotFound, fault.message)
                }
                FaultKind::Invalid => Status::new(State::Failed, fault.message),
                // A hiccup does not undo a result that was seen.
                _ if matches!(self.state(), State::Current | State::Failed | State::Suspended) => {
                    return;
                }
                _ => {
                    self.pods = None;
                    Status::new(State::Unknown, format!("cannot be read: {}", fault.message))
                }
            },
        };
        self.status = Some(status);
    }

    fn present(
        &mut self,
        object: &DynamicObject,
        packed: Packed,
        goal: Goal,
        options: &WaitOptions,
        now: Timestamp,
    ) -> Status {
        let view = View(object);
        self.target.has_ttl |=
            view.kind() == ("batch", "Job") && view.spec()["ttlSecondsAfterFinished"].is_i64();
        (self.pods, self.saw_deletion) = (None, false);
        let status = match goal {
            Goal::Gone if self.target.uid.is_some() && self.target.uid != object.metadata.uid => {
                Status::new(State::NotFound, "another object has taken its name")
            }
            Goal::Gone if object.metadata.deletion_timestamp.is_some() => {
                health::termination(object)
            }
            Goal::Gone => Status::new(State::InProgress, "not being deleted"),
            Goal::Ready => callers_verdict(object, options).unwrap_or_else(|| {
                let status = Status::at(object, now);
                if matches!(status.state, State::InProgress | State::Failed) {
                    self.pods = pod::selector(object);
                }
                status
            }),
        };
        let is_terminating = status.state == State::Terminating;
        self.newest = Some(Newest {
            object: packed,
            resource_version: object.metadata.resource_version.clone(),
            finalizers: if is_terminating { health::finalizers(object) } else { Vec::new() },
            has_status: !object.data["status"].is_null(),
        });
        status
    }

    /// `last` is the status of the object as it went.
    fn deleted(&mut self, last: Status) -> Status {
        (self.newest, self.pods, self.saw_deletion) = (None, None, true);
        let has_finished = matches!(last.state, State::Current | State::Failed);
        if self.target.has_ttl && has_finished { last } else { not_found() }
    }

    /// Whether a copy is from before the caller's own apply.
    fn is_stale(&self, copy: &DynamicObject) -> bool {
        self.applied.as_ref().is_some_and(|applied| Stamp::of(copy).is_before(applied))
    }
}

/// Suspension comes first, so that no reader passes a stale status off as healthy.
fn callers_verdict(object: &DynamicObject, options: &WaitOptions) -> Option<Status> {
    let is_suspended = || options.suspended.iter().any(|predicate| predicate(object));
    health::suspension(object)
        .or_else(|| is_suspended().then(|| Status::new(State::Suspended, "suspended")))
        .or_else(|| options.readers.iter().find_map(|reader| reader(object)))
}

fn not_found() -> Status {
    Status::new(State::NotFound, "not found")
}
