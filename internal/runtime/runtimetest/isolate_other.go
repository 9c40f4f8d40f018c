//go:build !linux

package runtimetest

import "testing"

// NeedRoot skips the test.
func NeedRoot(t testing.TB) { unavailable(t, "containers need Linux") }

// Isolate skips the test.
func Isolate(t *testing.T, _ func(t *testing.T)) { NeedRoot(t) }

// IsolateBenchmark skips the benchmark.
func IsolateBenchmark(b *testing.B, _ func(b *testing.B)) { NeedRoot(b) }
