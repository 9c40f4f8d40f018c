package auth

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/group"
	"k8s.io/apiserver/pkg/authentication/request/anonymous"
	"k8s.io/apiserver/pkg/authentication/request/bearertoken"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"
	"k8s.io/apiserver/pkg/authentication/request/union"
	"k8s.io/apiserver/pkg/authentication/request/websocket"
	x509request "k8s.io/apiserver/pkg/authentication/request/x509"
	"k8s.io/apiserver/pkg/authentication/token/cache"
	tokenunion "k8s.io/apiserver/pkg/authentication/token/union"
	webhookutil "k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/apiserver/plugin/pkg/authenticator/token/webhook"
	"k8s.io/client-go/util/cert"

	"github.com/pinnace-k8s/pinnace/internal/auth/bootstraptoken"
	"github.com/pinnace-k8s/pinnace/internal/auth/serviceaccount"
	"github.com/pinnace-k8s/pinnace/internal/manifest"
)

var errInvalidToken = errors.New("invalid bearer token")

// Authenticator tries a front proxy's headers, a client certificate and a bearer token, in that order. A request
// with none of them may be anonymous, but never one with a wrong one.
type Authenticator struct {
	// Tokens checks every kind of bearer token.
	Tokens authenticator.Token
	// ClientCAs are the authorities of client certificates, in PEM.
	ClientCAs []byte

	credentials, anonymous authenticator.Request
	audiences              []string
	proxy                  FrontProxy
	chain                  *Chain
}

// NewAuthenticator trusts the cluster's own authority and service accounts, and what the options add. It follows a
// configuration file until ctx ends.
func NewAuthenticator(ctx context.Context, env Env, o AuthenticationOptions, ownCA []byte, accounts *serviceaccount.Tokens, chain *Chain) (*Authenticator, error) {
	a := &Authenticator{ClientCAs: ownCA, audiences: accounts.Audiences, proxy: o.Proxy, chain: chain}
	if o.Anonymous == nil || *o.Anonymous {
		a.anonymous = anonymous.NewAuthenticator(nil)
	}
	if err := a.setUpTokens(ctx, env, o, accounts); err != nil {
		return nil, err
	}
	if o.ClientCAFile != "" {
		more, err := readAuthorities("--client-ca-file", o.ClientCAFile)
		if err != nil {
			return nil, err
		}
		a.ClientCAs = slices.Concat(ownCA, more)
	}
	ways, err := o.Proxy.authenticators()
	if err != nil {
		return nil, err
	}
	ways = append(ways, newCertificates(a.ClientCAs, unlessRemoved(ctx, env.Client)), bearertoken.New(a.Tokens), websocket.NewProtocolAuthenticator(a.Tokens))
	a.credentials = group.NewAuthenticatedGroupAdder(union.New(ways...))
	return a, nil
}

func (a *Authenticator) setUpTokens(ctx context.Context, env Env, o AuthenticationOptions, accounts *serviceaccount.Tokens) error {
	var ways []authenticator.Token
	if o.TokenFile != "" {
		listed, err := readTokenFile(o.TokenFile)
		if err != nil {
			return fmt.Errorf("--token-auth-file %s: %w", o.TokenFile, err)
		}
		ways = append(ways, authenticator.WrapAudienceAgnosticToken(a.audiences, listed))
	}
	ways = append(ways, accounts, authenticator.WrapAudienceAgnosticToken(a.audiences, authenticator.TokenFunc(accounts.AuthenticateLegacy)))
	ways = append(ways, authenticator.WrapAudienceAgnosticToken(a.audiences, bootstraptoken.Authenticator(env.Client)))
	if o.ConfigFile != "" {
		config := &configured{env: env, reserved: append([]string{serviceaccount.LegacyIssuer}, accounts.Issuers...), anonymousFlag: o.Anonymous != nil}
		if err := follow(ctx, env.Log, "--authentication-config", o.ConfigFile, func(text []byte) error { return config.apply(ctx, text) }); err != nil {
			return err
		}
		if policy := config.current.Load().anonymous; policy != nil && policy.Enabled {
			a.anonymous = anonymous.NewAuthenticator(policy.Conditions)
		} else if policy != nil {
			a.anonymous = nil
		}
		ways = append(ways, authenticator.WrapAudienceAgnosticToken(a.audiences, config))
	}
	if o.WebhookConfigFile != "" {
		remote, err := tokenWebhook(o, a.audiences)
		if err != nil {
			return fmt.Errorf("--authentication-token-webhook-config-file %s: %w", o.WebhookConfigFile, err)
		}
		ways = append(ways, cache.New(remote, false, o.WebhookTTL, o.WebhookTTL))
	}
	a.Tokens = tokenunion.New(ways...)
	return nil
}

func tokenWebhook(o AuthenticationOptions, audiences []string) (authenticator.Token, error) {
	connection, err := webhookutil.LoadKubeconfig(o.WebhookConfigFile, nil)
	if err != nil {
		return nil, err
	}
	return webhook.New(connection, cmp.Or(o.WebhookVersion, "v1beta1"), audiences, *webhook.DefaultRetryBackoff())
}

// AuthenticateRequest removes a front proxy's headers, so that no server behind this one believes a forged one.
func (a *Authenticator) AuthenticateRequest(r *http.Request) (*authenticator.Response, bool, error) {
	response, ok, err := a.credentials.AuthenticateRequest(r.WithContext(authenticator.WithAudiences(r.Context(), a.audiences)))
	p := a.proxy
	headerrequest.ClearAuthenticationHeaders(r.Header, names(p.UserHeaders), names(p.UIDHeaders), names(p.GroupHeaders), names(p.ExtraPrefixes))
	if ok || err != nil || a.anonymous == nil || a.chain.AllowsAnyone() {
		return response, ok, err
	}
	return a.anonymous.AuthenticateRequest(r)
}

type names = headerrequest.StaticStringSlice

func (p FrontProxy) authenticators() ([]authenticator.Request, error) {
	if p.ClientCAFile == "" && len(slices.Concat(p.AllowedNames, p.UserHeaders, p.UIDHeaders, p.GroupHeaders, p.ExtraPrefixes)) == 0 {
		return nil, nil
	}
	if p.ClientCAFile == "" || len(p.UserHeaders) == 0 {
		return nil, errors.New("a front proxy needs both --requestheader-client-ca-file and --requestheader-username-headers")
	}
	authorities, err := readAuthorities("--requestheader-client-ca-file", p.ClientCAFile)
	if err != nil {
		return nil, err
	}
	return []authenticator.Request{headerrequest.NewDynamicVerifyOptionsSecure(trusting(authorities),
		names(p.AllowedNames), names(p.UserHeaders), names(p.UIDHeaders), names(p.GroupHeaders), names(p.ExtraPrefixes))}, nil
}

// readAuthorities returns only the certificates of a file, which may also hold a key, since they get published.
func readAuthorities(flag, path string) ([]byte, error) {
	text, err := manifest.ReadText(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	certificates, err := cert.ParseCertsPEM(text)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w: give certificates in PEM", flag, path, err)
	}
	return cert.EncodeCertificates(certificates...)
}

func trusting(authorities []byte) x509request.VerifyOptionFunc {
	options := x509request.DefaultVerifyOptions()
	options.Roots = x509.NewCertPool()
	options.Roots.AppendCertsFromPEM(authorities)
	return x509request.StaticVerifierFn(options)
}
