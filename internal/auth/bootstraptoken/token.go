// Package bootstraptoken has the short-lived tokens with which a new node asks for its certificate. Each is a Secret in
// kube-system, in the form that Kubernetes' tools know.
package bootstraptoken

import (
	"cmp"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// Group holds every caller who shows a token.
	Group = "system:bootstrappers"
	// NodeGroup is the further group of a token that lets a node join.
	NodeGroup = Group + ":pinnace:nodes"

	secretPrefix           = "bootstrap-token-"
	idLength, secretLength = 6, 16
)

// The keys of a token's Secret.
const (
	idKey             = "token-id"
	secretKey         = "token-secret"
	expiryKey         = "expiration"
	descriptionKey    = "description"
	authenticationKey = "usage-bootstrap-authentication"
	signingKey        = "usage-bootstrap-signing"
	groupsKey         = "auth-extra-groups"
)

// Token has a public part, which names it, and a secret one.
type Token struct{ ID, Secret string }

// New returns a random token.
func New() Token {
	return Token{ID: strings.ToLower(rand.Text()[:idLength]), Secret: strings.ToLower(rand.Text()[:secretLength])}
}

// Parse reads the form ID.SECRET. Its error does not repeat the text.
func Parse(text string) (Token, error) {
	id, secret, _ := strings.Cut(text, ".")
	if len(id) != idLength || len(secret) != secretLength || strings.Trim(id+secret, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
		return Token{}, errors.New("a token has six small letters or digits, a dot, and sixteen more")
	}
	return Token{ID: id, Secret: secret}, nil
}

func (t Token) String() string { return t.ID + "." + t.Secret }

// SecretName names the Secret of the token with this ID.
func SecretName(id string) string { return secretPrefix + id }

// Grant is a token and what it is good for.
type Grant struct {
	Token
	Description          string
	Expires              time.Time // zero means never
	Authenticates, Signs bool
	Groups               []string // beside Group
}

// Object returns the Secret that puts the grant in force.
func (g Grant) Object() *corev1.Secret {
	data := map[string][]byte{}
	set := func(key, value string, wanted bool) {
		if wanted && value != "" {
			data[key] = []byte(value)
		}
	}
	set(idKey, g.ID, true)
	set(secretKey, g.Secret, true)
	set(descriptionKey, g.Description, true)
	set(groupsKey, strings.Join(g.Groups, ","), true)
	set(expiryKey, g.Expires.UTC().Format(time.RFC3339), !g.Expires.IsZero())
	set(authenticationKey, "true", g.Authenticates)
	set(signingKey, "true", g.Signs)
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: SecretName(g.ID)},
		Type:       corev1.SecretTypeBootstrapToken, Data: data,
	}
}

// Holds reports whether a Secret is meant to be a token.
func Holds(secret *corev1.Secret) bool {
	return secret != nil && secret.Namespace == metav1.NamespaceSystem && secret.Type == corev1.SecretTypeBootstrapToken
}

// Expiry is zero for a token that never expires. One whose date cannot be read has expired long ago.
func Expiry(secret *corev1.Secret) time.Time {
	text := string(secret.Data[expiryKey])
	if text == "" {
		return time.Time{}
	}
	expires, _ := time.Parse(time.RFC3339, text)
	return cmp.Or(expires, time.Unix(0, 0))
}

// Read returns the grant in a Secret, if there is one and it is still in force.
func Read(secret *corev1.Secret, now time.Time) (_ Grant, valid bool) {
	if !Holds(secret) || secret.DeletionTimestamp != nil {
		return Grant{}, false
	}
	text := func(key string) string { return string(secret.Data[key]) }
	token, err := Parse(text(idKey) + "." + text(secretKey))
	g := Grant{
		Token: token, Description: text(descriptionKey), Expires: Expiry(secret),
		Authenticates: text(authenticationKey) == "true", Signs: text(signingKey) == "true",
	}
	if groups := text(groupsKey); groups != "" {
		g.Groups = strings.Split(groups, ",")
	}
	return g, err == nil && secret.Name == SecretName(g.ID) && (g.Expires.IsZero() || now.Before(g.Expires))
}
