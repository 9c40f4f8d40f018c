package serviceaccount

import (
	"context"
	"crypto/subtle"
	"errors"

	"gopkg.in/go-jose/go-jose.v2/jwt"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// LegacyIssuer is the issuer of tokens that are kept in Secrets, and never expire.
const LegacyIssuer = "kubernetes/serviceaccount"

type legacyClaims struct {
	jwt.Claims
	Namespace  string    `json:"kubernetes.io/serviceaccount/namespace"`
	Secret     string    `json:"kubernetes.io/serviceaccount/secret.name"`
	Account    string    `json:"kubernetes.io/serviceaccount/service-account.name"`
	AccountUID types.UID `json:"kubernetes.io/serviceaccount/service-account.uid"`
}

// IssueLegacy returns a token that is good for as long as the named Secret holds it.
func (t *Tokens) IssueLegacy(account *corev1.ServiceAccount, secret string) (string, error) {
	return jwt.Signed(t.signer).Claims(legacyClaims{
		Claims:    jwt.Claims{Issuer: LegacyIssuer, Subject: serviceaccount.MakeUsername(account.Namespace, account.Name)},
		Namespace: account.Namespace, Secret: secret, Account: account.Name, AccountUID: account.UID,
	}).CompactSerialize()
}

// AuthenticateLegacy checks such a token.
func (t *Tokens) AuthenticateLegacy(ctx context.Context, token string) (*authenticator.Response, bool, error) {
	var c legacyClaims
	parsed, err := jwt.ParseSigned(token)
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&c) != nil || c.Issuer != LegacyIssuer {
		return nil, false, nil // some other authenticator's
	}
	if err := parsed.Claims(t.key.Public(), &c); err != nil {
		return nil, false, err
	}
	secret, err := client.Secrets.On(t.client).Get(ctx, c.Namespace, c.Secret)
	if err != nil || secret.DeletionTimestamp != nil || secret.Labels["kubernetes.io/legacy-token-invalid-since"] != "" ||
		subtle.ConstantTimeCompare(secret.Data[corev1.ServiceAccountTokenKey], []byte(token)) != 1 {
		return nil, false, errors.New("Token has been invalidated")
	}
	if err := t.checkBindings(ctx, bindings{Namespace: c.Namespace, ServiceAccount: reference{Name: c.Account, UID: c.AccountUID}}); err != nil {
		return nil, false, err
	}
	return &authenticator.Response{User: serviceaccount.UserInfo(c.Namespace, c.Account, string(c.AccountUID))}, true, nil
}
