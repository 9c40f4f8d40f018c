package auth

import (
	"crypto/x509"
	"net/http"
	"slices"
	"time"

	"k8s.io/apiserver/pkg/authentication/authenticator"
	x509request "k8s.io/apiserver/pkg/authentication/request/x509"
	"k8s.io/utils/lru"
)

const (
	rememberedChains = 1024
	// chainTrust is how long a verified chain is believed. It keeps the library's metric of expiries fed.
	chainTrust = 10 * time.Second
)

// certificates authenticates by client certificate. Checking signatures is slow,
// so it is not repeated for each. The user is found anew each time, as one may have been removed.
type certificates struct {
	verifier authenticator.Request
	user     x509request.UserConversionFunc
	verified *lru.Cache // by the leaf, whose key the client has proved to hold
}

type verifiedChain struct {
	chain       []*x509.Certificate
	from, until time.Time
}

func newCertificates(authorities []byte, user x509request.UserConversionFunc) *certificates {
	c := &certificates{user: user, verified: lru.New(rememberedChains)}
	c.verifier = x509request.NewDynamic(trusting(authorities), x509request.UserConversionFunc(func(chain []*x509.Certificate) (*authenticator.Response, bool, error) {
		now := time.Now().Round(0) // by the wall clock, as certificates are
		expiry := slices.MinFunc(chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
		// Not a chain with intermediates, which the next client might not send.
		if until := now.Add(chainTrust); len(chain) <= 2 && until.Before(expiry) {
			c.verified.Add(string(chain[0].Raw), verifiedChain{chain, now, until})
		}
		return user(chain)
	}))
	return c
}

func (c *certificates) AuthenticateRequest(r *http.Request) (*authenticator.Response, bool, error) {
	if r.TLS == nil || len(r.TLS.PeerCertificates) == 0 {
		return nil, false, nil
	}
	if known, found := c.verified.Get(string(r.TLS.PeerCertificates[0].Raw)); found {
		if v, now := known.(verifiedChain), time.Now(); !now.Before(v.from) && now.Before(v.until) {
			return c.user(v.chain)
		}
	}
	return c.verifier.AuthenticateRequest(r)
}
