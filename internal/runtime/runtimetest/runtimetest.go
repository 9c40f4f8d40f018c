// Package runtimetest lets tests run real containers without touching the machine, and builds images for them.
package runtimetest

import (
	"os"
	"testing"
)

// unavailable skips a test that this machine cannot run. In CI that is a failure, so that no test goes unrun.
func unavailable(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
