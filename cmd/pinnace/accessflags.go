package main

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/pinnace-k8s/pinnace/internal/auth"
)

func registerAuthorizationFlags(flags *pflag.FlagSet, o *auth.AuthorizationOptions) {
	flags.StringSliceVar(&o.Modes, "authorization-mode", nil, "authorizers, in order: Node, RBAC, Webhook, ABAC, AlwaysAllow, AlwaysDeny (default Node,RBAC)")
	flags.StringVar(&o.ConfigFile, "authorization-config", "", "an AuthorizationConfiguration `file`, in place of --authorization-mode; reloaded when it changes")
	flags.StringVar(&o.PolicyFile, "authorization-policy-file", "", "the `file` of policies for ABAC")
	flags.StringVar(&o.WebhookConfigFile, "authorization-webhook-config-file", "", "a kubeconfig `file` for the Webhook mode")
	flags.StringVar(&o.WebhookVersion, "authorization-webhook-version", "v1beta1", "the version of the SubjectAccessReviews that it is sent")
	flags.DurationVar(&o.WebhookAuthorizedTTL, "authorization-webhook-cache-authorized-ttl", 5*time.Minute, "how long its permissions are cached")
	flags.DurationVar(&o.WebhookUnauthorizedTTL, "authorization-webhook-cache-unauthorized-ttl", 30*time.Second, "how long its refusals are cached")
}
