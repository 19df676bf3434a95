//! Downloads from a repository that has an index.

use std::{fmt::Display, io, path::Path, sync::Arc};

use reqwest::{Response, StatusCode, Url};
use tokio::io::AsyncWriteExt;
use weir_api::{
    reason,
    source::{HelmRepository, HelmRepositorySpec},
};
use weir_artifact::{Digest, DigestWriter};
use weir_helm::RepositoryUrl;
use weir_http::{
    BodyError, LimitedBody, SecretData, Tls, Transport, describe, follow, read_body, redact_url,
};

use crate::{
    context::Context,
    registry::{basic_auth, within},
    source::{Fault, Job, SourceObject},
};

/// A HelmRepository of the default type, with its Secrets read.
pub(crate) struct Server {
    pub(crate) repository: Arc<HelmRepository>,
    pub(crate) url: RepositoryUrl,
    pub(crate) http: reqwest::Client,
    login: Option<(String, String)>,
}

impl Server {
    /// `repository` is in the namespace of the job's object.
    pub(crate) async fn open<K: SourceObject>(
        job: &Job<K>,
        repository: Arc<HelmRepository>,
    ) -> Result<Self, Fault> {
        let spec = &repository.spec;
        let url = Self::url(spec)?;
        if url.is_oci() {
            return Err(invalid_url("an oci:// URL needs 'type: oci'"));
        }
        let (transport, secret) = Self::settings(job, spec).await?;
        let login = match &spec.secret_ref {
            Some(reference) => basic_auth(&secret).map_err(|why| job.bad_secret(reference, why))?,
            None => None,
        };
        // Some servers label a `.tgz` as gzip-encoded, and it must not be unpacked on the way.
        let http = transport
            .without_redirects()
            .no_gzip()
            .build()
            .map_err(|why| Fault::authentication(describe(&why)))?;
        Ok(Self { repository, url, http, login })
    }

    pub(crate) fn url(spec: &HelmRepositorySpec) -> Result<RepositoryUrl, Fault> {
        RepositoryUrl::parse(&spec.url).map_err(invalid_url)
    }

    /// The TLS settings of a HelmRepository of either type, and the content of its `secretRef`.
    pub(crate) async fn settings<K: SourceObject>(
        job: &Job<K>,
        spec: &HelmRepositorySpec,
    ) -> Result<(Transport, SecretData), Fault> {
        let secret = match &spec.secret_ref {
            Some(reference) => job.secret(reference).await.map_err(Fault::authentication)?,
            None => SecretData::default(),
        };
        let tls = match (&spec.cert_secret_ref, &spec.secret_ref) {
            (Some(reference), _) => {
                let certificates = job.secret(reference).await.map_err(Fault::authentication)?;
                Tls::from_secret(&certificates).map_err(|why| job.bad_secret(reference, why))?
            }
            (None, Some(reference)) => Tls::from_secret_if_present(&secret)
                .map_err(|why| job.bad_secret(reference, why))?
                .unwrap_or_default(),
            (None, None) => Tls::default(),
        };
        Ok((Transport { tls, proxy: None }, secret))
    }

    /// Streams the index to `file`, and returns its digest.
    pub(crate) async fn download_index(
        &self,
        context: &Context,
        file: &Path,
    ) -> Result<Digest, Fault> {
        let limit = context.options.helm.helm_index_max_size;
        let failed = |why: &dyn Display| {
            Fault::fetch(reason::FAILED, format!("failed to fetch Helm repository index: {why}"))
        };
        let unwritable = |why: io::Error| {
            Fault::storage(
                reason::ARCHIVE_OPERATION_FAILED,
                format!("cannot store the index: {why}"),
            )
        };
        let unread = |why: BodyError| match why {
            BodyError::TooLarge { .. } => failed(&format_args!(
                "it is larger than the limit of {limit} bytes (--helm-index-max-size)"
            )),
            _ => failed(&why),
        };
        let download = async {
            let url = self.url.resolve("index.yaml").map_err(invalid_url)?;
            let response = self.get(url).await.map_err(|(_, why)| failed(&why))?;
            let mut body = LimitedBody::new(response, limit.try_into().unwrap_or(usize::MAX))
                .map_err(unread)?;
            let mut out = tokio::fs::File::create(file).await.map_err(unwritable)?;
            let mut hasher =
                DigestWriter::new(context.options.storage.artifact_digest_algo, io::sink());
            while let Some(chunk) = body.chunk().await.map_err(unread)? {
                io::Write::write_all(&mut hasher, &chunk).map_err(unwritable)?;
                out.write_all(&chunk).await.map_err(unwritable)?;
            }
            out.flush().await.map_err(unwritable)?;
            Ok(hasher.finish().0)
        };
        within(self.repository.spec.timeout(), reason::FAILED, download).await
    }

    /// Downloads a package of at most `limit` bytes.
    pub(crate) async fn download_chart(&self, url: Url, limit: u64) -> Result<Vec<u8>, Fault> {
        let failed = |reason, why: &dyn Display| {
            Fault::fetch(reason, format!("failed to download chart: {why}"))
        };
        let response = self.get(url).await.map_err(|(status, why)| match status {
            Some(StatusCode::UNAUTHORIZED) => failed(reason::AUTHENTICATION_FAILED, &why),
            _ => failed(reason::CHART_PULL_ERROR, &why),
        })?;
        let body = read_body(response, limit.try_into().unwrap_or(usize::MAX)).await;
        body.map(Vec::from).map_err(|why| failed(reason::CHART_PULL_ERROR, &why))
    }

    /// The user name and password, if they may be sent to `url`.
    pub(crate) fn login_for(&self, url: &Url) -> Option<&(String, String)> {
        self.login.as_ref().filter(|_| {
            self.repository.spec.pass_credentials || url.origin() == self.url.as_url().origin()
        })
    }

    async fn get(&self, mut url: Url) -> Result<Response, (Option<StatusCode>, String)> {
        let place = redact_url(&url);
        let request = match self.login_for(&url) {
            Some((username, password)) => {
                // The Secret replaces a login in the URL. Only a URL with no host refuses that, and fails below.
                let _ = (url.set_username(""), url.set_password(None));
                self.http.get(url).basic_auth(username, Some(password))
            }
            None => self.http.get(url),
        };
        match follow(request).await {
            Ok(response) if response.status() == StatusCode::OK => Ok(response),
            Ok(response) => {
                Err((Some(response.status()), format!("{place}: {}", response.status())))
            }
            Err(why) => Err((None, describe(&why))),
        }
    }
}

fn invalid_url(why: impl Display) -> Fault {
    Fault::fetch(reason::URL_INVALID, format!("invalid Helm repository URL: {why}")).stalled()
}
