//! Verification, conformance runs and benchmarks.
