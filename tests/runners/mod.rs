//! Each test runner names and fails the test that leaked.
