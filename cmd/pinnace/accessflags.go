package main

import (
	"strconv"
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

func registerAuthenticationFlags(flags *pflag.FlagSet, o *auth.AuthenticationOptions) {
	flags.StringVar(&o.ClientCAFile, "client-ca-file", "", "a `file` of authorities whose client certificates are accepted, beside the cluster's own")
	flags.StringVar(&o.TokenFile, "token-auth-file", "", "a `file` with lines of token,user,uid,\"groups\"")
	flags.VarPF(optionalBool{&o.Anonymous}, "anonymous-auth", "", "let in callers with no credentials, as system:anonymous").NoOptDefVal = "true"
	flags.StringVar(&o.ConfigFile, "authentication-config", "", "an AuthenticationConfiguration `file`, for JWT issuers and anonymous paths; reloaded when it changes")
	flags.StringArrayVar(&o.Issuers, "service-account-issuer", nil, "the issuer in service account tokens; repeat it to accept older ones (default https://kubernetes.default.svc)")
	flags.StringSliceVar(&o.Audiences, "api-audiences", nil, "the audiences for which the API accepts tokens (default the issuers)")
	flags.StringVar(&o.WebhookConfigFile, "authentication-token-webhook-config-file", "", "a kubeconfig `file` for a server that checks tokens")
	flags.StringVar(&o.WebhookVersion, "authentication-token-webhook-version", "v1beta1", "the version of the TokenReviews that it is sent")
	flags.DurationVar(&o.WebhookTTL, "authentication-token-webhook-cache-ttl", 2*time.Minute, "how long its answers are cached")
	flags.StringVar(&o.Proxy.ClientCAFile, "requestheader-client-ca-file", "", "a `file` with the authority of a front proxy's client certificate")
	flags.StringSliceVar(&o.Proxy.AllowedNames, "requestheader-allowed-names", nil, "the common names that it may have (default any)")
	flags.StringSliceVar(&o.Proxy.UserHeaders, "requestheader-username-headers", nil, "headers in which the proxy names the user")
	flags.StringSliceVar(&o.Proxy.UIDHeaders, "requestheader-uid-headers", nil, "headers for the user's UID")
	flags.StringSliceVar(&o.Proxy.GroupHeaders, "requestheader-group-headers", nil, "headers for the user's groups")
	flags.StringSliceVar(&o.Proxy.ExtraPrefixes, "requestheader-extra-headers-prefix", nil, "prefixes of headers for the user's extras")
}

// optionalBool is a flag that is true by default, and nil until it is given.
type optionalBool struct{ value **bool }

func (optionalBool) Type() string { return "bool" }

func (b optionalBool) String() string { return strconv.FormatBool(*b.value == nil || **b.value) }

func (b optionalBool) Set(text string) error {
	value, err := strconv.ParseBool(text)
	*b.value = &value
	return err
}
