package controllers

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
)

type reference = clusterv1.ContractVersionedObjectReference

// external is a provider's object, which is read by both versions of the contract.
type external struct {
	ref      reference
	resource client.Resource            // zero if the provider is not installed
	obj      *unstructured.Unstructured // nil if there is none; shared
}

// obstacle is why something cannot go on. The zero value is none.
type obstacle struct{ reason, message string }

// read also asks for a pass when the object changes, comes or goes.
func (p *pass) read(ref reference) (e external, err error) {
	p.interests.note(p.key, ref.GroupKind(), ref.Name)
	if r, served := p.Served.Resource(ref.GroupKind()); served {
		if err := p.interests.follow(r); err != nil {
			return e, err
		}
	}
	return p.peek(ref)
}

func (p *pass) peek(ref reference) (external, error) {
	e := external{ref: ref}
	r, served := p.Served.Resource(ref.GroupKind())
	if !served || !r.Namespaced {
		return e, nil
	}
	obj, err := p.Client.Get(p.ctx, r, p.key.Namespace, ref.Name)
	e.resource = r
	if err == nil {
		e.obj, _ = obj.(*unstructured.Unstructured)
	}
	return e, controller.IgnoreNotFound(err)
}

// secret returns nil if there is none.
func (p *pass) secret(name string) (*corev1.Secret, error) {
	p.interests.note(p.key, client.Secrets.GroupVersionKind().GroupKind(), name)
	if err := p.interests.follow(client.Secrets.Resource); err != nil {
		return nil, err
	}
	secret, err := client.Secrets.On(p.Client).Get(p.ctx, p.key.Namespace, name)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return secret, err
}

// claim reads an object, and gives it the owner and the label that tell its provider to begin.
func (p *pass) claim(ref reference, owner metav1.OwnerReference) (external, error) {
	e, err := p.read(ref)
	if err != nil || e.obj == nil {
		return e, err
	}
	return e, p.mark(e, owner, map[string]string{clusterv1.ClusterNameLabel: p.key.Name})
}

func (p *pass) mark(e external, owner metav1.OwnerReference, wanted labels.Set) error {
	if deleting(e.obj) || hasOwner(e.obj, owner) && labels.SelectorFromValidatedSet(wanted).Matches(labels.Set(e.obj.GetLabels())) {
		return nil
	}
	if other := metav1.GetControllerOf(e.obj); other != nil && other.UID != owner.UID && owner.Controller != nil {
		return takenError{fmt.Errorf("%s %s belongs to %s %s: make one for each", e.ref.Kind, e.ref.Name, other.Kind, other.Name)}
	}
	changed := &metav1.ObjectMeta{ResourceVersion: e.obj.GetResourceVersion(), Labels: wanted, OwnerReferences: e.obj.GetOwnerReferences()}
	addOwner(changed, owner)
	patch, err := json.Marshal(map[string]any{"metadata": changed})
	if err == nil {
		_, err = p.Client.Patch(p.ctx, e.resource, "", p.key.Namespace, e.ref.Name, types.MergePatchType, patch)
	}
	return err
}

// takenError says that an object has another controller.
type takenError struct{ error }

// reportTaken shows such an error in a condition, and passes every error on.
func (p *pass) reportTaken(obj api.Conditioned, condition string, err error) error {
	if _, taken := errors.AsType[takenError](err); taken {
		p.set(obj, condition, false, "AlreadyOwned", err.Error())
	}
	return err
}

// discard deletes an owner's object, and reports whether it has gone.
func (p *pass) discard(ref reference, owner metav1.Object) (gone bool, err error) {
	if !ref.IsDefined() {
		return true, nil
	}
	e, err := p.read(ref)
	if err != nil || e.obj == nil {
		return err == nil, err
	}
	if other := metav1.GetControllerOf(e.obj); other != nil && other.UID != owner.GetUID() {
		return true, nil
	}
	if !deleting(e.obj) {
		err = controller.Delete(p.ctx, p.Client, e.resource, e.obj)
	}
	return false, err
}

