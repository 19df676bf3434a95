//! The pull half of the distribution API.

use reqwest::{Method, Response, header::LINK};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use url::Url;
use weir_http::LimitedBody;

use crate::{
    Credential, Descriptor, Digest, Error, Manifest, Repository, Tag,
    manifest::nullable,
    session::{Session, parse, read, unread},
};

const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
     application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
const MAX_MANIFEST_BYTES: usize = 4 << 20;
/// For all the pages of a list together.
const MAX_LIST_BYTES: usize = 32 << 20;
const MAX_PAGES: usize = 10_000;
const MAX_INDEX_DEPTH: usize = 4;

/// A connection to one repository. It sets no deadlines: wrap calls in a timeout.
pub struct Client {
    repository: Repository,
    session: Session,
}

impl Client {
    /// Greets the registry and logs in. With `plain_http`, a registry that does not speak HTTPS is
    /// used all the same. `http` must come from [`weir_http::Transport::without_redirects`], or the
    /// login could follow a redirect to another host.
    pub async fn connect(
        http: reqwest::Client,
        repository: Repository,
        credential: Credential,
        plain_http: bool,
    ) -> Result<Self, Error> {
        Ok(Self {
            session: Session::open(http, &repository, credential, plain_http).await?,
            repository,
        })
    }

