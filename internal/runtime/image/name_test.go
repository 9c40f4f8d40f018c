package image

import (
	"errors"
	"strings"
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

func TestParseName(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for text, want := range map[string]string{
		"nginx":                      "docker.io/library/nginx:latest",
		"nginx:1.27":                 "docker.io/library/nginx:1.27",
		"team/app":                   "docker.io/team/app:latest",
		"index.docker.io/nginx":      "docker.io/library/nginx:latest",
		"localhost/app":              "localhost/app:latest",
		"localhost:5000":             "docker.io/library/localhost:5000",
		"localhost:5000/a/b__c:V_1":  "localhost:5000/a/b__c:V_1",
		"[::1]:5000/app":             "[::1]:5000/app:latest",
		"Registry/app":               "Registry/app:latest",
		"nginx" + digest:             "docker.io/library/nginx" + digest,
		"example.com/app:1" + digest: "example.com/app" + digest,
	} {
		if name, err := ParseName(text); err != nil || name.String() != want {
			t.Errorf("%s: got %s, %v; want %s", text, name, err, want)
		}
	}
	for _, text := range []string{"", "Nginx", "a b", "a//b", "a:", "a:-1", "-a", "a/../b", "a@sha256:12", "http://a/b", strings.Repeat("a", 256)} {
		if name, err := ParseName(text); !errors.Is(err, runtime.ErrInvalidImageName) {
			t.Errorf("%q: got %s, %v; want it refused", text, name, err)
		}
	}
}
