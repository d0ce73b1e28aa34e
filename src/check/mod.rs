//! Verification and conformance runs.
