//! The artifact server. It gives out the files in storage, and nothing else.

use std::sync::Arc;

use axum::{
    Router,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode, Uri, header},
    response::{IntoResponse, Response},
    routing::get,
};
use percent_encoding::percent_decode_str;
use tokio::net::TcpListener;
use tokio_util::io::ReaderStream;
use weir_api::Artifact;

use crate::{
    context::Context,
    source::Catalog,
    storage::{Location, Opened, PEER_HEADER, blocking},
};

struct Server {
    context: Arc<Context>,
    catalog: Catalog,
}

/// Serves on every replica, and lets downloads finish on shutdown.
pub(crate) async fn serve(listener: TcpListener, context: Arc<Context>, catalog: Catalog) {
    let runtime = context.runtime.clone();
    let routes = Router::new()
        // The readiness probe of Flux's manifests.
        .route("/", get(StatusCode::OK))
        .fallback_service(get(download).with_state(Arc::new(Server { context, catalog })));
    let stopping = async move { runtime.stopping().await };
    if let Err(error) = axum::serve(listener, routes).with_graceful_shutdown(stopping).await {
        tracing::error!(%error, "the artifact server stopped");
    }
}

async fn download(State(server): State<Arc<Server>>, uri: Uri, headers: HeaderMap) -> Response {
    let path = percent_decode_str(uri.path()).decode_utf8().unwrap_or_default();
    let Some(location) = path.strip_prefix('/').and_then(Location::parse) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let found = server.find(location, headers.contains_key(PEER_HEADER)).await;
    found.unwrap_or_else(|| StatusCode::NOT_FOUND.into_response())
}

impl Server {
    async fn find(&self, location: Location, is_for_peer: bool) -> Option<Response> {
        let Context { storage, runtime, peers, .. } = &*self.context;
        let wanted = location.clone();
        let opened = storage.run(move |storage| storage.open_file(&wanted)).await;

        let path = opened.as_ref().map_or(&location, |it| &it.location).to_string();
        if let Some(opened) = opened
            && let Some(Opened { file, size, .. }) = self.vet(opened).await
        {
            let stream = ReaderStream::with_capacity(tokio::fs::File::from_std(file), 64 << 10);
            return Some(content(size, Body::from_stream(stream)));
        }
        if self.catalog.listing(&location.owner).is_some_and(|listed| listed.path == path) {
            self.catalog.repair(&location.owner);
        }
        if runtime.is_leader() || is_for_peer {
            return None;
        }
        // A consumer can learn of an artifact before this standby has copied it.
        let response = peers.get(&storage.url(&location)).await.ok()?;
        Some(content(response.content_length()?, Body::from_stream(response.bytes_stream())))
    }

    /// Withholds a file that is not what its object lists under that name.
    ///
    /// A new spec changes a file and keeps its name, and a consumer can learn of that before the
    /// cache does. So the cache never condemns a file, and never vouches for a standby's copy.
    async fn vet(&self, opened: Opened) -> Option<Opened> {
        let (owner, is_leader) = (&opened.location.owner, self.context.runtime.is_leader());
        let differs =
            |listed: &Artifact| opened.is_listed_as(listed) && !opened.has_size_of(listed);
        if is_leader && !self.catalog.listing(owner).is_some_and(|listed| differs(&listed)) {
            return Some(opened);
        }
        match self.catalog.fresh_listing(owner).await {
            Some(listed) if opened.is_listed_as(&listed) => {
                blocking(move || opened.verified(&listed)).await
            }
            _ => Some(opened),
        }
    }
}

fn content(size: u64, body: Body) -> Response {
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_LENGTH, size.to_string()),
    ];
    (headers, body).into_response()
}
