//! The program on files: inputs, containers and failures.
