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
