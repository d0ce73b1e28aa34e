//! Timing and reports.
