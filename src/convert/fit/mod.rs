//! Scaling and padding to a given size.

mod size;

pub use self::size::Fit;
