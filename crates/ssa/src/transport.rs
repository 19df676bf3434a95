//! Requests to the API server, each under a deadline.
//!
//! `kube::Api` hides the warning headers and logs bodies that it cannot parse, which may be
//! Secrets, so requests go through `Client::send`.

use std::time::Duration;

use futures::{
    AsyncBufReadExt, AsyncReadExt, StreamExt,
    stream::{self, BoxStream},
};
use http::{HeaderMap, Method, Request, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::{
    Client,
    core::{Status, WatchEvent},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use crate::fault::{Fault, FaultKind};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

const JSON: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// How much of an answer that is not a `Status`, such as a proxy's error page, is reported.
const MAX_ERROR_PAGE: usize = 300;
/// The most that is read of one answer or one event, since a remote cluster may be anyone's.
const MAX_ANSWER: usize = 64 << 20;

pub(crate) type Events = BoxStream<'static, WatchEvent<Value>>;

/// A path and a query, in which text from manifests stays text.
#[derive(Clone, Debug)]
pub(crate) struct Url(String);

impl Url {
    pub(crate) fn new(path: impl Into<String>) -> Self {
        Self(path.into())
    }

    pub(crate) fn join(self, segment: &str) -> Result<Self, Fault> {
        if matches!(segment, "" | "." | "..") || segment.contains(['/', '%']) {
            return Err(Fault::invalid(format!("{segment:?} is not a valid name")));
        }
        Ok(Self(format!("{}/{}", self.0, utf8_percent_encode(segment, RESERVED))))
    }

    /// Adds a parameter, unless its value is empty.
    pub(crate) fn with(self, key: &str, value: &str) -> Self {
        if value.is_empty() {
            return self;
        }
        let separator = if self.0.contains('?') { '&' } else { '?' };
        Self(format!("{}{separator}{key}={}", self.0, utf8_percent_encode(value, RESERVED)))
    }
}

pub(crate) struct Answer<Body = Value> {
    pub body: Body,
    pub warnings: Vec<String>,
}

/// The answer to a list. Its items stay text until each is wanted.
#[derive(Deserialize)]
pub(crate) struct Page {
    #[serde(default)]
    pub metadata: Value,
    pub items: Option<Vec<Box<RawValue>>>,
}

#[derive(Clone)]
pub(crate) struct Transport {
    pub client: Client,
    pub timeout: Duration,
}

impl Transport {
    pub(crate) fn new(client: Client) -> Self {
        Self { client, timeout: DEFAULT_TIMEOUT }
    }

    pub(crate) async fn get(&self, url: Url) -> Result<Value, Fault> {
        Ok(self.send(Method::GET, url, (header::ACCEPT, JSON), None).await?.body)
    }

    pub(crate) async fn list(&self, url: Url) -> Result<Page, Fault> {
        Ok(self.send(Method::GET, url, (header::ACCEPT, JSON), None).await?.body)
    }

    pub(crate) async fn get_metadata(&self, url: Url) -> Result<Value, Fault> {
        // An aggregated API may not know the metadata form.
        let accept = format!("{METADATA},{JSON}");
        Ok(self.send(Method::GET, url, (header::ACCEPT, &accept), None).await?.body)
    }

    pub(crate) async fn apply(&self, url: Url, object: &Value) -> Result<Answer, Fault> {
        let content_type = (header::CONTENT_TYPE, "application/apply-patch+yaml");
        self.send(Method::PATCH, url.with("force", "true"), content_type, Some(object)).await
    }

    pub(crate) async fn json_patch(&self, url: Url, patch: &Value) -> Result<Value, Fault> {
        let content_type = (header::CONTENT_TYPE, "application/json-patch+json");
        Ok(self.send(Method::PATCH, url, content_type, Some(patch)).await?.body)
    }

    pub(crate) async fn create(&self, url: Url, object: &Value) -> Result<Answer, Fault> {
        self.send(Method::POST, url, (header::CONTENT_TYPE, JSON), Some(object)).await
    }

    pub(crate) async fn delete(&self, url: Url, options: &Value) -> Result<Value, Fault> {
        Ok(self.send(Method::DELETE, url, (header::CONTENT_TYPE, JSON), Some(options)).await?.body)
    }

    /// Opens a watch, which ends at the first thing that is not an event. The deadline covers the
    /// opening; the caller bounds the stream.
    pub(crate) async fn watch(&self, url: Url) -> Result<Events, Fault> {
        // The client cannot decompress a stream that is gzipped event by event.
        let request =
            Request::get(url.with("watch", "true").0).header(header::ACCEPT_ENCODING, "identity");
        let request = request.body(Vec::new()).map_err(|e| Fault::invalid(e.to_string()))?;
        let lines = within(self.timeout, self.client.request_stream(request)).await??;
        let events = stream::unfold(Box::pin(lines), |mut lines| async move {
            let mut line = Vec::new();
            lines.as_mut().take(MAX_ANSWER as u64).read_until(b'\n', &mut line).await.ok()?;
            Some((serde_json::from_slice::<WatchEvent<Value>>(&line).ok()?, lines))
        });
        Ok(events.boxed())
    }

    async fn send<Body: DeserializeOwned>(
        &self,
        method: Method,
        url: Url,
        (name, value): (header::HeaderName, &str),
        body: Option<&Value>,
    ) -> Result<Answer<Body>, Fault> {
        let body = body.map(encode).unwrap_or_default();
        let request = Request::builder().method(method).uri(url.0).header(name, value);
        let request = request.body(body.into()).map_err(|e| Fault::invalid(e.to_string()))?;
        let exchange = async {
            let (head, body) = self.client.send(request).await?.into_parts();
            let body = Limited::new(body, MAX_ANSWER).collect().await.map_err(unreadable)?;
            Ok::<_, Fault>((head, body.to_bytes()))
        };
        let (head, bytes) = within(self.timeout, exchange).await??;
        if !head.status.is_success() {
            return Err(refusal(head.status, &bytes).into());
        }
        let body = serde_json::from_slice(&bytes).map_err(|error| match error.is_data() {
            // Its message would quote the answer, which may be a Secret.
            true => Fault::transient("the answer is JSON of an unexpected shape"),
            false => Fault::transient(format!("the answer is not JSON: {error}")),
        })?;
        Ok(Answer { body, warnings: warnings(&head.headers) })
    }
}

pub(crate) async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, Fault> {
    let late = |_| Fault::transient(format!("the API server gave no answer within {limit:?}"));
    tokio::time::timeout(limit, work).await.map_err(late)
}

/// JSON that also reads the same as YAML, which is how the server parses an apply. YAML rejects
/// some characters that JSON leaves bare, and takes others for line breaks.
fn encode(value: &Value) -> Vec<u8> {
    let is_special = |c: char| {
        matches!(
            c,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    let json = value.to_string();
    if !json.contains(is_special) {
        return json.into_bytes();
    }
    let escape = |c| if is_special(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    json.chars().map(escape).collect::<String>().into_bytes()
}

fn unreadable(error: Box<dyn std::error::Error + Send + Sync>) -> Fault {
    if error.is::<LengthLimitError>() {
        let message = format!("the answer is larger than {} MiB", MAX_ANSWER >> 20);
        return Fault::new(FaultKind::Unsupported, message);
    }
    Fault::transient(format!("the answer broke off: {error}"))
}

fn refusal(code: http::StatusCode, body: &[u8]) -> Status {
    let status = serde_json::from_slice::<Status>(body).ok().filter(|s| !s.message.is_empty());
    let status = status.unwrap_or_else(|| {
        let page: String = String::from_utf8_lossy(body).chars().take(MAX_ERROR_PAGE).collect();
        Status::failure(&format!("{code}: {}", page.trim()), "")
    });
    status.with_code(code.as_u16())
}

/// The texts of headers such as `Warning: 299 - "v1beta1 is deprecated"`.
fn warnings(headers: &HeaderMap) -> Vec<String> {
    let text = |value: &http::HeaderValue| {
        let value = String::from_utf8_lossy(value.as_bytes());
        let quoted = value.strip_prefix("299 ")?.split_once(' ')?.1;
        // Only `"` and `\` are escaped, as in JSON.
        serde_json::Deserializer::from_str(quoted).into_iter::<String>().next()?.ok()
    };
    headers.get_all(header::WARNING).iter().filter_map(text).collect()
}
