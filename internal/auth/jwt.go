package auth

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/apis/apiserver/install"
	"k8s.io/apiserver/pkg/apis/apiserver/validation"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	authenticationcel "k8s.io/apiserver/pkg/authentication/cel"
	"k8s.io/apiserver/plugin/pkg/authenticator/token/oidc"

	"github.com/pinnace-k8s/pinnace/internal/kinds/expression"
)

var authenticationCompiler = expression.PerVersion(authenticationcel.NewCompiler)

// configured checks tokens as the last good AuthenticationConfiguration says.
type configured struct {
	env           Env
	reserved      []string // the issuers of service account tokens
	anonymousFlag bool     // --anonymous-auth was given
	current       atomic.Pointer[configuration]
}

type configuration struct {
	anonymous *apiserver.AnonymousAuthConfig
	issuers   []*issuer
}

type issuer struct {
	authenticator.Token
	config apiserver.JWTAuthenticator
	stop   context.CancelFunc
}

func (c *configured) AuthenticateToken(ctx context.Context, token string) (*authenticator.Response, bool, error) {
	for _, one := range c.current.Load().issuers {
		if response, ok, err := one.AuthenticateToken(ctx, token); ok || err != nil {
			return response, ok, err
		}
	}
	return nil, false, nil
}

// apply keeps the issuers that have not changed, and with them the keys that they have fetched.
func (c *configured) apply(ctx context.Context, text []byte) (err error) {
	config, err := c.parse(text)
	if err != nil {
		return err
	}
	old := c.current.Load()
	if old == nil {
		old = &configuration{anonymous: config.Anonymous}
	}
	if !reflect.DeepEqual(old.anonymous, config.Anonymous) {
		return errors.New("anonymous: it cannot change while the server runs: restart it")
	}
	next := &configuration{anonymous: config.Anonymous}
	for n, wanted := range config.JWT {
		if i := slices.IndexFunc(old.issuers, func(one *issuer) bool { return reflect.DeepEqual(one.config, wanted) }); i >= 0 {
			next.issuers = append(next.issuers, old.issuers[i])
			continue
		}
		started, err := c.start(ctx, wanted)
		if err != nil {
			next.stopAllBut(old)
			return fmt.Errorf("jwt[%d]: %w", n, err)
		}
		next.issuers = append(next.issuers, started)
	}
	c.current.Store(next)
	old.stopAllBut(next)
	return nil
}

func (c *configuration) stopAllBut(kept *configuration) {
	for _, one := range c.issuers {
		if !slices.Contains(kept.issuers, one) {
			one.stop()
		}
	}
}

func (c *configured) parse(text []byte) (*apiserver.AuthenticationConfiguration, error) {
	scheme := runtime.NewScheme()
	install.Install(scheme)
	decoded, err := runtime.Decode(serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDecoder(), text)
	if err != nil {
		return nil, err
	}
	config, ok := decoded.(*apiserver.AuthenticationConfiguration)
	switch {
	case !ok:
		return nil, errors.New("kind: it must be AuthenticationConfiguration")
	case !c.env.Release.Enabled("StructuredAuthenticationConfiguration"):
		return nil, errors.New("it needs --feature-gates StructuredAuthenticationConfiguration=true")
	case config.Anonymous != nil && !c.env.Release.Enabled("AnonymousAuthConfigurableEndpoints"):
		return nil, errors.New("anonymous: it needs --feature-gates AnonymousAuthConfigurableEndpoints=true")
	case config.Anonymous != nil && c.anonymousFlag:
		return nil, errors.New("anonymous: --anonymous-auth cannot be given as well: drop the flag")
	}
	if errs := validation.ValidateAuthenticationConfiguration(authenticationCompiler(c.env.Release), config, c.reserved); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	return config, nil
}

type authorities []byte

func (a authorities) CurrentCABundleContent() []byte { return a }

// start does not wait for the issuer, which may itself run in this cluster.
func (c *configured) start(ctx context.Context, config apiserver.JWTAuthenticator) (*issuer, error) {
	options := oidc.Options{
		JWTAuthenticator: config, Compiler: authenticationCompiler(c.env.Release),
		SupportedSigningAlgs: oidc.AllValidSigningAlgorithms(), DisallowedIssuers: c.reserved,
	}
	if bundle := config.Issuer.CertificateAuthority; bundle != "" {
		options.CAContentProvider = authorities(bundle)
	}
	ctx, stop := context.WithCancel(ctx)
	tokens, err := oidc.New(ctx, options)
	if err != nil {
		stop()
		return nil, err
	}
	return &issuer{tokens, config, stop}, nil
}
