//! kustomize-controller, driven through Git and a real API server.
#![allow(clippy::unwrap_used)]

mod applying;
mod building;
mod cost;
mod decryption;
mod deletion;
mod dependencies;
mod doubts;
mod estates;
mod founding;
mod handover;
mod health;
mod manifests;
mod pruning;
mod sources;
mod tenants;
mod world;
