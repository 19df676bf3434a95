//! Asks for reconciles. The first of a burst is asked for at once, and the rest together, later.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::Api;
use kube::api::DynamicObject;
use parking_lot::Mutex;
use serde_json::json;
use weir_api::REQUESTED_AT;
use weir_api::notification::FluxKind;
use weir_runtime::{Key, Runtime, describe};

use crate::objects;

/// The pauses between the requests of a burst. The last one repeats.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const ATTEMPTS: u32 = 5;

type Target = (FluxKind, Key);

pub(super) struct Nudges {
    runtime: Runtime,
    /// The objects that were asked lately, and whether they are owed another request.
    resting: Mutex<HashMap<Target, bool>>,
}

impl Nudges {
    pub(super) fn new(runtime: &Runtime) -> Arc<Self> {
        Arc::new(Self { runtime: runtime.clone(), resting: Mutex::default() })
    }

    pub(super) async fn request(
        self: &Arc<Self>,
        api: &Api<DynamicObject>,
        target: Target,
    ) -> Result<(), String> {
        if self.join_burst(api, &target, false) {
            return Ok(());
        }
        // The sender is told of a failure, but few call again.
        annotate(api, &target).await.inspect_err(|_| {
            self.join_burst(api, &target, true);
        })
    }

    /// Has a request follow the current rest, and returns true. If there is none, it starts one,
    /// after which a request is `owed` or not.
    fn join_burst(self: &Arc<Self>, api: &Api<DynamicObject>, target: &Target, owed: bool) -> bool {
        let mut resting = self.resting.lock();
        let is_resting = resting.contains_key(target);
        resting.insert(target.clone(), owed || is_resting);
        if !is_resting {
            let rest = self.clone().rest(api.clone(), target.clone());
            self.runtime.spawn_graceful("reconcile requests", rest);
        }
        is_resting
    }

    async fn rest(self: Arc<Self>, api: Api<DynamicObject>, target: Target) {
        let (mut pause, mut failures) = (FIRST_PAUSE, 0);
        loop {
            let _ = tokio::time::timeout(pause, self.runtime.stopping()).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
            if !self.take_debt(&target) {
                return;
            }
            // The sender has had its answer, so it will not call again.
            if let Err(error) = annotate(&api, &target).await {
                tracing::error!(error, "cannot request a reconcile");
                failures += 1;
                if failures < ATTEMPTS {
                    self.resting.lock().insert(target.clone(), true);
                }
            } else {
                failures = 0;
            }
        }
    }

    /// Ends the rest if nothing is owed.
    fn take_debt(&self, target: &Target) -> bool {
        let mut resting = self.resting.lock();
        let owed = resting.remove(target) == Some(true);
        if owed {
            resting.insert(target.clone(), false);
        }
        owed
    }
}

async fn annotate(api: &Api<DynamicObject>, (kind, key): &Target) -> Result<(), String> {
    let patch = json!({ "metadata": { "annotations": { REQUESTED_AT: Timestamp::now() } } });
    objects::merge(api, &key.name, patch)
        .await
        .map_err(|error| format!("cannot annotate {kind}/{key}: {}", describe(&error)))?;
    tracing::info!("requested a reconcile of {kind}/{key}");
    Ok(())
}
