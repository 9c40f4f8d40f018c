package serviceaccount

import (
	"context"
	"fmt"
	"slices"
	"time"

	"gopkg.in/go-jose/go-jose.v2/jwt"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// A pod's default token asks for exactly this lifetime, and is given a year, for programs that never reload it.
const (
	projectedLifetime = 3607 * time.Second
	extendedLifetime  = 365 * 24 * time.Hour
)

// Issue fills in a valid request for a token of the named account.
func (t *Tokens) Issue(ctx context.Context, namespace, name string, request *authenticationv1.TokenRequest) error {
	account, err := client.ServiceAccounts.On(t.client).Get(ctx, namespace, name)
	if err != nil {
		return err
	}
	spec := &request.Spec
	if len(spec.Audiences) == 0 {
		spec.Audiences = slices.Clone(t.Audiences)
	}
	bound := bindings{Namespace: namespace, ServiceAccount: *referTo(account)}
	if spec.BoundObjectRef != nil {
		if err := t.bind(ctx, &bound, spec.BoundObjectRef); err != nil {
			return err
		}
	}
	now := time.Now()
	lifetime := time.Duration(ptr.Deref(spec.ExpirationSeconds, 3600)) * time.Second
	request.Name, request.CreationTimestamp = name, metav1.NewTime(now)
	request.Status.ExpirationTimestamp = metav1.NewTime(now.Add(lifetime))
	if bound.Pod != nil && lifetime == projectedLifetime && slices.Equal(spec.Audiences, t.Audiences) {
		bound.WarnAfter, lifetime = jwt.NewNumericDate(now.Add(lifetime)), extendedLifetime
	}
	request.Status.Token, err = jwt.Signed(t.signer).Claims(claims{Kubernetes: bound, Claims: jwt.Claims{
		Issuer: t.Issuers[0], Subject: serviceaccount.MakeUsername(namespace, name), Audience: spec.Audiences, ID: string(uuid.NewUUID()),
		IssuedAt: jwt.NewNumericDate(now), NotBefore: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(now.Add(lifetime)),
	}}).CompactSerialize()
	return err
}

func (t *Tokens) bind(ctx context.Context, bound *bindings, ref *authenticationv1.BoundObjectReference) error {
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	resource, known := map[string]client.Resource{"Pod": client.Pods.Resource, "Node": client.Nodes.Resource, "Secret": client.Secrets.Resource}[kind.Kind]
	if !known || kind.Group != "" {
		return apierrors.NewBadRequest(fmt.Sprintf("cannot bind token to object of type %s", kind))
	}
	obj, err := t.client.Get(ctx, resource, bound.Namespace, ref.Name)
	if err != nil {
		return err
	}
	if ref.UID != "" && ref.UID != obj.GetUID() {
		return apierrors.NewConflict(schema.GroupResource{Resource: kind.Kind}, ref.Name,
			fmt.Errorf("the UID in the bound object reference (%s) does not match the UID in record. The object might have been deleted and then recreated", ref.UID))
	}
	switch obj := obj.(type) {
	case *corev1.Secret:
		bound.Secret = referTo(obj)
	case *corev1.Node:
		bound.Node = referTo(obj)
	case *corev1.Pod:
		if obj.Spec.ServiceAccountName != bound.ServiceAccount.Name {
			return apierrors.NewBadRequest(fmt.Sprintf("cannot bind token for serviceaccount %q to pod running with different serviceaccount name.", bound.ServiceAccount.Name))
		}
		bound.Pod = referTo(obj)
		if obj.Spec.NodeName != "" {
			bound.Node = &reference{Name: obj.Spec.NodeName}
			if node, err := client.Nodes.On(t.client).Get(ctx, "", obj.Spec.NodeName); err == nil {
				bound.Node = referTo(node)
			}
		}
	}
	return nil
}
