package release

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestTheHonouredGatesAreThoseThatTheSourceNames(t *testing.T) {
	var source strings.Builder
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || slices.Contains([]string{"release", "check"}, filepath.Base(filepath.Dir(path))) {
			return err
		}
		text, err := os.ReadFile(path)
		source.Write(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	routed := []string{extraAPIsGate}
	for _, route := range gatedRoutes {
		routed = append(routed, route.gate)
	}
	for _, v := range versions {
		for _, gate := range v.load().gates {
			named := slices.Contains(routed, gate.Name) || strings.Contains(source.String(), strconv.Quote(gate.Name))
			if listed := slices.Contains(honoured, gate.Name); !gate.Locked && listed != named {
				t.Errorf("%s: listed as honoured: %t; named in the source: %t", gate.Name, listed, named)
			}
		}
	}
}

func TestOnlyAChangeToAGateWithNoEffectIsReported(t *testing.T) {
	options := Options{FeatureGates: map[string]bool{"CBORServingAndStorage": true, "BtreeWatchCache": true, "WatchList": false}}
	if got := mustNew(t, options).IgnoredGates(options); !slices.Equal(got, []string{"CBORServingAndStorage"}) {
		t.Errorf("got %v", got)
	}
}
