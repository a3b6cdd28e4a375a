//! The rows of go test, bats and RSpec.
