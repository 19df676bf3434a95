//! From `main` to a controller's `run`.

use std::process::ExitCode;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::{Error, Options, find_cluster};

/// What a controller gets from the process that hosts it, which may host others too.
#[derive(Clone)]
#[non_exhaustive]
pub struct Host {
    pub config: kube::Config,
    pub shutdown: CancellationToken,
}

impl Host {
    /// The controller stops in good order once `shutdown` is cancelled.
    pub fn new(config: kube::Config, shutdown: CancellationToken) -> Self {
        Self { config, shutdown }
    }
}

/// Parses the flags, sets up logs and signals, and runs one controller to its end.
pub fn main<O, F>(run: impl FnOnce(O, Host) -> F) -> ExitCode
where
    O: clap::Parser + AsRef<Options>,
    F: Future<Output = Result<(), Error>>,
{
    // As in Go, the last of a repeated flag wins: patches to a Deployment often append one.
    let matches = O::command().args_override_self(true).get_matches();
    let options = O::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    options.as_ref().log.install();
    weir_http::install_crypto();

    let result = tokio::runtime::Runtime::new().map_err(setup).and_then(|tokio| {
        let result = tokio.block_on(async {
            let cluster = find_cluster(options.as_ref().kubeconfig.as_deref(), None).await?;
            run(options, Host::new(cluster, on_signal()?)).await
        });
        // A fetch or a build may still be busy on a blocking thread; its result is not needed.
        tokio.shutdown_background();
        result
    });
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!(%error, "the controller stopped");
            ExitCode::FAILURE
        }
    }
}

fn on_signal() -> Result<CancellationToken, Error> {
    let mut terminate = signal(SignalKind::terminate()).map_err(setup)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(setup)?;
    let token = CancellationToken::new();
    let signalled = token.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        signalled.cancel();
    });
    Ok(token)
}

fn setup(error: std::io::Error) -> Error {
    Error::Setup(format!("cannot set up the process: {error}"))
}
