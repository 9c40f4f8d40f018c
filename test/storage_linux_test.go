package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// TestStorage runs the scripts in testdata/node/storage. They find the CSI test driver's program at $PINNACE_TEST_CSI.
func TestStorage(t *testing.T) {
	const variable = "PINNACE_TEST_CSI"
	if os.Getenv(variable) == "" { // the isolated copies inherit it
		driver := filepath.Join(t.TempDir(), "csi")
		build := exec.Command("go", "build", "-o", driver, "../internal/agent/csi/testdriver")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("building the driver: %v\n%s", err, output)
		}
		t.Setenv(variable, driver)
	}
	manifest, err := filepath.Abs("testdata/node/storage/driver.yaml")
	if err != nil {
		t.Fatal(err)
	}
	runNodeScripts(t, "testdata/node/storage", variable+"="+os.Getenv(variable), "DRIVER_MANIFEST="+manifest)
}
