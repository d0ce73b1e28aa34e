//! Settings, checked once and turned into a plan.

mod settings;

pub use settings::{Config, Rate, Settings, Size};
