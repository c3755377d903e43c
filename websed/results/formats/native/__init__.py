"""Readers of the test runners of C, C++, Go and Rust."""
