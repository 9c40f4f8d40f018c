package check

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pinnace-k8s/pinnace/internal/release"
)

// gateTable has the feature gates of each version that Pinnace can serve.
type gateTable struct {
	byVersion      map[Version]map[string]release.Gate
	oldest, newest Version
}

func (e *examination) knownGates() *gateTable {
	if e.gates != nil {
		return e.gates
	}
	e.gates = &gateTable{byVersion: map[Version]map[string]release.Gate{}}
	for v := Version(newestMinor); v >= oldestMinor; v-- {
		r, err := release.New(release.Options{Version: v.String()})
		if err != nil {
			continue
		}
		e.gates.byVersion[v], e.gates.oldest, e.gates.newest = map[string]release.Gate{}, v, max(e.gates.newest, v)
		for _, gate := range r.Gates() {
			e.gates.byVersion[v][gate.Name] = gate
		}
	}
	return e.gates
}

// lastWith is the last version up to a limit that has a gate, or zero.
func (t *gateTable) lastWith(name string, limit Version) Version {
	for v := limit; v >= t.oldest; v-- {
		if _, ok := t.byVersion[v][name]; ok {
			return v
		}
	}
	return 0
}

func (e *examination) checkGate(at Place, component, name string, on bool) {
	table := e.knownGates()
	nearest := min(max(e.Target, table.oldest), table.newest)
	gate, exists := table.byVersion[nearest][name]
	last, fix := table.lastWith(name, nearest), "Remove "+name+" from the feature gates."
	switch {
	case name == "AllAlpha" || name == "AllBeta":
	case !exists && last != 0:
		e.Add(FeatureGate, Blocking, at, fmt.Sprintf("The feature gate %s was removed in %s, and %s does not start with it.", name, last+1, component), fix)
	case !exists && nearest == e.Target:
		e.Add(FeatureGate, Blocking, at, fmt.Sprintf("Kubernetes %s has no feature gate %s, and %s does not start with it.", e.Target, name, component), fix)
	case gate.Locked && on != gate.Default && nearest <= e.Target:
		e.Add(FeatureGate, Blocking, at, fmt.Sprintf("The feature gate %s is locked to %t in %s, and %s does not start with %t.", name, gate.Default, nearest, component, on), fix)
	case nearest != e.Target:
		e.Unchecked = append(e.Unchecked, Gap{at, fmt.Sprintf("only the feature gates of %s to %s are known: look for %s in the --help of %s's programs",
			table.oldest, table.newest, name, e.Target)})
	case gate.Locked || gate.Stage == release.Deprecated:
		e.Add(FeatureGate, Warning, at, fmt.Sprintf("The feature gate %s is on its way out, and a later version will refuse it.", name), fix)
	}
}

// ChosenGates are the gates that differ from their defaults, and so were set by a flag, even if no pod shows it.
func (s *Server) ChosenGates() map[string]bool {
	chosen := map[string]bool{}
	defaults, err := release.New(release.Options{
		Version: s.Version.String(), UpstreamDefaults: !s.IsPinnace, FeatureGates: s.stageSwitches(),
	})
	if err != nil {
		return chosen // the defaults of that version are not known
	}
	for _, gate := range defaults.Gates() {
		if on, reported := s.Gates[gate.Name]; reported && !gate.Locked && on != defaults.Enabled(gate.Name) {
			chosen[gate.Name] = on
		}
	}
	return chosen
}

func (s *Server) stageSwitches() map[string]bool {
	switches := map[string]bool{}
	for _, name := range []string{"AllAlpha", "AllBeta"} {
		if s.Gates[name] {
			switches[name] = true
		}
	}
	return switches
}

func (e *examination) checkServerGates() {
	chosen := e.live.ChosenGates()
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		// Pinnace's --upstream-defaults turns gates off without naming them.
		if gate := e.knownGates().byVersion[e.Source][name]; chosen[name] != gate.Default {
			e.checkGate(Place{Within: "the API server's metric kubernetes_feature_enabled"}, apiServer, name, chosen[name])
		}
	}
}
