package release

import (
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
		"defaults":          {Options{}, gates{"SidecarContainers": true, "ImageVolume": false, "PodLevelResources": true, "PodHostIPs": true}},
		"upstream defaults": {Options{UpstreamDefaults: true}, gates{"SidecarContainers": true, "PodLevelResources": false}},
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

func TestTablesNameOnlyKnownGates(t *testing.T) {
	for _, v := range versions {
		names := append([]string(nil), v.extraGates...)
		for _, table := range []map[string]string{v.extraAPIs, v.gatedRoutes} {
			for _, gate := range table {
				names = append(names, gate)
			}
		}
		for _, name := range names {
			if v.gate(name) == nil {
				t.Errorf("%s has no gate %s", v, name)
			}
		}
		for _, name := range v.graduated {
			if v.gate(name) != nil {
				t.Errorf("%s still has the gate %s", v, name)
			}
		}
	}
}

func TestBadOptions(t *testing.T) {
	for want, options := range map[string]Options{
		`"1.29" is not supported: use 1.32`:                    {Version: "1.29"},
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
