package controllers

import (
	"cmp"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
)

// blueprint is how an owner makes machines. The Machine comes first and its parts after it, so that a pass that is
// cut off leaves nothing that the next one cannot find.
type blueprint struct {
	owner    metav1.OwnerReference
	naming   string
	template clusterv1.MachineTemplateSpec

	infrastructure, bootstrap external
	// configure, if set, makes the bootstrap object in place of a template.
	configure func(*clusterv1.Machine) error
}

// readTemplates reports one that is missing.
func (p *pass) readTemplates(b *blueprint) (missing obstacle, err error) {
	if b.infrastructure, err = p.template(b.template.Spec.InfrastructureRef); err != nil {
		return missing, err
	}
	if ref := b.template.Spec.Bootstrap.ConfigRef; ref.IsDefined() && b.configure == nil {
		b.bootstrap, err = p.template(ref)
		missing = b.bootstrap.absence()
	}
	return cmp.Or(b.infrastructure.absence(), missing), err
}

func (p *pass) addMachine(b *blueprint, failureDomain string) error {
	name := api.MachineName(b.naming, p.key.Name, b.owner.Name, rand.String(5))
	wanted := &clusterv1.Machine{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: p.key.Namespace, Name: name, OwnerReferences: []metav1.OwnerReference{b.owner}, Finalizers: []string{clusterv1.MachineFinalizer},
		},
		Spec: *b.template.Spec.DeepCopy(),
	}
	b.refresh(wanted)
	wanted.Spec.ClusterName, wanted.Spec.FailureDomain = p.key.Name, failureDomain
	wanted.Spec.InfrastructureRef = madeFrom(wanted.Spec.InfrastructureRef, name)
	if ref := &wanted.Spec.Bootstrap.ConfigRef; ref.IsDefined() {
		*ref = madeFrom(*ref, name)
	}
	m, err := create[clusterv1.Machine](p, api.Machines, wanted)
	if err != nil {
		return fmt.Errorf("cannot create a Machine: %w", err)
	}
	p.machines = append(p.machines, m)
	return p.complete(b, m)
}

// complete makes the parts that a new machine lacks.
func (p *pass) complete(b *blueprint, m *clusterv1.Machine) error {
	if provisioned(m) {
		return nil
	}
	configure := b.configure
	if configure == nil {
		configure = func(m *clusterv1.Machine) error { return p.clone(b.bootstrap, m) }
	}
	if err := p.makeIfMissing(m, b.template.Spec.Bootstrap.ConfigRef, m.Spec.Bootstrap.ConfigRef, configure); err != nil {
		return err
	}
	return p.makeIfMissing(m, b.template.Spec.InfrastructureRef, m.Spec.InfrastructureRef, func(m *clusterv1.Machine) error { return p.clone(b.infrastructure, m) })
}

func (p *pass) makeIfMissing(m *clusterv1.Machine, template, part reference, makePart func(*clusterv1.Machine) error) error {
	if !part.IsDefined() || part != madeFrom(template, m.Name) {
		return nil
	}
	if e, err := p.peek(part); err != nil || e.obj != nil {
		return err
	}
	if err := makePart(m); err != nil {
		return fmt.Errorf("cannot create a %s: %w", part.Kind, err)
	}
	return nil
}

// refresh gives a machine what can change without replacing it.
func (b *blueprint) refresh(m *clusterv1.Machine) {
	m.Labels = labels.Merge(m.Labels, b.template.Labels)
	if len(b.template.Annotations) > 0 {
		m.Annotations = labels.Merge(b.template.Annotations, m.Annotations)
	}
	spec := b.template.Spec.DeepCopy()
	spec.Deletion.NodeDeletionTimeoutSeconds = cmp.Or(spec.Deletion.NodeDeletionTimeoutSeconds, m.Spec.Deletion.NodeDeletionTimeoutSeconds)
	m.Spec.MinReadySeconds, m.Spec.ReadinessGates, m.Spec.Deletion = spec.MinReadySeconds, spec.ReadinessGates, spec.Deletion
}

// orFailure turns a refused write into something that the user sees.
func orFailure(o obstacle, err error) obstacle {
	if o == (obstacle{}) && err != nil && !apierrors.IsConflict(err) {
		return obstacle{clusterv1.InternalErrorReason, err.Error()}
	}
	return o
}
