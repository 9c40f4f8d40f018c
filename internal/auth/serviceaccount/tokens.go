// Package serviceaccount issues and checks the tokens of service accounts.
package serviceaccount

import (
	"crypto/ecdsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"slices"

	jose "gopkg.in/go-jose/go-jose.v2"
	"gopkg.in/go-jose/go-jose.v2/jwt"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

const defaultIssuer = "https://kubernetes.default.svc"

// Tokens issues and checks tokens. They live on real time.
type Tokens struct {
	// Issuers are all accepted, and the first is in new tokens. Audiences are those that the API accepts.
	Issuers, Audiences []string

	client client.Interface
	keyID  string
	key    *ecdsa.PrivateKey
	signer jose.Signer
}

// NewTokens returns tokens that are signed with key. With no audiences, they are the issuers.
func NewTokens(c client.Interface, key *ecdsa.PrivateKey, issuers, audiences []string) (*Tokens, error) {
	if len(issuers) == 0 {
		issuers = []string{defaultIssuer}
	}
	if slices.Contains(issuers, "") || slices.Contains(issuers, LegacyIssuer) {
		return nil, fmt.Errorf("--service-account-issuer is empty or reserved: give a URL such as %s", defaultIssuer)
	}
	if len(audiences) == 0 {
		audiences = issuers
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return nil, err
	}
	id := sha256.Sum256(public)
	named := jose.JSONWebKey{Key: key, KeyID: base64.RawURLEncoding.EncodeToString(id[:])}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: named}, nil)
	if err != nil {
		return nil, err
	}
	return &Tokens{client: c, Issuers: issuers, Audiences: audiences, keyID: named.KeyID, key: key, signer: signer}, nil
}

type claims struct {
	jwt.Claims
	Kubernetes bindings `json:"kubernetes.io"`
}

// bindings are the objects that a token dies with.
type bindings struct {
	Namespace      string           `json:"namespace"`
	Node           *reference       `json:"node,omitempty"`
	Pod            *reference       `json:"pod,omitempty"`
	Secret         *reference       `json:"secret,omitempty"`
	ServiceAccount reference        `json:"serviceaccount"`
	WarnAfter      *jwt.NumericDate `json:"warnafter,omitempty"`
}

type reference struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid,omitempty"`
}

func referTo(obj client.Object) *reference { return &reference{Name: obj.GetName(), UID: obj.GetUID()} }
