//! Metadata-only watches that say when they can no longer be trusted.

use std::time::Duration;

use futures::StreamExt;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, ObjectMeta, PartialObjectMeta},
    runtime::watcher::{self, Event, watcher},
};
use weir_runtime::Backoff;

/// Slow at the far end: the usual lasting cause is that the controller may not watch the kind.
const RECONNECT: Backoff =
    Backoff { first: Duration::from_millis(500), limit: Duration::from_secs(300) };

/// Decoded, the `managedFields` of a page take tens of kilobytes for each object.
const PAGE_SIZE: u32 = 100;

/// A watch that lasted this long was working.
const STEADY: Duration = Duration::from_secs(10);

pub(crate) enum Signal {
    /// Changes may be missed from now until the next `Listed`.
    Broken,
    /// Part of a listing.
    Found(ObjectMeta),
    Listed,
    Changed(ObjectMeta),
    Deleted(ObjectMeta),
}

/// Watches a kind in all namespaces, for ever.
pub(crate) async fn follow(
    client: Client,
    resource: ApiResource,
    selector: Option<String>,
    mut on: impl FnMut(Signal),
) {
    let api = Api::<PartialObjectMeta<DynamicObject>>::all_with(client, &resource);
    let config = watcher::Config { label_selector: selector, ..watcher::Config::default() }
        .page_size(PAGE_SIZE);
    let mut failures = 0;
    loop {
        let began = tokio::time::Instant::now();
        // The watcher would resume by itself after an error, but without telling when it has.
        let mut events = watcher(api.clone(), config.clone()).boxed();
        while let Some(Ok(event)) = events.next().await {
            match event {
                Event::Init => {}
                Event::InitApply(object) => on(Signal::Found(object.metadata)),
                Event::InitDone => on(Signal::Listed),
                Event::Apply(object) => on(Signal::Changed(object.metadata)),
                Event::Delete(object) => on(Signal::Deleted(object.metadata)),
            }
        }
        tracing::debug!(
            kind = resource.kind,
            "a metadata watch broke; objects of the kind get full checks meanwhile"
        );
        on(Signal::Broken);
        if began.elapsed() > STEADY {
            failures = 0;
        }
        tokio::time::sleep(RECONNECT.delay(failures)).await;
        failures += 1;
    }
}
