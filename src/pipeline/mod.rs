//! From an input to an output file: threads, bounded queues and order.
