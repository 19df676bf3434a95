//! Decides what becomes of each request and watch event.

use std::fmt;
use std::time::Duration;

use fastrand::Rng;
use http::{Method, Uri};

use super::checks::Check;

/// A request, as far as faults and checks care.
#[derive(Clone, Debug)]
pub struct Call {
    pub(super) method: Method,
    pub(super) uri: Uri,
}

impl Call {
    fn has_param(&self, prefix: &str) -> bool {
        self.uri.query().unwrap_or_default().split('&').any(|param| param.starts_with(prefix))
    }

    pub(super) fn is_watch(&self) -> bool {
        self.has_param("watch=")
    }

    pub(super) fn is_dry_run(&self) -> bool {
        self.has_param("dryRun=")
    }

    /// Whether its path has this resource or name.
    pub fn is_about(&self, subject: &str) -> bool {
        self.uri.path().split('/').any(|segment| segment == subject)
    }

    /// Whether it changes state that a reconcile depends on.
    pub fn is_write(&self) -> bool {
        !(self.method.is_safe() || self.is_dry_run() || self.is_aside())
    }

    /// Whether a reconcile depends on its answer, though it changes nothing.
    pub fn is_read(&self) -> bool {
        !(self.is_write() || self.is_aside())
    }

    fn is_aside(&self) -> bool {
        self.is_about("events") || self.is_about("leases")
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.uri.path();
        let short = path.split_once("/namespaces/").and_then(|(_, rest)| rest.split_once('/'));
        let dry_run = if self.is_dry_run() { " (dry run)" } else { "" };
        write!(f, "{} {}{dry_run}", self.method, short.map_or(path, |(_, rest)| rest))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum RequestFault {
    Refuse(u16),
    Delay(Duration),
    /// The API server carries it out, and the connection breaks.
    LoseReply,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum WatchFault {
    Lag(Duration),
    /// The connection breaks before the event.
    Cut,
    /// `410 Gone` comes in place of the event.
    Expire,
}

pub(super) struct Dice {
    pub(super) rng: Rng,
    pub(super) rate: f64,
}

impl Dice {
    pub(super) fn for_request(&mut self, call: &Call) -> Option<RequestFault> {
        (self.rng.f64() < self.rate).then(|| {
            match self.rng.u8(..if call.method.is_safe() { 4 } else { 8 }) {
                0 => RequestFault::Refuse(429),
                1 => RequestFault::Refuse(500),
                2..=3 => RequestFault::Delay(Duration::from_millis(self.rng.u64(..500))),
                4 => RequestFault::Refuse(409),
                _ => RequestFault::LoseReply,
            }
        })
    }

    pub(super) fn for_event(&mut self) -> Option<WatchFault> {
        (self.rng.f64() < self.rate).then(|| match self.rng.u8(..4) {
            0 => WatchFault::Cut,
            1 => WatchFault::Expire,
            _ => WatchFault::Lag(Duration::from_millis(self.rng.u64(..1000))),
        })
    }
}

/// A lie that makes kustomize-controller break an invariant, to show that a check notices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    /// Writes of ConfigMaps become dry runs.
    DropWrites,
    /// Deletions of ConfigMaps go to one that does not exist.
    DropDeletions,
    /// A ConfigMap is deleted before each write.
    Recreate,
    /// An unhealthy Widget is swapped for a healthy one.
    HideSickness,
    /// Dry runs of ConfigMaps always show a difference.
    FakeDrift,
}

impl Sabotage {
    /// The check that must fail.
    pub fn breaks(self) -> Check {
        match self {
            Self::DropWrites => Check::Converges,
            Self::DropDeletions | Self::Recreate => Check::KeepsObjects,
            Self::HideSickness => Check::TellsTheTruth,
            Self::FakeDrift => Check::ComesToRest,
        }
    }
}
