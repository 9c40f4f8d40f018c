package custom

import (
	"context"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pinnace-k8s/pinnace/internal/kinds/apiextensions"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

type condition = apiextensionsv1.CustomResourceDefinitionCondition

// sync records a definition's verdict in its status, and empties one that is being deleted.
func (s *server) sync(ctx context.Context, name string) error {
	s.mu.Lock()
	e, exists := s.entries[name]
	var seen entry
	if exists && s.loaded {
		seen = *e
	}
	s.mu.Unlock()
	if seen.definition == nil {
		return nil
	}
	asServer := request.WithUser(ctx, &user.DefaultInfo{Name: user.APIServerUser, Groups: []string{user.SystemPrivilegedGroup, user.AllAuthenticated}})

	d, conditions := seen.definition.DeepCopy(), conditionsOf(seen.definition, seen.verdict)
	d.Status.AcceptedNames = seen.names
	var cleanupErr error
	if d.DeletionTimestamp != nil && slices.Contains(d.Finalizers, apiextensionsv1.CustomResourceCleanupFinalizer) {
		var progress condition
		progress, cleanupErr = s.cleanUp(asServer, e, seen.storage)
		// A message that differed with each try would queue the next try at once, past the back-off.
		if recorded := apihelpers.FindCRDCondition(d, progress.Type); recorded == nil || recorded.Reason != progress.Reason {
			conditions = append(conditions, progress)
		}
		if progress.Status == apiextensionsv1.ConditionFalse {
			apihelpers.CRDRemoveFinalizer(d, apiextensionsv1.CustomResourceCleanupFinalizer)
		}
	}
	for _, c := range conditions {
		c.LastTransitionTime = metav1.NewTime(s.Clock.Now())
		apiextensions.SetCondition(&d.Status, c)
	}
	if !apiequality.Semantic.DeepEqual(d, seen.definition) {
		if err := s.writeStatus(asServer, d); err != nil {
			return err
		}
	}
	return cleanupErr
}

func (s *server) writeStatus(ctx context.Context, stored *apiextensions.Definition) error {
	d, err := s.kind.FromStored(stored)
	if err != nil {
		return err
	}
	target := registry.Target{Kind: s.kind, Name: stored.Name, Subresource: "status"}
	_, err = s.Registry.Update(ctx, registry.Write{Target: target, Manager: "kube-apiserver"}, d)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // the other write has queued it again
	}
	return err
}

func newCondition(conditionType apiextensionsv1.CustomResourceDefinitionConditionType, holds bool, reason, message string) condition {
	c := condition{Type: conditionType, Status: apiextensionsv1.ConditionFalse, Reason: reason, Message: message}
	if holds {
		c.Status = apiextensionsv1.ConditionTrue
	}
	return c
}

func conditionsOf(d *apiextensions.Definition, v verdict) []condition {
	names := newCondition(apiextensionsv1.NamesAccepted, true, "NoConflicts", "no conflicts found")
	if v.conflict != nil {
		names = newCondition(apiextensionsv1.NamesAccepted, false, v.conflict.reason, v.conflict.message)
	}
	established := newCondition(apiextensionsv1.Established, true, "InitialNamesAccepted", "the initial names have been accepted")
	switch {
	case v.established:
	case v.conflict != nil:
		established = newCondition(apiextensionsv1.Established, false, "NotAccepted", "not all names are accepted")
	default:
		established = newCondition(apiextensionsv1.Established, false, "InvalidCABundle", "The conversion webhook CABundle is invalid")
	}
	if !apihelpers.IsProtectedCommunityGroup(d.Spec.Group) {
		return []condition{names, established}
	}
	// Validation has refused a missing or malformed annotation.
	state, message := apihelpers.GetAPIApprovalState(d.Annotations)
	approval := newCondition(apiextensionsv1.KubernetesAPIApprovalPolicyConformant, true, "ApprovedAnnotation", message)
	if state != apihelpers.APIApproved {
		approval = newCondition(apiextensionsv1.KubernetesAPIApprovalPolicyConformant, false, "UnapprovedAnnotation", message)
	}
	return []condition{approval, names, established}
}
