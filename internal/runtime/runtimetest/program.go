package runtimetest

import (
	"os/exec"
	"testing"
)

// NeedProgram returns the path of a program. Without it the test skips, or in CI fails.
func NeedProgram(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		unavailable(t, "this test needs "+name+" on PATH; .ci/run lists the packages")
	}
	return path
}
