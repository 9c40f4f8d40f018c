package manager

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

func TestSelection(t *testing.T) {
	const deployments, garbage = "deployment-controller", "garbage-collector-controller"
	for _, test := range []struct{ selection, want []string }{
		{nil, []string{deployments, garbage, Scheduler}},
		{[]string{}, nil},
		{[]string{"-*"}, nil},
		{[]string{"*", "-deployment-controller"}, []string{garbage, Scheduler}},
		{[]string{"*", "-deployment", "-scheduler", "-ttl"}, []string{garbage}},
		{[]string{"garbagecollector"}, []string{garbage}},
		{[]string{"-*", "scheduler"}, []string{Scheduler}},
	} {
		got := slices.DeleteFunc([]string{deployments, garbage, Scheduler}, func(name string) bool { return !Enabled(test.selection, name) })
		if err := Check(test.selection); err != nil || !slices.Equal(got, test.want) {
			t.Errorf("%q turns on %q with error %v, want %q", test.selection, got, err, test.want)
		}
	}
}

func TestBadSelection(t *testing.T) {
	for entry, want := range map[string]string{
		"deploy":                `"deploy" is not a controller; choose from bootstrap-signer-controller, certificatesigningrequest-approving-controller,`,
		"-deploy":               `"deploy" is not a controller`,
		"service-lb-controller": `Pinnace does not have Kubernetes' "service-lb-controller"`,
	} {
		if err := Check([]string{"*", entry}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", entry, err, want)
		}
	}
}

func TestNamesAreDistinct(t *testing.T) {
	seen := sets.New(Scheduler)
	for _, definition := range slices.Concat(controllers, lacking) {
		for _, name := range append([]string{definition.Name}, definition.Aliases...) {
			if seen.Has(name) {
				t.Errorf("%q names two controllers", name)
			}
			seen.Insert(name)
		}
	}
}
