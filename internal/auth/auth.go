// Package auth decides who is calling and what they may do.
package auth

import (
	"log/slog"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// Env is what authenticators and authorizers know of their cluster.
type Env struct {
	Client  client.Interface
	Release *release.Release
	Log     *slog.Logger
}

// AuthorizationOptions are kube-apiserver's --authorization flags. The zero value means Node and RBAC.
type AuthorizationOptions struct {
	Modes      []string
	ConfigFile string // an AuthorizationConfiguration, in place of all the others
	PolicyFile string // for ABAC

	WebhookConfigFile string
	WebhookVersion    string // empty means v1beta1
	// Zero means that such answers are not cached.
	WebhookAuthorizedTTL, WebhookUnauthorizedTTL time.Duration
}

// AuthenticationOptions are kube-apiserver's flags for who is let in. With the zero value, that is holders of the
// cluster's own certificates and service account tokens, and anonymous callers.
type AuthenticationOptions struct {
	ClientCAFile string // trusted beside the cluster's own authority
	TokenFile    string
	Anonymous    *bool
	ConfigFile   string // an AuthenticationConfiguration

	Issuers   []string // of service account tokens; the first is in new ones
	Audiences []string // empty means the issuers

	WebhookConfigFile string
	WebhookVersion    string        // empty means v1beta1
	WebhookTTL        time.Duration // zero means that answers are not cached

	Proxy FrontProxy
}

// FrontProxy describes a proxy that authenticates callers itself, and names them in headers.
type FrontProxy struct {
	ClientCAFile                                                       string
	AllowedNames, UserHeaders, UIDHeaders, GroupHeaders, ExtraPrefixes []string
}
