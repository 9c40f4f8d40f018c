package podenv

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func FuzzExpand(f *testing.F) {
	f.Add("$(A) $$(A) $(B$(A)) $( $")
	reference := regexp.MustCompile(`\$\$|\$\([^)]*\)`)
	lookup := func(name string) (string, bool) { return "<$(A)>", name == "A" }
	f.Fuzz(func(t *testing.T, text string) {
		want := reference.ReplaceAllStringFunc(text, func(match string) string {
			return cmp.Or(map[string]string{"$$": "$", "$(A)": "<$(A)>"}[match], match)
		})
		if got, err := Expand(text, lookup); err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	})
}

func TestVariablesCannotFillTheMemory(t *testing.T) {
	large := &corev1.ConfigMap{Data: map[string]string{"k": strings.Repeat("x", 1<<20)}}
	sources := Sources{Facts: Facts{Pod: &corev1.Pod{}}, ConfigMaps: objects[*corev1.ConfigMap]{"": large}}
	doubling, repeating := corev1.Container{Env: []corev1.EnvVar{{Name: "A", Value: "x"}}}, corev1.Container{}
	for i := range 24 {
		doubling.Env = append(doubling.Env, corev1.EnvVar{Name: "A", Value: "$(A)$(A)"})
		repeating.EnvFrom = append(repeating.EnvFrom, corev1.EnvFromSource{Prefix: fmt.Sprint(i), ConfigMapRef: &corev1.ConfigMapEnvSource{}})
	}
	for _, container := range []corev1.Container{doubling, repeating} {
		if _, err := sources.Variables(t.Context(), &container, &Variables{}); !errors.Is(err, errTooLarge) {
			t.Errorf("got %v", err)
		}
	}
	if _, err := ExpandAll(slices.Repeat([]string{"$(k)"}, 7), func(name string) (string, bool) { return large.Data[name], true }); !errors.Is(err, errTooLarge) {
		t.Errorf("got %v", err)
	}
}

func FuzzResolvConf(f *testing.F) {
	f.Add("# x\r\nnameserver 10.0.0.1\r\nsearch a . b\noptions ndots:2 edns0\nnameserver\tfe80::1%eth0\nsearch")
	f.Fuzz(func(t *testing.T, text string) {
		r := ParseResolver(text)
		written := "search " + strings.Join(r.Searches, " ") + "\noptions " + strings.Join(r.Options, " ")
		for _, server := range r.Servers {
			written += "\nnameserver " + server
		}
		if again := ParseResolver(written); fmt.Sprintf("%q", again) != fmt.Sprintf("%q", r) {
			t.Errorf("%q came back as %q", r, again)
		}
		if servers := r.For(&corev1.Pod{}, nil, "").Servers; len(servers) > maxNameservers || (len(servers) == 0) != (len(r.Servers) == 0) {
			t.Errorf("of %q a pod gets %q", r.Servers, servers)
		}
	})
}
