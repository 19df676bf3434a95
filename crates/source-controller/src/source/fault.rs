use std::{
    fmt::{self, Display},
    time::Duration,
};

use weir_api::{
    condition::{
        BUILD_FAILED, FETCH_FAILED, INCLUDE_UNAVAILABLE, SOURCE_VERIFIED, STORAGE_OPERATION_FAILED,
    },
    reason,
};
use weir_runtime::{Failure, Retry};

/// The conditions that are present only while they are true.
pub(super) const FAULT_CONDITIONS: [&str; 4] =
    [STORAGE_OPERATION_FAILED, FETCH_FAILED, INCLUDE_UNAVAILABLE, BUILD_FAILED];

/// A failure, and the condition that reports it beside `Ready`. It is retried with back-off.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(super) condition: &'static str,
    pub(super) failure: Failure,
    pub(super) withdraws: bool,
}

impl Fault {
    /// Sets `condition`, one of [`FAULT_CONDITIONS`], to true.
    pub(crate) fn new(
        condition: &'static str,
        reason: &'static str,
        message: impl Display,
    ) -> Self {
        Self { condition, failure: Failure::new(reason, message), withdraws: false }
    }

    /// `FetchFailed=True`.
    pub(crate) fn fetch(reason: &'static str, message: impl Display) -> Self {
        Self::new(FETCH_FAILED, reason, message)
    }

    /// `FetchFailed=True`, for credentials that cannot be had or read.
    pub(crate) fn authentication(message: impl Display) -> Self {
        Self::fetch(reason::AUTHENTICATION_FAILED, message)
    }

    /// `StorageOperationFailed=True`.
    pub(crate) fn storage(reason: &'static str, message: impl Display) -> Self {
        Self::new(STORAGE_OPERATION_FAILED, reason, message)
    }

    /// `SourceVerified=False`.
    pub(crate) fn verification(reason: &'static str, message: impl Display) -> Self {
        Self::new(SOURCE_VERIFIED, reason, message)
    }

    /// Only a change to the object can help.
    #[must_use]
    pub(crate) fn stalled(self) -> Self {
        Self { failure: self.failure.retry(Retry::Never), ..self }
    }

    /// It does not stall while another try may mend `other`.
    #[must_use]
    pub(super) fn retried_for(mut self, other: &Self) -> Self {
        if self.failure.retry == Retry::Never && other.failure.retry != Retry::Never {
            self.failure.retry = Retry::Backoff;
        }
        self
    }

    /// The listed artifact itself is not to be trusted: it is deleted, unlisted and not rebuilt.
    #[must_use]
    pub(crate) fn withdrawing(self) -> Self {
        Self { withdraws: true, ..self }
    }

    /// Nothing went wrong: another object is awaited, whose watch will wake this one.
    #[must_use]
    pub(crate) fn waiting(self, at_most: impl Into<Duration>) -> Self {
        Self { failure: self.failure.retry(Retry::Waiting(at_most.into())), ..self }
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.failure.message)
    }
}

impl From<weir_cloud::Error> for Fault {
    fn from(error: weir_cloud::Error) -> Self {
        match error {
            weir_cloud::Error::GateDisabled => {
                Self::fetch(reason::FEATURE_GATE_DISABLED, error).stalled()
            }
            _ => Self::authentication(error),
        }
    }
}
