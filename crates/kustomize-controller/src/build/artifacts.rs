//! Downloads each artifact once, for all the Kustomizations of its source.

use std::{
    io::{self, Seek, Write},
    sync::Arc,
    time::Duration,
};

use prometheus::IntCounter;
use reqwest::{StatusCode, Url};
use tempfile::SpooledTempFile;
use tokio::sync::OnceCell;
use weir_api::{Artifact, kustomize::SourceKind};
use weir_artifact::{Digest, DigestError, DigestWriter};
use weir_http::{BodyError, LimitedBody};
use weir_runtime::Backoff;

use super::{
    recent::Recent,
    spool::{SMALL, Spool},
};
use crate::{graph::SourceKey, limits::Limits, prune::Forecasts};

/// Long enough for a rollout's dependants. Later passes need the files only if an input changes.
const LIFETIME: Duration = Duration::from_secs(60);
const BUDGET: usize = 256 << 20;
/// Bytes of a download that are worth a turn on a blocking thread.
const PIECE: usize = 256 << 10;
const TIMEOUT: Duration = Duration::from_secs(300);
const RETRY: Backoff = Backoff { first: Duration::from_millis(250), limit: Duration::from_secs(5) };

/// An artifact's files, and what has been worked out from them.
pub(crate) struct Unpacked {
    pub(crate) tree: Spool,
    pub(crate) forecasts: Forecasts,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum DownloadError {
    #[error("the artifact is not being served yet; its source may be rebuilding it")]
    NotFound,
    #[error("cannot download the artifact: {0}")]
    Unavailable(String),
    #[error("cannot use the artifact: {0}")]
    Unusable(String),
    #[error("cannot keep the artifact in the controller's temporary folder: {0}")]
    Disk(String),
}

impl From<BodyError> for DownloadError {
    fn from(error: BodyError) -> Self {
        match error {
            BodyError::Interrupted(why) => Self::Unavailable(why),
            _ => unusable(error),
        }
    }
}

/// A digest, and its files once they are there.
type Slot = (String, Arc<OnceCell<Arc<Unpacked>>>);

pub(super) struct Artifacts {
    http: reqwest::Client,
    retries: u32,
    limits: Limits,
    /// By source, so that naming another tenant's digest gains nothing.
    slots: Recent<SourceKey, Slot>,
    downloads: IntCounter,
}

impl Artifacts {
    pub(super) fn new(
        http: reqwest::Client,
        retries: u32,
        limits: Limits,
        downloads: IntCounter,
    ) -> Self {
        Self { http, retries, limits, slots: Recent::new(LIFETIME, BUDGET), downloads }
    }

    pub(super) async fn get(
        &self,
        source: &SourceKey,
        artifact: &Artifact,
    ) -> Result<Arc<Unpacked>, DownloadError> {
        let fits = |(digest, _): &Slot| *digest == artifact.digest;
        let (_, files) = self.slots.get(source, fits, || (artifact.digest.clone(), Arc::default()));
        let fetch = async || {
            let digest: Digest = artifact.digest.parse().map_err(unusable)?;
            let archive = self.download(&address(source.kind, &artifact.url)?, &digest).await?;
            self.downloads.inc();
            let limits = self.limits;
            let tree = crate::blocking(move || unpack(archive, limits)).await?;
            self.slots.weigh(source, tree.size());
            Ok(Arc::new(Unpacked { tree, forecasts: Forecasts::default() }))
        };
        files.get_or_try_init(fetch).await.cloned()
    }

    async fn download(&self, url: &Url, digest: &Digest) -> Result<SpooledTempFile, DownloadError> {
        for failures in 0..self.retries {
            match self.request(url, digest).await {
                Err(DownloadError::Unavailable(_)) => {
                    tokio::time::sleep(RETRY.delay(failures)).await
                }
                done => return done,
            }
        }
        self.request(url, digest).await
    }

    async fn request(&self, url: &Url, digest: &Digest) -> Result<SpooledTempFile, DownloadError> {
        let response = weir_http::follow(self.http.get(url.clone()).timeout(TIMEOUT)).await;
        let response =
            response.map_err(|error| DownloadError::Unavailable(weir_http::describe(&error)))?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND => return Err(DownloadError::NotFound),
            status => {
                return Err(DownloadError::Unavailable(format!("the server answered {status}")));
            }
        }
        receive(LimitedBody::new(response, self.limits.artifact_max_size)?, digest).await
    }
}

/// The body, once it is known to have the `expected` digest.
async fn receive(
    mut body: LimitedBody,
    expected: &Digest,
) -> Result<SpooledTempFile, DownloadError> {
    let mut archive = DigestWriter::new(expected.algorithm(), SpooledTempFile::new(SMALL));
    while let piece = body.read(PIECE).await?
        && !piece.is_empty()
    {
        let write = move || archive.write_all(&piece).map(|()| archive);
        archive = crate::blocking(write).await.map_err(|error| disk(&error))?;
    }
    let (actual, archive) = archive.finish();
    if actual != *expected {
        return Err(unusable(DigestError::Mismatch { expected: expected.clone(), actual }));
    }
    Ok(archive)
}

/// Flux's two variables redirect downloads to a port-forward, for a controller run outside the cluster.
fn address(kind: SourceKind, url: &str) -> Result<Url, DownloadError> {
    let url =
        Url::parse(url).map_err(|error| unusable(format_args!("its URL is invalid: {error}")))?;
    let variable = match kind {
        SourceKind::ExternalArtifact => "SOURCE_WATCHER_LOCALHOST",
        _ => "SOURCE_CONTROLLER_LOCALHOST",
    };
    match std::env::var(variable).ok().filter(|host| !host.is_empty()) {
        Some(host) => Url::parse(&format!("{}://{host}{}", url.scheme(), url.path()))
            .map_err(|error| unusable(format_args!("{variable} is invalid: {error}"))),
        None => Ok(url),
    }
}

fn unpack(mut archive: SpooledTempFile, limits: Limits) -> Result<Spool, DownloadError> {
    archive.rewind().map_err(|error| disk(&error))?;
    Spool::unpack(archive, limits.unpacking())
        .map_err(|error| error.local_cause().map_or_else(|| unusable(&error), disk))
}

fn disk(cause: &io::Error) -> DownloadError {
    DownloadError::Disk(cause.to_string())
}

fn unusable(cause: impl std::fmt::Display) -> DownloadError {
    DownloadError::Unusable(cause.to_string())
}
