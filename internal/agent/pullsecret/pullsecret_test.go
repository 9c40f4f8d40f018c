package pullsecret

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func secretOf(config string) *corev1.Secret {
	return &corev1.Secret{Type: corev1.SecretTypeDockerConfigJson, Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(config)}}
}

func TestALoginGoesOnlyToItsRegistry(t *testing.T) {
	logins, err := Parse(secretOf(`{"auths": {
		"https://index.docker.io/v1/": {"auth": "aHViOnB3"},
		"*.example.com": {"username": "wild"},
		"a.example.com/team": {"username": "team"},
		"localhost:5000": {"username": "local"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for image, want := range map[string]string{
		"nginx:1": "hub", "someone/app": "hub", "docker.io/library/nginx": "hub",
		"a.example.com/team/app": "team wild", "a.example.com/other": "wild", "localhost:5000/app": "local",
		"example.com/app": "", "a.b.example.com/app": "", "a.example.com:444/app": "", "a.example.com.test/app": "", "localhost/app": "",
	} {
		var users []string
		for _, credential := range For(image, logins) {
			users = append(users, credential.Username)
		}
		if got := strings.Join(users, " "); got != want {
			t.Errorf("%s: got logins %q, want %q", image, got, want)
		}
	}
}

func TestErrorsDoNotQuoteTheSecret(t *testing.T) {
	for _, secret := range []*corev1.Secret{secretOf(`hunter2`), secretOf(`{"auths": {"r": {"auth": "hunter2"}}}`), {Type: corev1.SecretTypeOpaque}} {
		if _, err := Parse(secret); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v: got error %v", secret.Data, err)
		}
	}
}
