// Package test drives the built program as a user would, with stock kubectl.
package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// programVariable names a built pinnace. Without it the tests build one.
const programVariable = "PINNACE_TEST_PROGRAM"

func TestMain(m *testing.M) {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (int, error) {
	if os.Getenv(programVariable) != "" {
		return m.Run(), nil
	}
	dir, err := os.MkdirTemp("", "pinnace-test")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	if output, err := exec.Command("go", "build", "-o", dir+string(filepath.Separator), "../cmd/pinnace").CombinedOutput(); err != nil {
		return 0, fmt.Errorf("building pinnace: %w\n%s", err, output)
	}
	if err := os.Setenv(programVariable, filepath.Join(dir, "pinnace")); err != nil {
		return 0, err
	}
	return m.Run(), nil
}
