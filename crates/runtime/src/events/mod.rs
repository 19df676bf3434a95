//! Events go to Kubernetes and to notification-controller, each through a bounded queue of its
//! own, so that neither can hold up a reconcile or the other.

mod forward;
mod record;

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ObjectReference;
use kube::Resource;
use prometheus::IntCounter;
use tokio::sync::mpsc;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use weir_api::{Event, Severity};

use crate::{Error, metrics::Metrics};

/// Events that may wait for each sink. More are dropped and counted.
const QUEUE_LENGTH: usize = 4096;
const MAX_MESSAGE_BYTES: usize = 32 * 1024;
const ANNOTATION_PREFIX: &str = "event.toolkit.fluxcd.io/";

/// Something to say about an object.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Notice {
    severity: Severity,
    is_warning: bool,
    reason: String,
    message: String,
    metadata: BTreeMap<&'static str, String>,
}

impl Notice {
    pub fn info(reason: &str, message: impl Into<String>) -> Self {
        Self::new(Severity::Info, reason, message.into())
    }

    pub fn error(reason: &str, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, reason, message.into())
    }

    /// A `Warning` in Kubernetes, but no error to notification-controller, which would take that
    /// for a failed commit.
    pub fn warning(reason: &str, message: impl Into<String>) -> Self {
        Self { is_warning: true, ..Self::info(reason, message) }
    }

    /// Shown as a Kubernetes Event, but not sent to notification-controller.
    pub fn trace(reason: &str, message: impl Into<String>) -> Self {
        Self::new(Severity::Trace, reason, message.into())
    }

    /// Adds metadata, such as `revision`. The key gets the object's API group as its prefix.
    pub fn with(mut self, key: &'static str, value: impl Into<String>) -> Self {
        self.metadata.insert(key, value.into());
        self
    }

    pub(crate) fn is_trace(&self) -> bool {
        self.severity == Severity::Trace
    }

    fn new(severity: Severity, reason: &str, mut message: String) -> Self {
        if message.len() > MAX_MESSAGE_BYTES {
            message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES - 3));
            message.push_str("...");
        }
        let is_warning = severity == Severity::Error;
        Self { severity, is_warning, reason: reason.to_owned(), message, metadata: BTreeMap::new() }
    }
}

/// Publishes events. Publishing never blocks and never fails.
pub struct Events {
    controller: &'static str,
    instance: String,
    kubernetes: Outbox,
    notifications: Option<Outbox>,
    closing: CancellationToken,
    senders: TaskTracker,
}

impl Events {
    pub(crate) fn start(
        controller: &'static str,
        instance: String,
        client: kube::Client,
        address: Option<&str>,
        metrics: &Metrics,
    ) -> Result<Self, Error> {
        let (closing, senders) = (CancellationToken::new(), TaskTracker::new());
        let dropped = |sink| metrics.dropped_events.with_label_values(&[sink]);
        let kubernetes =
            Outbox::open(record::Recorder::new(client), dropped("kubernetes"), &senders, &closing);
        let forwarder = address
            .filter(|address| !address.is_empty())
            .map(forward::Forwarder::new)
            .transpose()?;
        let notifications =
            forwarder.map(|sink| Outbox::open(sink, dropped("notifications"), &senders, &closing));
        Ok(Self { controller, instance, kubernetes, notifications, closing, senders })
    }

    pub fn publish<K: Resource<DynamicType = ()>>(&self, object: &K, notice: Notice) {
        let annotations = object.meta().annotations.iter().flatten();
        let mut metadata: BTreeMap<_, _> = annotations
            .filter(|(key, _)| key.starts_with(ANNOTATION_PREFIX))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        let group = K::group(&());
        metadata.extend(
            notice.metadata.into_iter().map(|(key, value)| (format!("{group}/{key}"), value)),
        );

        let now = jiff::Timestamp::now();
        let mut event = Event {
            involved_object: ObjectReference {
                resource_version: object.meta().resource_version.clone(),
                ..object.object_ref(&())
            },
            severity: notice.severity,
            timestamp: jiff::Timestamp::from_second(now.as_second()).unwrap_or(now),
            message: notice.message,
            reason: notice.reason,
            metadata,
            reporting_controller: self.controller.to_owned(),
            reporting_instance: self.instance.clone(),
        };
        if let Some(outbox) =
            self.notifications.as_ref().filter(|_| event.severity != Severity::Trace)
        {
            outbox.push(event.clone());
        }
        if notice.is_warning {
            event.severity = Severity::Error;
        }
        self.kubernetes.push(event);
    }

    /// Takes no more events, and returns once those in the queues are sent.
    pub(crate) async fn drain(&self) {
        self.closing.cancel();
        self.senders.close();
        self.senders.wait().await;
    }
}

trait Sink: Send + 'static {
    fn deliver(&mut self, event: &Event) -> impl Future<Output = Result<(), String>> + Send;
}

struct Outbox {
    queue: mpsc::Sender<Event>,
    dropped: IntCounter,
}

impl Outbox {
    fn open(
        mut sink: impl Sink,
        dropped: IntCounter,
        senders: &TaskTracker,
        closing: &CancellationToken,
    ) -> Self {
        let (queue, mut events) = mpsc::channel::<Event>(QUEUE_LENGTH);
        let (failed, closing) = (dropped.clone(), closing.clone());
        senders.spawn(async move {
            loop {
                let event = tokio::select! {
                    biased;
                    Some(event) = events.recv() => event,
                    () = closing.cancelled() => return,
                };
                if let Err(error) = sink.deliver(&event).await {
                    failed.inc();
                    let ObjectReference { kind, name, namespace, .. } = &event.involved_object;
                    tracing::error!(
                        controllerKind = kind,
                        name,
                        namespace,
                        error,
                        "an event was dropped"
                    );
                }
            }
        });
        Self { queue, dropped }
    }

    fn push(&self, event: Event) {
        if self.queue.try_send(event).is_err() {
            self.dropped.inc();
        }
    }
}
