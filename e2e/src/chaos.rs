//! Runs the real controllers through generated commits while things go wrong, and checks the invariants.
//!
//! ```text
//! history ─▶ Git ─▶ controllers ─▶ proxy (faults) ─▶ API server ─▶ record ─▶ checks
//! ```
//!
//! A seed fixes the commits, the disruptions and the dice of each proxy. It does not fix how threads
//! interleave, so a failure may take several replays to show again.

mod checks;
mod echoes;
mod faults;
mod history;
mod journal;
mod plan;
mod proxy;
mod record;
mod rig;
pub mod soak;
mod trial;
mod widgets;

pub use self::checks::{Check, Violation};
pub use self::faults::{Call, Sabotage};
pub use self::plan::Plan;
pub use self::proxy::Proxy;
pub use self::trial::{Report, run};
