//! What to wait for, and how.

use std::{fmt, sync::Arc, time::Duration};

use kube::api::DynamicObject;
use tokio_util::sync::CancellationToken;

use crate::{Action, Change, Deletion, ObjectId, Status, packed::Packed};

/// What a wait does about a suspended object. Its state is [`Suspended`](crate::State::Suspended)
/// under every policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnSuspended {
    /// Succeed as soon as the other objects are ready.
    #[default]
    Skip,
    /// End at once, with [`Verdict::Suspended`](crate::Verdict::Suspended).
    Fail,
    /// Go on until it is resumed and ready, or the time is up.
    Wait,
}

type Reader = dyn Fn(&DynamicObject) -> Option<Status> + Send + Sync;
type Predicate = dyn Fn(&DynamicObject) -> bool + Send + Sync;

/// Options for [`Manager::wait`](crate::Manager::wait). A wait for termination heeds only the
/// timeout and the cancellation.
#[derive(Clone)]
#[must_use]
pub struct WaitOptions {
    pub(super) timeout: Duration,
    pub(super) fail_fast: bool,
    pub(super) on_suspended: OnSuspended,
    pub(super) suspended: Vec<Arc<Predicate>>,
    pub(super) readers: Vec<Arc<Reader>>,
    pub(super) cancel: CancellationToken,
}

impl Default for WaitOptions {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(60),
            fail_fast: true,
            on_suspended: OnSuspended::default(),
            suspended: Vec::new(),
            readers: Vec::new(),
            cancel: CancellationToken::new(),
        }
    }
}

impl WaitOptions {
    /// How long to wait: 60 seconds by default. A last look at the objects follows, for at
    /// most 10 seconds, so a timeout of zero checks everything once.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Whether the first failed object ends the wait, which is the default. Otherwise it goes on
    /// until every object is ready or has failed.
    pub fn fail_fast(mut self, fail_fast: bool) -> Self {
        self.fail_fast = fail_fast;
        self
    }

    /// What to do about suspended objects.
    pub fn on_suspended(mut self, policy: OnSuspended) -> Self {
        self.on_suspended = policy;
        self
    }

    /// Counts more objects as suspended, beside Flux resources and Jobs with `spec.suspend` and
    /// paused Deployments.
    pub fn suspended_if(
        mut self,
        predicate: impl Fn(&DynamicObject) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.suspended.push(Arc::new(predicate));
        self
    }

    /// Adds a status reader, for any kind. Readers are asked in order about every object that is
    /// not suspended. The first answer counts, and if there is none, that of [`Status::of`].
    ///
    /// ```
    /// use ssa::{State, Status, WaitOptions};
    ///
    /// // Also wait for the external address of a load balancer.
    /// let options = WaitOptions::default().reader(|object| {
    ///     let has_address = object.data["status"]["loadBalancer"]["ingress"].is_array();
    ///     (object.data["spec"]["type"] == "LoadBalancer" && !has_address)
    ///         .then(|| Status::new(State::InProgress, "no external address"))
    /// });
    /// ```
    pub fn reader(
        mut self,
        reader: impl Fn(&DynamicObject) -> Option<Status> + Send + Sync + 'static,
    ) -> Self {
        self.readers.push(Arc::new(reader));
        self
    }

    /// Ends the wait, with a report, when `token` (from `tokio-util` 0.7) is cancelled. If no report
    /// is needed, just drop the wait.
    pub fn cancel_on(mut self, token: CancellationToken) -> Self {
        self.cancel = token;
        self
    }
}

impl fmt::Debug for WaitOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WaitOptions")
            .field("timeout", &self.timeout)
            .field("fail_fast", &self.fail_fast)
            .field("on_suspended", &self.on_suspended)
            .finish_non_exhaustive()
    }
}

/// An object to wait for, and what is already known of it.
///
/// | From | |
/// |---|---|
/// | [`ObjectId`] | Nothing is known, so the object is read. |
/// | [`Change`] | Its copy is the first observation, and no older one counts. A skipped entry is left out. |
/// | [`Deletion`] | Only an object that is still terminating is waited for, until its UID is gone. |
#[derive(Clone)]
pub struct Target {
    pub(super) id: ObjectId,
    pub(super) seen: Option<Packed>,
    /// Whether `seen` is the answer to a write, and so recent enough to watch from.
    pub(super) written: bool,
    pub(super) left_out: bool,
    pub(super) has_ttl: bool,
    pub(super) uid: Option<String>,
}

impl Target {
    /// Declares a Job with `ttlSecondsAfterFinished`, which counts as done if it is not found.
    /// Needed only with a bare id, since any copy of the Job shows it.
    #[must_use]
    pub fn with_ttl(mut self) -> Self {
        self.has_ttl = true;
        self
    }

    /// For a wait for termination: an object of the same name with another UID counts as gone.
    pub(crate) fn with_uid(mut self, uid: Option<String>) -> Self {
        self.uid = uid;
        self
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Target").field("id", &self.id).finish_non_exhaustive()
    }
}

impl From<ObjectId> for Target {
    fn from(id: ObjectId) -> Self {
        Self { id, seen: None, written: false, left_out: false, has_ttl: false, uid: None }
    }
}

impl From<&ObjectId> for Target {
    fn from(id: &ObjectId) -> Self {
        id.clone().into()
    }
}

impl From<&Change> for Target {
    fn from(change: &Change) -> Self {
        Self {
            seen: change.object.clone(),
            written: change.action.is_change(),
            left_out: change.action == Action::Skipped,
            ..Self::from(&change.id)
        }
    }
}

impl From<&Deletion> for Target {
    fn from(deletion: &Deletion) -> Self {
        Self {
            left_out: !deletion.terminating,
            uid: deletion.uid.clone(),
            ..Self::from(&deletion.id)
        }
    }
}
