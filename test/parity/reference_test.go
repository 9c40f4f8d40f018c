package parity

import (
	"testing"

	"k8s.io/client-go/rest"

	"github.com/pinnace-k8s/pinnace/internal/reference"
)

// startReference runs a real API server on loopback, with the gates and APIs that Pinnace turns on by default.
func startReference(t *testing.T, bin string) *rest.Config {
	programs := &reference.Programs{Bin: bin, Dir: t.TempDir()}
	t.Cleanup(programs.Stop)
	config, err := programs.StartAPI(t.Context(), reference.PinnaceDefaults...)
	check(t, err)
	return config
}
