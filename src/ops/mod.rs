//! What operators do to a pool, and ask of it.

pub mod doctor;
pub mod reconcile;
pub mod recover;
pub mod replay;
pub mod status;
pub mod stock_file;
