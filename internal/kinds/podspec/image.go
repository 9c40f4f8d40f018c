package podspec

import (
	"regexp"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

const maxRepositoryLength = 255

// imageGrammar splits an image reference into repository, tag and digest.
var imageGrammar = sync.OnceValue(func() *regexp.Regexp {
	const (
		label     = `[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?`
		registry  = `(?:` + label + `(?:\.` + label + `)*|\[[a-fA-F0-9:]+\])(?::[0-9]+)?`
		component = `[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*`
	)
	return regexp.MustCompile(`^(?:` + registry + `/)?(` + component + `(?:/` + component + `)*)` +
		`(?::(\w[\w.-]*))?(?:@(sha(?:256|384|512):[a-f0-9]+))?$`)
})

// defaultPullPolicy is Always for a well-formed reference whose tag is, or is implied to be, "latest".
func defaultPullPolicy(image string) corev1.PullPolicy {
	name, _, pinned := strings.Cut(image, "@")
	untagged := !strings.Contains(name[strings.LastIndex(name, "/")+1:], ":")
	if (strings.HasSuffix(name, ":latest") || untagged && !pinned) && wellFormedImage(image) {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

func wellFormedImage(image string) bool {
	if len(image) == 64 && strings.Trim(image, "0123456789abcdef") == "" {
		return false // an image id
	}
	first, _, nested := strings.Cut(image, "/")
	switch {
	case !nested:
		image = "docker.io/library/" + image
	case first != "localhost" && !strings.ContainsAny(first, ".:") && first == strings.ToLower(first):
		image = "docker.io/" + image
	}
	parts := imageGrammar().FindStringSubmatch(image)
	if parts == nil || len(parts[1]) > maxRepositoryLength {
		return false
	}
	algorithm, hex, pinned := strings.Cut(parts[3], ":")
	return !pinned || len(hex) == map[string]int{"sha256": 64, "sha384": 96, "sha512": 128}[algorithm]
}