    /// The repository that this client reads.
    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    /// Every tag, from all pages.
    pub async fn tags(&self) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct Page {
            #[serde(default, deserialize_with = "nullable")]
            tags: Vec<String>,
        }
        let mut url = self.url("tags/list");
        // The most that Amazon ECR allows.
        url.set_query(Some("n=1000"));
        self.list("the tag list", url, "application/json", |page: Page| page.tags).await
    }

    /// The digest that `tag` points to. Asks with `HEAD`, which Docker Hub does not count as a pull.
    pub async fn resolve(&self, tag: &Tag) -> Result<Digest, Error> {
        let head =
            self.session.send(Method::HEAD, self.url(&format!("manifests/{tag}")), MANIFESTS).await;
        let announced = |response: Response| {
            response.headers().get("docker-content-digest")?.to_str().ok()?.parse().ok()
        };
        match head.ok().and_then(announced) {
            Some(digest) => Ok(digest),
            None => Ok(Digest::of(&self.manifest_bytes(tag.as_str()).await?)),
        }
    }

    /// The manifest or index with this digest.
    pub async fn manifest(&self, digest: &Digest) -> Result<Manifest, Error> {
        let bytes = self.manifest_bytes(&digest.to_string()).await?;
        let mut checker = digest.checker();
        checker.update(&bytes);
        checker.finish()?;
        parse("the manifest", &bytes)
    }

    /// Like [`Client::manifest`], but follows an index to its member for `linux/amd64` or for no platform.
    pub async fn artifact(&self, digest: &Digest) -> Result<Manifest, Error> {
        let mut digest = digest.clone();
        for _ in 0..=MAX_INDEX_DEPTH {
            let manifest = self.manifest(&digest).await?;
            match manifest.default_member() {
                Some(member) => digest = member.digest.clone(),
                None if manifest.manifests.is_empty() => return Ok(manifest),
                None => {
                    return Err(Error::Protocol(format!(
                        "index {digest} has no manifest for linux/amd64"
                    )));
                }
            }
        }
        Err(Error::Protocol(format!("indexes are nested more than {MAX_INDEX_DEPTH} deep")))
    }

    /// Whatever `tag` points to now, if it exists.
    pub async fn tagged_manifest(&self, tag: &Tag) -> Result<Option<Manifest>, Error> {
        match self.manifest_bytes(tag.as_str()).await {
            Ok(bytes) => parse("the manifest", &bytes).map(Some),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The manifests that name `digest` as their subject, from the referrers API or else from its fallback tag.
    pub async fn referrers(&self, digest: &Digest) -> Result<Vec<Descriptor>, Error> {
        let url = self.url(&format!("referrers/{digest}"));
        match self.list("the referrer list", url, INDEX, |index: Manifest| index.manifests).await {
            // Registries without the API refuse it in many ways.
            Err(refusal @ Error::Refused { status, .. })
                if status.is_client_error() && status.as_u16() != 429 =>
            {
                match self.tagged_manifest(&Tag::about(digest, "")?).await? {
                    Some(index) => Ok(index.manifests),
                    None if matches!(status.as_u16(), 400 | 404..=406) => Ok(Vec::new()),
                    // A 403, say, may come from a registry that has the API, and referrers in it.
                    None => Err(refusal),
                }
            }
            outcome => outcome,
        }
    }

    /// A blob of at most `limit` bytes.
    pub async fn blob(&self, blob: &Descriptor, limit: u64) -> Result<Vec<u8>, Error> {
        let mut content = Vec::new();
        self.download(blob, limit, &mut content).await?;
        Ok(content)
    }

    /// Streams a blob of at most `limit` bytes to `out`. After an error, what was written must not be used.
    pub async fn download(
        &self,
        blob: &Descriptor,
        limit: u64,
        mut out: impl AsyncWrite + Unpin,
    ) -> Result<(), Error> {
        let what = format!("blob {}", blob.digest);
        if blob.size > limit {
            return Err(Error::TooLarge { what, limit });
        }
        let response = self
            .session
            .send(Method::GET, self.url(&format!("blobs/{}", blob.digest)), "*/*")
            .await?;
        let failed = |error| unread(&what, error);
        let mut body =
            LimitedBody::new(response, limit.try_into().unwrap_or(usize::MAX)).map_err(failed)?;
        let mut checker = blob.digest.checker();
        while let Some(chunk) = body.chunk().await.map_err(failed)? {
            checker.update(&chunk);
            out.write_all(&chunk).await.map_err(Error::Write)?;
        }
        out.flush().await.map_err(Error::Write)?;
        checker.finish()
    }

    fn url(&self, endpoint: &str) -> Url {
        self.session.url(&format!("{}/{endpoint}", self.repository.path()))
    }

    async fn manifest_bytes(&self, reference: &str) -> Result<Vec<u8>, Error> {
        let response = self
            .session
            .send(Method::GET, self.url(&format!("manifests/{reference}")), MANIFESTS)
            .await?;
        read("the manifest", response, MAX_MANIFEST_BYTES).await
    }

    async fn list<P: DeserializeOwned, T>(
        &self,
        what: &str,
        mut url: Url,
        accept: &str,
        items: fn(P) -> Vec<T>,
    ) -> Result<Vec<T>, Error> {
        let (mut all, mut bytes) = (Vec::new(), 0);
        for number in 1..=MAX_PAGES {
            let response = match self.session.send(Method::GET, url.clone(), accept).await {
                // This must not read as if there were no such list.
                Err(refusal @ Error::Refused { .. }) if number > 1 => {
                    return Err(Error::Protocol(format!(
                        "{what} breaks off at page {number}: {refusal}"
                    )));
                }
                outcome => outcome?,
            };
            let mut links =
                response.headers().get_all(LINK).iter().filter_map(|value| value.to_str().ok());
            let next = links.find_map(next_link).map(|link| url.join(link));
            let page = read(what, response, MAX_LIST_BYTES).await?;
            bytes += page.len();
            if bytes > MAX_LIST_BYTES {
                return Err(Error::TooLarge {
                    what: what.to_owned(),
                    limit: MAX_LIST_BYTES as u64,
                });
            }
            all.extend(items(parse(what, &page)?));
            match next {
                None => return Ok(all),
                Some(Ok(next)) if next != url => url = next,
                Some(_) => {
                    return Err(Error::Protocol(format!("{what} has a bad link to its next page")));
                }
            }
        }
        Err(Error::Protocol(format!("{what} has more than {MAX_PAGES} pages")))
    }
}

/// The target of `<target>; rel="next"`. Some registries leave out the relation.
fn next_link(header: &str) -> Option<&str> {
    let mut links = header.split('<').skip(1).filter_map(|link| link.split_once('>'));
    links
        .find(|(_, parameters)| parameters.contains("next") || !parameters.contains("rel"))
        .map(|(target, _)| target)
}