// template reads a template, which then goes with the last Cluster that uses it. Many may, so only its absence is followed.
func (p *pass) template(ref reference) (external, error) {
	e, err := p.peek(ref)
	if err == nil && e.obj == nil {
		e, err = p.read(ref)
	}
	if err != nil || e.obj == nil {
		return e, err
	}
	return e, p.mark(e, p.inCluster(), nil)
}

// madeFrom refers to the object that a template gives a machine.
func madeFrom(template reference, name string) reference {
	return reference{APIGroup: template.APIGroup, Kind: strings.TrimSuffix(template.Kind, "Template"), Name: name}
}

func (p *pass) clone(template external, machine *clusterv1.Machine) error {
	kind := new(madeFrom(template.ref, machine.Name)).GroupKind()
	r, served := p.Served.Resource(kind)
	if !served {
		return fmt.Errorf("%s is not served, although its template is", kind)
	}
	r.Version = template.obj.GroupVersionKind().Version // the template's fields are those of its own version
	obj := &unstructured.Unstructured{Object: map[string]any{}}
	if content, isObject := api.Field(template.obj, "spec.template").(map[string]any); isObject {
		obj.Object = runtime.DeepCopyJSON(content)
	}
	obj.SetGroupVersionKind(r.GroupVersionKind())
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{
		clusterv1.TemplateClonedFromNameAnnotation: template.ref.Name, clusterv1.TemplateClonedFromGroupKindAnnotation: template.ref.GroupKind().String(),
	}))
	return p.createPart(r, obj, machine)
}

// createPart creates a machine's infrastructure or bootstrap object.
func (p *pass) createPart(r client.Resource, obj *unstructured.Unstructured, machine *clusterv1.Machine) error {
	obj.SetNamespace(machine.Namespace)
	obj.SetName(machine.Name)
	obj.SetLabels(labels.Merge(obj.GetLabels(), machine.Labels))
	obj.SetOwnerReferences([]metav1.OwnerReference{controlledBy(api.Machines, machine)})
	_, err := p.Client.Create(p.ctx, r, obj)
	return err
}

func (e external) absence() obstacle {
	switch {
	case e.obj != nil:
		return obstacle{}
	case e.resource.Kind == "":
		return obstacle{"ProviderNotInstalled", fmt.Sprintf("Waiting for a provider that serves %s: install it, or use a built-in one", e.ref.GroupKind())}
	}
	return obstacle{clusterv1.ObjectDoesNotExistReason, fmt.Sprintf("%s %s does not exist", e.ref.Kind, e.ref.Name)}
}

// done reads a field of status.initialization, or what stood for it in the older contract.
func (e external) done(step string) bool {
	return api.Field(e.obj, "status.initialization."+step) == true || api.Field(e.obj, "status.ready") == true ||
		step == "controlPlaneInitialized" && api.Field(e.obj, "status.initialized") == true
}

// into decodes a field, and leaves target alone if it is not there.
func (e external) into(path string, target any) {
	if value := api.Field(e.obj, path); value != nil {
		text, _ := json.Marshal(value)   // it came from JSON
		_ = json.Unmarshal(text, target) // a field of another shape is not the contract's
	}
}

// readiness prefers the object's own condition to whether it has been initialized.
func (e external) readiness(condition, step string) obstacle {
	if e.obj == nil {
		return e.absence()
	}
	if failure := api.Text(e.obj, "status.failureMessage"); failure != "" {
		return obstacle{clusterv1.NotReadyReason, failure}
	}
	waiting := fmt.Sprintf("Waiting for %s %s", e.ref.Kind, e.ref.Name)
	var conditions []metav1.Condition
	e.into("status.conditions", &conditions)
	for _, c := range conditions {
		if c.Type == condition && c.Status != metav1.ConditionTrue {
			return obstacle{clusterv1.NotReadyReason, cmp.Or(c.Message, waiting)}
		}
	}
	if !e.done(step) {
		return obstacle{clusterv1.NotReadyReason, waiting}
	}
	return obstacle{}
}
