package host

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// firstOf returns a pod and the first of its containers to start.
func firstOf(t *testing.T, spec string) (*corev1.Pod, lifecycle.Member) {
	t.Helper()
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict([]byte(spec), &pod.Spec); err != nil {
		t.Fatal(err)
	}
	return pod, lifecycle.Members(pod)[0]
}

func TestOOMScore(t *testing.T) {
	asking := func(memory string) string { return "resources: {requests: {memory: " + memory + "}}" }
	for _, test := range []struct {
		class corev1.PodQOSClass
		spec  string
		want  int
	}{
		{"Guaranteed", "containers: [{}]", -997},
		{"BestEffort", "containers: [{}]", 1000},
		{"Burstable", "containers: [{}]", 999},
		{"Burstable", "containers: [{" + asking("1Gi") + "}]", 750},
		{"Burstable", "containers: [{" + asking("4Gi") + "}]", 3},
		{"Burstable", "{initContainers: [{restartPolicy: Always}], containers: [{" + asking("2Gi") + "}, {" + asking("1Gi") + "}]}", 750},
	} {
		pod, m := firstOf(t, test.spec)
		pod.Status.QOSClass = test.class
		if got := oomScore(pod, m, 4<<30); got != test.want {
			t.Errorf("%s %s: got %d, want %d", test.class, test.spec, got, test.want)
		}
	}
}

func TestSecurityRefusesWhatItCannotEnsure(t *testing.T) {
	const nonRoot = "securityContext: {runAsNonRoot: true}"
	for _, test := range []struct{ spec, imageUser, complaint string }{
		{"{" + nonRoot + ", containers: [{}]}", "1000:0", ""},
		{"{" + nonRoot + ", containers: [{}]}", "0:1000", "will run as root"},
		{"{" + nonRoot + ", containers: [{}]}", "web", "non-numeric user (web)"},
		{"{" + nonRoot + ", containers: [{}]}", "4294967296", "cannot verify"},
		{"{" + nonRoot + ", containers: [{securityContext: {runAsUser: 0}}]}", "1000", "breaks non-root policy"},
		{"{" + nonRoot + ", containers: [{securityContext: {runAsNonRoot: false}}]}", "", ""},
	} {
		pod, m := firstOf(t, test.spec)
		_, err := security(pod, m, runtime.Image{User: test.imageUser}, "")
		if (err == nil) != (test.complaint == "") || err != nil && !strings.Contains(err.Error(), test.complaint) {
			t.Errorf("%s as %q: got %v, want %q", test.spec, test.imageUser, err, test.complaint)
		}
	}
}

func TestAppArmorPrecedence(t *testing.T) {
	const podWide = "securityContext: {appArmorProfile: {type: RuntimeDefault}}"
	for _, test := range []struct {
		spec, annotation string
		want             runtime.AppArmor
	}{
		{"containers: [{}]", "", runtime.AppArmor{}},
		{"{" + podWide + ", containers: [{}]}", "", runtime.AppArmor{RuntimeDefault: true}},
		{"{" + podWide + ", containers: [{}]}", "localhost/old", runtime.AppArmor{Profile: "old"}},
		{"{" + podWide + ", containers: [{}]}", "unconfined", runtime.AppArmor{Unconfined: true}},
		{"containers: [{securityContext: {appArmorProfile: {type: Localhost, localhostProfile: own}}}]", "unconfined", runtime.AppArmor{Profile: "own"}},
	} {
		pod, m := firstOf(t, test.spec)
		pod.Annotations = map[string]string{corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix: test.annotation}
		if got := appArmor(pod, m); got != test.want {
			t.Errorf("%s with %q: got %+v, want %+v", test.spec, test.annotation, got, test.want)
		}
	}
}
