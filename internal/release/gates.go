package release

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// Stage is how mature a gate is, spelled as in the kubernetes_feature_enabled metric.
type Stage string

// The stages of a gate.
const (
	Alpha      Stage = "ALPHA"
	Beta       Stage = "BETA"
	GA         Stage = ""
	Deprecated Stage = "DEPRECATED"
)

// Gate describes a feature gate as upstream defines it.
type Gate struct {
	Name    string
	Stage   Stage
	Default bool
	Locked  bool // it cannot be set to anything but Default
}

// stageSwitches name the gates that set all others of a stage.
var stageSwitches = map[string]Stage{"AllAlpha": Alpha, "AllBeta": Beta}

// Gates lists the version's gates, sorted by name. Enabled tells which are on.
func (r *Release) Gates() []Gate { return slices.Clone(r.version.gates) }

// Enabled reports whether the feature gate with this upstream name is on. A gate that was removed after it became
// GA is on. A name that no version knows is a mistake in the caller, and panics under test.
func (r *Release) Enabled(gate string) bool {
	on, known := r.enabled[gate]
	if !known && testing.Testing() && !strings.Contains(gateTable, "\n"+gate+" ") {
		panic("no Kubernetes version has a feature gate named " + gate)
	}
	return on
}

func (v *minorVersion) gate(name string) *Gate {
	for _, gates := range [][]Gate{v.gates, v.earlyGates} {
		if i := slices.IndexFunc(gates, func(g Gate) bool { return g.Name == name }); i >= 0 {
			return &gates[i]
		}
	}
	return nil
}

func (r *Release) setGates(options Options) error {
	v := r.version
	r.enabled = make(map[string]bool, len(v.gates)+len(v.graduated))
	for _, name := range v.graduated {
		r.enabled[name] = true
	}
	for _, gate := range v.gates {
		r.enabled[gate.Name] = gate.Default || !options.UpstreamDefaults && slices.Contains(extraGates, gate.Name)
	}
	for name, stage := range stageSwitches {
		on, set := options.FeatureGates[name]
		for _, gate := range v.gates {
			if set && gate.Stage == stage {
				r.enabled[gate.Name] = on
			}
		}
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(options.FeatureGates)) {
		on, gate := options.FeatureGates[name], v.gate(name)
		if _, isSwitch := stageSwitches[name]; isSwitch {
			continue
		}
		switch {
		case gate == nil:
			errs = append(errs, fmt.Errorf("unrecognized feature gate: %s (%s)", name, v.adviceForUnknownGate(name)))
		case gate.Locked && on != gate.Default:
			errs = append(errs, fmt.Errorf("cannot set feature gate %s to %t, feature is locked to %t", name, on, gate.Default))
		default:
			r.enabled[name] = on
		}
	}
	return errors.Join(errs...)
}

func (v *minorVersion) adviceForUnknownGate(name string) string {
	if slices.Contains(v.graduated, name) {
		return fmt.Sprintf("it is always on in Kubernetes %s: remove it", v)
	}
	for _, gate := range v.gates {
		if strings.EqualFold(gate.Name, name) {
			return "did you mean " + gate.Name + "?"
		}
	}
	return fmt.Sprintf("Kubernetes %s has none of that name: correct or remove it", v)
}
