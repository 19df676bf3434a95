//! Downloads a source's artifact from outside the cluster.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures::AsyncReadExt;
use serde::Deserialize;
use url::Url;
use weir_api::Artifact;
use weir_artifact::{Digest, Limits};
use weir_render::MemoryTree;

use super::SharedTree;
use crate::cluster::{self, Cluster};
use crate::item::Item;

const MAX_BYTES: usize = 1 << 30;
const TIMEOUT: Duration = Duration::from_secs(300);

pub(super) async fn files(
    cluster: &Cluster,
    source: &Item,
    server: Option<&Url>,
) -> Result<SharedTree> {
    let artifact = Artifact::deserialize(&source.object["status"]["artifact"]).ok();
    let artifact = artifact.with_context(|| format!("{} has no artifact", source.name))?;
    let archive = tokio::time::timeout(TIMEOUT, download(cluster, &artifact.url, server)).await;
    let archive = archive.unwrap_or_else(|elapsed| Err(elapsed.into())).map_err(|error| {
        let hint = "forward source-controller's port with kubectl, and pass --artifact-server";
        anyhow!("cannot download the artifact of {}: {error:#}; {hint}", source.name)
    })?;
    tokio::task::spawn_blocking(move || unpack(&archive, &artifact.digest))
        .await?
        .with_context(|| source.name.to_string())
}

async fn download(cluster: &Cluster, url: &str, server: Option<&Url>) -> Result<Vec<u8>> {
    let mut url = Url::parse(url)?;
    if let Some(server) = server {
        url = server.join(url.path())?;
    }
    let Some(path) = through_api_server(&url) else {
        let client = weir_http::Transport::default().client_without_redirects()?;
        let response = weir_http::follow(client.get(url)).await?;
        ensure!(response.status().is_success(), "the server answered {}", response.status());
        return Ok(weir_http::read_body(response, MAX_BYTES).await?.into());
    };
    let body = cluster.client.request_stream(http::Request::get(path).body(Vec::new())?).await;
    let mut archive = Vec::new();
    let body = body.map_err(|error| anyhow!(cluster::cause(&error)))?;
    std::pin::pin!(body.take(MAX_BYTES as u64)).read_to_end(&mut archive).await?;
    Ok(archive)
}

/// The API server's proxy path for the URL of a Service.
fn through_api_server(url: &Url) -> Option<String> {
    let labels: Vec<_> = url.host_str()?.split('.').collect();
    let [service, namespace, "svc", ..] = labels[..] else { return None };
    let (scheme, port) = (url.scheme(), url.port_or_known_default()?);
    Some(format!(
        "/api/v1/namespaces/{namespace}/services/{scheme}:{service}:{port}/proxy{}",
        url.path()
    ))
}

fn unpack(archive: &[u8], digest: &str) -> Result<SharedTree> {
    digest.parse::<Digest>()?.verify(archive)?;
    let mut tree = MemoryTree::new();
    weir_artifact::read_files(archive, Limits::default(), |file| {
        tree.insert(&file.path, file.bytes).map_err(weir_artifact::Error::Malformed)
    })?;
    Ok(Arc::new(tree))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_is_reached_through_the_api_server() {
        let path = |url| through_api_server(&Url::parse(url).unwrap());
        assert_eq!(
            path("http://source-controller.flux-system.svc.cluster.local./a/../b/c.tar.gz")
                .unwrap(),
            "/api/v1/namespaces/flux-system/services/http:source-controller:80/proxy/b/c.tar.gz"
        );
        assert_eq!(path("http://127.0.0.1:9090/a.tar.gz"), None);
    }
}
