package fairness

import (
	"slices"
	"testing"
)

func TestLimits(t *testing.T) {
	for name, test := range map[string]struct {
		shares []share
		want   []int
	}{
		"nobody wants more":        {[]share{{10, 5, 99, 3}, {10, 5, 99, 10}}, []int{10, 10}},
		"only what is lendable":    {[]share{{10, 5, 99, 0}, {10, 0, 99, 50}}, []int{10, 15}},
		"only what is unused":      {[]share{{10, 5, 99, 8}, {10, 0, 99, 50}}, []int{10, 12}},
		"only what may be taken":   {[]share{{10, 5, 99, 0}, {10, 0, 1, 50}}, []int{10, 11}},
		"evenly, up to the demand": {[]share{{20, 20, 99, 0}, {1, 0, 99, 3}, {1, 0, 99, 50}, {0, 0, 99, 50}}, []int{20, 3, 10, 9}},
	} {
		if got := limits(test.shares); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestCoversPath(t *testing.T) {
	for _, test := range []struct {
		url, path string
		want      bool
	}{
		{"*", "/version", true},
		{"/healthz", "/healthz", true},
		{"/healthz", "/healthz/etcd", true},
		{"/healthz/*", "/healthz/etcd", true},
		{"/healthz/*", "/healthz", false},
		{"/health", "/healthz", false},
	} {
		if got := coversPath(test.url, test.path); got != test.want {
			t.Errorf("%s covers %s: got %t", test.url, test.path, got)
		}
	}
}
