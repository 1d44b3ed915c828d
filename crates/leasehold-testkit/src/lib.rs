//! Servers and faults for tests and benchmarks.
