//! HTTP clients with the TLS and proxy settings that users keep in Secrets.
//!
//! [`Tls`] and [`Proxy`] are read from a [`SecretData`], and a [`Transport`] turns them into a
//! reqwest client. The rest keeps what comes back small and free of credentials: [`read_body`],
//! [`describe`] and [`Masker`]. A request with a login is sent with [`follow`].

mod body;
mod describe;
mod error;
mod loopback;
mod mask;
mod proxy;
mod redirect;
mod secret;
mod tls;
mod transport;
mod trust;
mod tunnel;

pub use body::{BodyError, LimitedBody, excerpt, read_body, read_excerpt};
pub use describe::{describe, redact_url};
pub use error::SettingsError;
pub use loopback::is_loopback;
pub use mask::Masker;
pub use proxy::{Proxy, ProxyScheme};
pub use redirect::follow;
pub use secret::SecretData;
pub use tls::{Tls, install_crypto};
pub use transport::Transport;
pub use tunnel::Stream;
