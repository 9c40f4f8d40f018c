package release

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func mustNew(t testing.TB, options Options) *Release {
	t.Helper()
	r, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestGates(t *testing.T) {
	type gates = map[string]bool
	for name, test := range map[string]struct {
		options Options
		want    gates
	}{
		"defaults":           {Options{}, gates{"SidecarContainers": true, "ImageVolume": false, "PodLevelResources": true, "PodHostIPs": true}},
		"an earlier version": {Options{Version: "1.31"}, gates{"InPlacePodVerticalScaling": true, "PodLevelResources": false, "JobManagedBy": false}},
		"a later version":    {Options{Version: "v1.34"}, gates{"UserNamespacesSupport": true, "AppArmor": true, "VolumeCapacityPriority": false}},
		"upstream defaults":  {Options{UpstreamDefaults: true}, gates{"SidecarContainers": true, "PodLevelResources": false}},
		"a named gate beats its stage": {
			Options{FeatureGates: gates{"AllAlpha": true, "ImageVolume": false, "AllBeta": false}},
			gates{"MemoryQoS": true, "ImageVolume": false, "SidecarContainers": false, "AppArmor": true},
		},
		"a locked gate may be set to its value": {Options{FeatureGates: gates{"AppArmor": true}}, gates{"AppArmor": true}},
	} {
		r := mustNew(t, test.options)
		for gate, want := range test.want {
			if r.Enabled(gate) != want {
				t.Errorf("%s: %s is %t", name, gate, !want)
			}
		}
	}
}

func TestMisspeltGatePanicsUnderTest(t *testing.T) {
	r := mustNew(t, Options{})
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	r.Enabled("SidecarContainer")
}

func TestTablesAreWellFormed(t *testing.T) {
	cell := regexp.MustCompile(`^(-|always|early|(alpha|beta|ga|deprecated)\+?!?)$`)
	var known []string
	for row := range rowsOf(gateTable) {
		if known = append(known, row[0]); len(known) == 1 {
			if !slices.Equal(row[1:], Versions()) {
				t.Errorf("the columns of the gates are %v", row[1:])
			}
		} else if len(row) != len(versions)+1 || slices.ContainsFunc(row[1:], func(c string) bool { return !cell.MatchString(c) }) {
			t.Errorf("bad gate: %v", row)
		}
	}
	for row := range rowsOf(resourceTable) {
		if !regexp.MustCompile(`^\S+ (\d\d)?-(\d\d)? (on|off|extra)( [a-z]+)+$`).MatchString(strings.Join(row, " ")) {
			t.Errorf("bad resources: %v", row)
		}
	}
	named := slices.Concat(extraGates, honoured)
	for _, route := range gatedRoutes {
		named = append(named, route.gate)
	}
	for _, f := range gatedFields {
		named = append(named, f.gate)
	}
	for _, name := range named {
		if !slices.Contains(known, name) {
			t.Errorf("no version has a gate %s", name)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for want, options := range map[string]Options{
		`"1.29" is not supported: use one of 1.31, 1.32`:       {Version: "1.29"},
		"unrecognized feature gate: DRAControlPlaneController": {FeatureGates: map[string]bool{"DRAControlPlaneController": true}},
		"did you mean ImageVolume?":                            {FeatureGates: map[string]bool{"imagevolume": true}},
		"always on":                                            {FeatureGates: map[string]bool{"PodHostIPs": true}},
		"AppArmor to false, feature is locked to true":         {FeatureGates: map[string]bool{"AppArmor": false}},
		`no API "apps/v9"`:                                     {RuntimeConfig: map[string]string{"apps/v9": "true"}},
		`no API "foo/v1"`:                                      {RuntimeConfig: map[string]string{"foo/v1": "false"}},
		"use true or false":                                    {RuntimeConfig: map[string]string{"apps/v1": "maybe"}},
		"turns every API off":                                  {RuntimeConfig: map[string]string{"api/all": "false"}},
	} {
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestServes(t *testing.T) {
	type config = map[string]string
	const claims, deployments = "resourceclaims.v1beta1.resource.k8s.io", "deployments.v1.apps"
	for _, test := range []struct {
		options Options
		route   string
		want    bool
	}{
		{Options{}, deployments + "/scale", true},
		{Options{}, "pods.v1./resize", true},
		{Options{UpstreamDefaults: true}, "pods.v1./resize", false},
		{Options{}, claims, true},
		{Options{Version: "1.31"}, "pods.v1./resize", false},
		{Options{Version: "1.31"}, claims, false},
		{Options{Version: "1.31", UpstreamDefaults: true}, "flowschemas.v1beta3.flowcontrol.apiserver.k8s.io", true},
		{Options{Version: "1.33", UpstreamDefaults: true}, "pods.v1./resize", true},
		{Options{Version: "1.33"}, claims, true},
		{Options{Version: "1.34"}, claims, false},
		{Options{Version: "1.34", UpstreamDefaults: true}, "resourceclaims.v1.resource.k8s.io", true},
		{Options{}, "resourceclaims.v1.resource.k8s.io", false},
		{Options{FeatureGates: map[string]bool{"DynamicResourceAllocation": false}}, claims, false},
		{Options{UpstreamDefaults: true, FeatureGates: map[string]bool{"DynamicResourceAllocation": true}}, claims, false},
		{Options{UpstreamDefaults: true, RuntimeConfig: config{"resource.k8s.io/v1beta1": ""}}, claims, true},
		{Options{RuntimeConfig: config{"api/beta": "false"}}, claims, false},
		{Options{RuntimeConfig: config{"api/all": "true"}}, "leasecandidates.v1alpha2.coordination.k8s.io", true},
		{Options{RuntimeConfig: config{"api/all": "true"}}, "clustertrustbundles.v1alpha1.certificates.k8s.io", false},
		{Options{RuntimeConfig: config{"api/all": "false", "api/v1": "true"}}, "pods.v1.", true},
		{Options{RuntimeConfig: config{"api/all": "false", "api/v1": "true"}}, deployments, false},
		{Options{RuntimeConfig: config{"apps/v1": "false", "apps/v1/deployments": "true"}}, deployments, true},
		{Options{RuntimeConfig: config{"apps/v1beta1": "false"}}, deployments, true},
	} {
		name, subresource, _ := strings.Cut(test.route, "/")
		resource, _ := schema.ParseResourceArg(name)
		if got := mustNew(t, test.options).Serves(*resource, subresource); got != test.want {
			t.Errorf("%+v: %s is served: %t", test.options, test.route, got)
		}
	}
}
