package image

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

const (
	defaultRegistry = "docker.io"
	maxNameLength   = 255
)

// A Name is an image reference in full.
type Name struct {
	Registry, Repository string
	// At least one of Tag and Digest is set. With a digest the tag means nothing.
	Tag, Digest string
}

var namePattern = sync.OnceValue(func() *regexp.Regexp {
	const (
		label   = `[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?`
		host    = `(?:` + label + `(?:\.` + label + `)*|\[[a-fA-F0-9:]+\])(?::[0-9]+)?`
		segment = `[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*`
	)
	return regexp.MustCompile(`^(` + host + `)/(` + segment + `(?:/` + segment + `)*)(?::(\w[\w.-]*))?(?:@(sha256:[a-f0-9]+))?$`)
})

// ParseName completes a reference as Docker does: "nginx" is "docker.io/library/nginx:latest".
func ParseName(text string) (Name, error) {
	registry, rest, found := strings.Cut(text, "/")
	if !found || !strings.ContainsAny(registry, ".:") && registry != "localhost" && registry == strings.ToLower(registry) {
		registry, rest = defaultRegistry, text
	}
	if registry == "index.docker.io" {
		registry = defaultRegistry
	}
	if registry == defaultRegistry && !strings.Contains(rest, "/") {
		rest = "library/" + rest
	}
	parts := namePattern().FindStringSubmatch(registry + "/" + rest)
	if parts == nil {
		if namePattern().MatchString(registry + "/" + strings.ToLower(rest)) {
			return Name{}, fmt.Errorf("%w: repository name of %q must be lowercase", runtime.ErrInvalidImageName, text)
		}
		return Name{}, fmt.Errorf("%w: %q is not of the form [REGISTRY/]NAME[:TAG][@sha256:DIGEST]", runtime.ErrInvalidImageName, text)
	}
	name := Name{Registry: parts[1], Repository: parts[2], Tag: parts[3], Digest: parts[4]}
	switch {
	case len(name.Repository) > maxNameLength || len(name.Tag) > 128:
		return Name{}, fmt.Errorf("%w: %q is too long", runtime.ErrInvalidImageName, text)
	case name.Digest != "" && len(name.Digest) != len("sha256:")+64:
		return Name{}, fmt.Errorf("%w: the digest of %q must have 64 digits", runtime.ErrInvalidImageName, text)
	case name.Tag == "" && name.Digest == "":
		name.Tag = "latest"
	}
	return name, nil
}

// FullName is ParseName's result as text, and empty for an ID or for what is no name.
func FullName(text string) string {
	if name, err := ParseName(text); err == nil && !strings.HasPrefix(text, "sha256:") {
		return name.String()
	}
	return ""
}

// String spells the name with its digest if it has one, and otherwise with its tag.
func (n Name) String() string {
	if n.Digest != "" {
		return n.Registry + "/" + n.Repository + "@" + n.Digest
	}
	return n.Registry + "/" + n.Repository + ":" + n.Tag
}

func (n Name) at(digest string) Name {
	n.Digest = digest
	return n
}
