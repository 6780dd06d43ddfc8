mod retry;

pub use retry::Backoff;
