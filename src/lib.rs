mod cli;
mod domain;
mod error;
mod settings;
mod wire;
