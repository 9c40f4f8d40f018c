package podspec

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/randfill"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

func requestWith(t *testing.T, gates map[string]bool) *kinds.Request {
	t.Helper()
	r, err := release.New(release.Options{FeatureGates: gates})
	if err != nil {
		t.Fatal(err)
	}
	return &kinds.Request{Settings: &kinds.Settings{Release: r}}
}

func parseSpec(t *testing.T, text string) *corev1.PodSpec {
	t.Helper()
	spec := &corev1.PodSpec{}
	if err := yaml.UnmarshalStrict([]byte(text), spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestOnlyAWellFormedLatestImageIsAlwaysPulled(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("0", 64)
	for image, always := range map[string]bool{
		"app": true, "app:latest": true, "host:5000/app": true, "Host/app": true, "[::1]:5000/app": true, "app:latest" + digest: true,
		"": false, "app:1": false, "App": false, "team/App": false, "app" + digest: false, "app:latest@sha256:00": false,
		strings.Repeat("a", 64): false, strings.Repeat("z", 247): true, strings.Repeat("z", 248): false,
	} {
		if got := defaultPullPolicy(image); (got == corev1.PullAlways) != always {
			t.Errorf("%q is pulled %s", image, got)
		}
	}
}

func TestQOSClass(t *testing.T) {
	const exact = "{requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 1000m, memory: 1Gi}}"
	for spec, want := range map[string]corev1.PodQOSClass{
		"containers: [{resources: {requests: {cpu: 0, ephemeral-storage: 1}}}]": corev1.PodQOSBestEffort,
		"containers: [{resources: {requests: {cpu: 1}, limits: {cpu: 1}}}]":     corev1.PodQOSBurstable,
		"containers: [{resources: " + exact + "}]":                              corev1.PodQOSGuaranteed,
		"{initContainers: [{}], containers: [{resources: " + exact + "}]}":      corev1.PodQOSBurstable,
		"{resources: " + exact + ", containers: [{}]}":                          corev1.PodQOSGuaranteed,
	} {
		if got := QOSClass(parseSpec(t, spec)); got != want {
			t.Errorf("%s is %s, want %s", spec, got, want)
		}
	}
}

func TestAGatedFieldIsDroppedUnlessItsGateIsOnOrItIsInUse(t *testing.T) {
	const term = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{%}]}}"
	cases := map[string]struct{ shape, field, rest string }{
		"UserNamespacesSupport":                  {"{%}", "hostUsers: false", ""},
		"PodLevelResources":                      {"{%}", "resources: {}", ""},
		"SupplementalGroupsPolicy":               {"securityContext: {%}", "supplementalGroupsPolicy: Strict", ""},
		"SELinuxChangePolicy":                    {"securityContext: {%}", "seLinuxChangePolicy: Recursive", ""},
		"NodeInclusionPolicyInPodTopologySpread": {"topologySpreadConstraints: [{%}]", "nodeTaintsPolicy: Honor", ""},
		"MatchLabelKeysInPodTopologySpread":      {"topologySpreadConstraints: [{%}]", "matchLabelKeys: [a]", ""},
		"MatchLabelKeysInPodAffinity":            {term, "mismatchLabelKeys: [a]", ""},
		"DynamicResourceAllocation":              {"{%}", "resourceClaims: [{}], containers: [{resources: {claims: [{}]}}]", "containers: [{}]"},
		"ClusterTrustBundleProjection":           {"volumes: [{projected: {sources: [{%}]}}]", "clusterTrustBundle: {}", ""},
		"ImageVolume": {
			"{%}", "volumes: [{name: a, image: {}}, {name: b}], containers: [{volumeMounts: [{name: a}, {name: b}]}]",
			"volumes: [{name: b}], containers: [{volumeMounts: [{name: b}]}]",
		},
		"ProcMountType":             {"containers: [{securityContext: {%}}]", "procMount: Unmasked", "procMount: Default"},
		"InPlacePodVerticalScaling": {"containers: [{%}]", "resizePolicy: [{}]", ""},
		"SidecarContainers":         {"initContainers: [{%}]", "restartPolicy: Always", ""},
		"RecursiveReadOnlyMounts":   {"ephemeralContainers: [{volumeMounts: [{%}]}]", "recursiveReadOnly: Enabled", ""},
		"PodLifecycleSleepAction":   {"containers: [{%}]", "lifecycle: {preStop: {sleep: {}}}", ""},
	}
	for _, gated := range gatedFields {
		t.Run(gated.gate, func(t *testing.T) {
			c, found := cases[gated.gate]
			if !found {
				t.Fatal("this gate has no case")
			}
			spec := func(part string) *corev1.PodSpec { return parseSpec(t, strings.Replace(c.shape, "%", part, 1)) }
			expect := func(when string, on bool, old, want *corev1.PodSpec) {
				got, untouched := spec(c.field), old.DeepCopy()
				DropGated(requestWith(t, map[string]bool{gated.gate: on}), got, old)
				if diff := cmp.Diff(want, got) + cmp.Diff(untouched, old); diff != "" {
					t.Errorf("%s:\n%s", when, diff)
				}
			}
			expect("on", true, nil, spec(c.field))
			expect("off", false, nil, spec(c.rest))
			expect("off and unused", false, spec(c.rest), spec(c.rest))
			expect("off and in use", false, spec(c.field), spec(c.field))
		})
	}
}

func TestWarningsAboutAHugeSpecAreBounded(t *testing.T) {
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Ports: make([]corev1.ContainerPort, 500)}}}}
	DefaultTemplate(requestWith(t, nil).Release, &template)
	if got := len(TemplateWarnings(requestWith(t, nil), &template, field.NewPath("template"))); got != maxWarnings {
		t.Errorf("got %d warnings, want %d", got, maxWarnings)
	}
}

// The rules rely on defaults for pointers, and a StatefulSet's template gets warnings without being valid.
func TestRandomTemplatesAreDefaultedOnceAndCheckedWithoutChange(t *testing.T) {
	r := requestWith(t, nil)
	for seed := range int64(200) {
		var template corev1.PodTemplateSpec
		randfill.NewWithSeed(seed).NilChance(0.6).NumElements(0, 2).Funcs(
			func(q *resource.Quantity, c randfill.Continue) {
				*q = *resource.NewScaledQuantity(c.Int63n(2000)-500, resource.Scale(c.Intn(3)*-3))
			},
		).Fill(&template.Spec)
		DefaultTemplate(r.Release, &template)
		want := template.DeepCopy()
		DefaultTemplate(r.Release, &template)
		ValidateTemplate(r, &template, want, field.NewPath("template"))
		TemplateWarnings(r, &template, field.NewPath("template"))
		if diff := cmp.Diff(want, &template); diff != "" {
			t.Fatalf("seed %d:\n%s", seed, diff)
		}
	}
}
