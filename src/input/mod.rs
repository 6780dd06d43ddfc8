mod decode;
pub mod loss;

pub use decode::{Decoder, unframed};
