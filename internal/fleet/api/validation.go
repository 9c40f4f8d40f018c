package api

import (
	"fmt"
	"net/netip"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// review checks what a schema cannot, on the stored form of an object.
type review struct {
	obj, old object // old is nil on create
	errs     field.ErrorList
}

func (c converter) validate(obj, old object) field.ErrorList {
	r := &review{obj: obj}
	for _, m := range c.references {
		if namespace := Text(obj, m.old+".namespace"); namespace != "" && namespace != obj.GetNamespace() {
			r.refuse(m.old+".namespace", "must be the object's own namespace")
		}
	}
	var err error
	if r.obj, err = c.convert(obj, storedVersion); err == nil && old != nil {
		r.old, err = c.convert(old, storedVersion)
	}
	if err != nil {
		return field.ErrorList{field.Invalid(field.NewPath("spec"), field.OmitValueType{}, err.Error())}
	}
	r.immutable("spec.clusterName")
	switch obj.GetKind() {
	case Clusters.Kind:
		r.cluster()
	case Machines.Kind:
		r.machine("spec")
	case MachineSets.Kind, MachineDeployments.Kind:
		r.machine("spec.template.spec")
		r.replicas()
	case MachineHealthChecks.Kind:
		r.healthCheck()
	case KubeadmControlPlanes.Kind:
		r.controlPlane()
	}
	return r.errs
}

func (r *review) refuse(path, format string, args ...any) {
	r.errs = append(r.errs, field.Invalid(field.NewPath(path), Field(r.obj, path), fmt.Sprintf(format, args...)))
}

func (r *review) immutable(path string) {
	if before := Field(r.old, path); before != nil && !reflect.DeepEqual(before, Field(r.obj, path)) {
		r.refuse(path, "field is immutable")
	}
}

func (r *review) cluster() {
	if problems := validation.IsValidLabelValue(r.obj.GetName()); len(problems) > 0 {
		r.refuse("metadata.name", "must be a valid label value: %s", problems[0])
	}
	if Field(r.obj, "spec.topology") != nil {
		r.errs = append(r.errs, field.Forbidden(field.NewPath("spec", "topology"), "ClusterClass is not served: set infrastructureRef and controlPlaneRef"))
	} else if Field(r.obj, "spec.infrastructureRef") == nil && Field(r.obj, "spec.controlPlaneRef") == nil {
		r.errs = append(r.errs, field.Required(field.NewPath("spec"), "set infrastructureRef, controlPlaneRef or both"))
	}
	for _, path := range []string{"spec.clusterNetwork.pods.cidrBlocks", "spec.clusterNetwork.services.cidrBlocks"} {
		blocks, _ := Field(r.obj, path).([]any)
		for _, block := range blocks {
			if _, err := netip.ParsePrefix(fmt.Sprint(block)); err != nil {
				r.refuse(path, "%q is no range: give one such as 10.244.0.0/16", block)
			}
		}
	}
	if Field(r.old, "status.initialization.controlPlaneInitialized") == true {
		r.immutable("spec.infrastructureRef")
		r.immutable("spec.controlPlaneRef")
	}
}

func (r *review) version(path string) *version.Version {
	parsed, err := version.ParseSemantic(Text(r.obj, path))
	if err != nil && Text(r.obj, path) != "" {
		r.refuse(path, "must be a semantic version, such as v1.32.3")
	}
	return parsed
}

func (r *review) machine(spec string) {
	r.version(spec + ".version")
	if Field(r.obj, spec+".bootstrap.configRef") == nil && Field(r.obj, spec+".bootstrap.dataSecretName") == nil {
		r.errs = append(r.errs, field.Required(field.NewPath(spec, "bootstrap"), "set configRef or dataSecretName"))
	}
}

// amount checks a number or a percentage, and returns it as a share of 100.
func (r *review) amount(path string) int {
	if Field(r.obj, path) == nil {
		return 0
	}
	amount, err := intstr.GetScaledValueFromIntOrPercent(new(intstr.Parse(fmt.Sprint(Field(r.obj, path)))), 100, true)
	if err != nil || amount < 0 {
		r.refuse(path, "must be a number or a percentage, and not negative")
	}
	return amount
}

func (r *review) replicas() {
	const rolling = "spec.rollout.strategy.rollingUpdate."
	if r.amount(rolling+"maxSurge")+r.amount(rolling+"maxUnavailable") == 0 && Text(r.obj, "spec.rollout.strategy.type") == "RollingUpdate" {
		r.refuse(rolling+"maxUnavailable", "must not be 0 when maxSurge is 0")
	}
	r.amount("spec.remediation.maxInFlight")
	r.naming()
	set, err := Decode[clusterv1.MachineSet](r.obj) // a MachineDeployment has these fields too
	if err != nil {
		r.refuse("spec", "%v", err)
	} else if selector, err := metav1.LabelSelectorAsSelector(&set.Spec.Selector); err != nil {
		r.refuse("spec.selector", "%v", err)
	} else if !selector.Matches(labels.Set(set.Spec.Template.Labels)) {
		r.refuse("spec.template.metadata.labels", "must match spec.selector")
	}
}

func (r *review) naming() {
	const path = "spec.machineNaming.template"
	template := Text(r.obj, path)
	if template == "" {
		return
	}
	name := MachineName(template, "cluster", "owner", "first")
	if name == MachineName(template, "cluster", "owner", "other") || len(validation.IsDNS1123Subdomain(name)) > 0 {
		r.refuse(path, "must give a valid name from {{ .random }} and, if you like, {{ .cluster.name }} and the name of the machineSet or kubeadmControlPlane")
	}
}

func (r *review) healthCheck() {
	r.amount("spec.remediation.triggerIf.unhealthyLessThanOrEqualTo")
	if seconds, _ := Field(r.obj, "spec.checks.nodeStartupTimeoutSeconds").(int64); seconds > 0 && seconds < 30 {
		r.refuse("spec.checks.nodeStartupTimeoutSeconds", "must be at least 30, or 0 to turn the check off")
	}
	check, err := Decode[clusterv1.MachineHealthCheck](r.obj)
	if err == nil {
		_, err = metav1.LabelSelectorAsSelector(&check.Spec.Selector)
	}
	if err != nil {
		r.refuse("spec.selector", "%v", err)
	}
}

func (r *review) controlPlane() {
	r.naming()
	if replicas, _ := Field(r.obj, "spec.replicas").(int64); replicas < 1 {
		r.refuse("spec.replicas", "must be at least 1")
	}
	const surge = "spec.rollout.strategy.rollingUpdate.maxSurge"
	if r.amount(surge) > 1 {
		r.refuse(surge, "must be 0 or 1")
	}
	wanted := r.version("spec.version")
	// What runs counts, so that an edit that was never carried out can be taken back.
	if running, err := version.ParseSemantic(Text(r.old, "status.version")); err == nil && wanted != nil && wanted.Minor() > running.Minor()+1 {
		r.refuse("spec.version", "skips a minor version: go from v%s to v1.%d first", running, running.Minor()+1)
	}
}

// warn names the fields that are accepted, so that Cluster API's manifests apply, and that nothing acts on.
func (c converter) warn(obj object) (warnings []string) {
	stored, err := c.convert(obj, storedVersion)
	if err != nil {
		return nil
	}
	ignored := map[string]string{
		Machines.Kind:             "spec.taints",
		MachineSets.Kind:          "spec.template.spec.taints",
		MachineDeployments.Kind:   "spec.template.spec.taints",
		MachineHealthChecks.Kind:  "spec.remediation.templateRef",
		KubeadmControlPlanes.Kind: "spec.machineTemplate.spec.taints spec.remediation spec.rollout.before",
	}
	for path := range strings.FieldsSeq(ignored[obj.GetKind()]) {
		if Field(stored, path) != nil {
			warnings = append(warnings, path+" has no effect in Pinnace")
		}
	}
	return warnings
}
