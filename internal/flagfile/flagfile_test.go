package flagfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// apply describes the flags after a file is applied. The command line has set --runtime.
func apply(t *testing.T, path, text string) string {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	nodes, paths, names, runtime := flags.Int("sim-nodes", 0, ""), flags.StringArray("apply", nil, ""), flags.StringArray("tls-san", nil, ""), flags.String("runtime", "", "")
	if err := flags.Parse([]string{"--runtime=given"}); err != nil {
		t.Fatal(err)
	}
	err := Apply(flags, "up", path)
	if *runtime != "given" {
		t.Errorf("%q overrode the command line", text)
	}
	if err != nil {
		return "error: " + err.Error()
	}
	return fmt.Sprintf("%d %q %q", *nodes, *paths, *names)
}

var examples = map[string]string{
	"":                                    "0 [] []",
	"---\nsimNodes: 3\nruntime: x\n---\n": "3 [] []",
	"apply: &a [x, y]\ntls-san: *a":       `0 ["x" "y"] ["x" "y"]`,
	"apply: {a: 1, b: [2, 3]}":            `0 ["a=1,b=2,3"] []`,
	"apply: &a [*a]":                      "excessive aliasing",
	"sim-nodes: 1\nsim_nodes: 2":          ":2: line 1 sets sim-nodes too",
	"sim-nodes: 1\n---\napply: x":         "line 2 begins a second document",
	"sim-nodes:\u00a01\napply: x":         "it has a no-break space",
	"[a]":                                 "must map flag names to values",
}

func TestSettingsAreAppliedOrRefused(t *testing.T) {
	for text, want := range examples {
		if got := apply(t, filepath.Join(t.TempDir(), "config"), text); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func FuzzFlagFile(f *testing.F) {
	for text := range examples {
		f.Add(text)
	}
	path := filepath.Join(f.TempDir(), "config")
	f.Fuzz(func(t *testing.T, text string) {
		got := apply(t, path, text)
		if strings.HasPrefix(got, "error: ") && !strings.Contains(got, path) {
			t.Errorf("the error does not name the file: %s", got)
		}
		if again := apply(t, path, text); again != got {
			t.Errorf("first %s, then %s", got, again)
		}
	})
}
