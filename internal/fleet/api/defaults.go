package api

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// setDefaults fills in a v1beta2 object. One in v1beta1 gets its defaults as it is converted.
func setDefaults(obj object) {
	if obj.GroupVersionKind().Version != storedVersion {
		return
	}
	fallBack := func(path string, value any) {
		if Field(obj, path) == nil {
			setField(obj, path, value)
		}
	}
	label := func(key, value string, paths ...string) {
		for _, path := range paths {
			_ = unstructured.SetNestedField(obj.Object, value, append(strings.Split(path, "."), key)...) // validation reports labels that are no object
		}
	}
	const selector, templateLabels = "spec.selector.matchLabels", "spec.template.metadata.labels"
	kind, cluster := obj.GetKind(), Text(obj, "spec.clusterName")
	if cluster != "" {
		label(clusterv1.ClusterNameLabel, cluster, "metadata.labels")
	}
	for _, path := range []string{"spec.version", "spec.template.spec.version"} {
		if version := Text(obj, path); version != "" && version[0] != 'v' {
			setField(obj, path, "v"+version)
		}
	}
	switch kind {
	case Machines.Kind:
		fallBack("spec.deletion.nodeDeletionTimeoutSeconds", int64(10))
	case MachineHealthChecks.Kind:
		fallBack("spec.checks.nodeStartupTimeoutSeconds", int64(600))
	case MachineSets.Kind, MachineDeployments.Kind:
		fallBack("spec.replicas", int64(1))
		own := map[string]string{MachineSets.Kind: clusterv1.MachineSetNameLabel, MachineDeployments.Kind: clusterv1.MachineDeploymentNameLabel}[kind]
		if wanted, _ := Field(obj, selector).(map[string]any); len(wanted) == 0 && Field(obj, "spec.selector.matchExpressions") == nil {
			label(own, LabelValue(obj.GetName()), selector, templateLabels)
		}
		label(clusterv1.ClusterNameLabel, cluster, selector, templateLabels)
	case KubeadmControlPlanes.Kind:
		fallBack("spec.replicas", int64(1))
	}
	if kind == MachineDeployments.Kind || kind == KubeadmControlPlanes.Kind {
		if fallBack("spec.rollout.strategy.type", "RollingUpdate"); Text(obj, "spec.rollout.strategy.type") != "RollingUpdate" {
			return
		}
		if fallBack("spec.rollout.strategy.rollingUpdate.maxSurge", int64(1)); kind == MachineDeployments.Kind {
			fallBack("spec.rollout.strategy.rollingUpdate.maxUnavailable", int64(0))
		}
	}
}

// LabelValue cuts an object's name down to what a label can hold.
func LabelValue(name string) string { return strings.TrimRight(name[:min(len(name), 63)], "-.") }
