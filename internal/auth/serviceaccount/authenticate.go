package serviceaccount

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gopkg.in/go-jose/go-jose.v2/jwt"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// AuthenticateToken implements authenticator.Token. A token is good while it and the objects that it is bound to last.
func (t *Tokens) AuthenticateToken(ctx context.Context, token string) (*authenticator.Response, bool, error) {
	var c claims
	parsed, err := jwt.ParseSigned(token)
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&c) != nil || !slices.Contains(t.Issuers, c.Issuer) {
		return nil, false, nil // some other authenticator's
	}
	if err := parsed.Claims(t.key.Public(), &c); err != nil {
		return nil, false, err
	}
	if err := c.Validate(jwt.Expected{Time: time.Now()}); err != nil {
		return nil, false, errors.New("service account token has expired or is not valid yet")
	}
	wanted, ok := authenticator.AudiencesFrom(ctx)
	if !ok {
		wanted = t.Audiences
	}
	audiences := authenticator.Audiences(c.Audience).Intersect(wanted)
	if len(audiences) == 0 {
		return nil, false, fmt.Errorf("token audiences %q is invalid for the target audiences %q", []string(c.Audience), []string(wanted))
	}
	bound := c.Kubernetes
	if err := t.checkBindings(ctx, bound); err != nil {
		return nil, false, err
	}
	info := serviceaccount.ServiceAccountInfo{
		Namespace: bound.Namespace, Name: bound.ServiceAccount.Name, UID: string(bound.ServiceAccount.UID), CredentialID: "JTI=" + c.ID,
	}
	if bound.Pod != nil {
		info.PodName, info.PodUID = bound.Pod.Name, string(bound.Pod.UID)
	}
	if bound.Node != nil {
		info.NodeName, info.NodeUID = bound.Node.Name, string(bound.Node.UID)
	}
	return &authenticator.Response{User: info.UserInfo(), Audiences: audiences}, true, nil
}

func (t *Tokens) checkBindings(ctx context.Context, bound bindings) error {
	required := map[client.Resource]*reference{
		client.ServiceAccounts.Resource: &bound.ServiceAccount, client.Pods.Resource: bound.Pod, client.Secrets.Resource: bound.Secret,
	}
	if bound.Pod == nil { // a pod's token names its node only for information
		required[client.Nodes.Resource] = bound.Node
	}
	for resource, ref := range required {
		if ref == nil {
			continue
		}
		obj, err := t.client.Get(ctx, resource, bound.Namespace, ref.Name)
		if err != nil || obj.GetUID() != ref.UID || obj.GetDeletionTimestamp() != nil && time.Since(obj.GetDeletionTimestamp().Time) > jwt.DefaultLeeway {
			return errors.New("service account token has been invalidated")
		}
	}
	return nil
}
