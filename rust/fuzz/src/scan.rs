//! The vector lane and the merge against the scalar checker. See docs/architecture.md for how to run it.

#![no_main]

#[path = "../../core/tests/harness/mod.rs"]
mod harness;

libfuzzer_sys::fuzz_target!(|input: &[u8]| harness::check(input));
