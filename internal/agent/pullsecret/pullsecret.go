// Package pullsecret picks the registry logins that a pod's image pull secrets offer for an image.
package pullsecret

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

const dockerHub = "docker.io"

// Login is a credential and the images that it is for.
type Login struct {
	host, path string // the host's labels may be wildcards
	credential runtime.Credential
}

type entry struct{ Username, Password, Auth, IdentityToken, RegistryToken string }

// Parse reads a secret in either of Docker's formats. Errors never quote its content.
func Parse(secret *corev1.Secret) ([]Login, error) {
	var file struct{ Auths map[string]entry }
	var err error
	switch secret.Type {
	case corev1.SecretTypeDockerConfigJson:
		err = json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &file)
	case corev1.SecretTypeDockercfg:
		err = json.Unmarshal(secret.Data[corev1.DockerConfigKey], &file.Auths)
	default:
		return nil, fmt.Errorf("its type is %s; make it with kubectl create secret docker-registry", secret.Type)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not a Docker configuration in JSON")
	}
	var logins []Login
	for _, server := range slices.Sorted(maps.Keys(file.Auths)) {
		e := file.Auths[server]
		if e.Auth != "" {
			pair, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(e.Auth, "="))
			var found bool
			if e.Username, e.Password, found = strings.Cut(string(pair), ":"); err != nil || !found {
				return nil, fmt.Errorf("the auth field for %s is not base64 of user:password", server)
			}
		}
		login := Login{credential: runtime.Credential{Username: e.Username, Password: e.Password, IdentityToken: e.IdentityToken, RegistryToken: e.RegistryToken}}
		login.host, login.path = splitServer(server)
		logins = append(logins, login)
	}
	return logins, nil
}

// splitServer accepts what docker login writes, such as https://index.docker.io/v1/.
func splitServer(server string) (host, prefix string) {
	server = strings.TrimPrefix(strings.TrimPrefix(server, "https://"), "http://")
	host, prefix, _ = strings.Cut(server, "/")
	if version, rest, _ := strings.Cut(prefix, "/"); version == "v1" || version == "v2" {
		prefix = rest
	}
	return canonicalHost(host), strings.Trim(prefix, "/")
}

func canonicalHost(host string) string {
	if host == "index."+dockerHub || host == "registry-1."+dockerHub {
		return dockerHub
	}
	return host
}

// For returns the credentials for an image, those for the longest path first.
func For(image string, logins []Login) []runtime.Credential {
	host, repository, found := strings.Cut(image, "/")
	if !found {
		host, repository = dockerHub, "library/"+image
	} else if !strings.ContainsAny(host, ".:") && host != "localhost" {
		host, repository = dockerHub, image
	}
	logins = slices.Clone(logins)
	slices.SortStableFunc(logins, func(a, b Login) int { return len(b.path) - len(a.path) })
	var credentials []runtime.Credential
	for _, login := range logins {
		if matchHost(login.host, canonicalHost(host)) && strings.HasPrefix(repository, login.path) {
			credentials = append(credentials, login.credential)
		}
	}
	return credentials
}

// matchHost lets a wildcard stand for one label, or part of one, and never for the port.
func matchHost(pattern, host string) bool {
	separate := strings.NewReplacer(".", "/", ":", "/:")
	matched, _ := path.Match(separate.Replace(pattern), separate.Replace(host))
	return pattern == host || matched && strings.Count(pattern, ":") == strings.Count(host, ":")
}
