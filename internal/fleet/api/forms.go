package api

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"
	oldbootstrap "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta1"
	oldcontrolplane "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta1"
	oldcore "sigs.k8s.io/cluster-api/api/core/v1beta1"
)

// forms says how a kind's two versions relate. Cluster API's module converts most fields, and leaves the rest to its
// callers.
type forms struct {
	up, down   func(*unstructured.Unstructured) (map[string]any, error)
	references []move // which have an apiVersion in v1beta1, and an apiGroup in v1beta2
	plain      []move
	durations  []move // which are text in v1beta1, and seconds in v1beta2
}

// move is a field's path in v1beta1 and in v1beta2.
type move struct{ old, stored string }

func inPlace(path string) move { return move{path, path} }

func machineReferences(spec string) []move {
	return []move{inPlace(spec + ".infrastructureRef"), inPlace(spec + ".bootstrap.configRef")}
}

func kubeadmTimeouts(spec string) []move {
	return []move{
		{spec + ".clusterConfiguration.apiServer.timeoutForControlPlane", spec + ".initConfiguration.timeouts.controlPlaneComponentHealthCheckSeconds"},
		{spec + ".joinConfiguration.discovery.timeout", spec + ".joinConfiguration.timeouts.tlsBootstrapSeconds"},
	}
}

func formsOf(kind string) (f forms) {
	infrastructure := move{"status.infrastructureReady", "status.initialization.infrastructureProvisioned"}
	minReady := []move{{"spec.minReadySeconds", "spec.template.spec.minReadySeconds"}}
	switch kind {
	case Clusters.Kind:
		f = typed(oldcore.Convert_v1beta1_Cluster_To_v1beta2_Cluster, oldcore.Convert_v1beta2_Cluster_To_v1beta1_Cluster)
		f.references = []move{inPlace("spec.infrastructureRef"), inPlace("spec.controlPlaneRef")}
		f.plain = []move{inPlace("spec.paused"), infrastructure, {"status.controlPlaneReady", "status.initialization.controlPlaneInitialized"}}
	case Machines.Kind:
		f = typed(oldcore.Convert_v1beta1_Machine_To_v1beta2_Machine, oldcore.Convert_v1beta2_Machine_To_v1beta1_Machine)
		f.references = machineReferences("spec")
		f.plain = []move{infrastructure, {"status.bootstrapReady", "status.initialization.bootstrapDataSecretCreated"}}
	case MachineSets.Kind:
		f = typed(oldcore.Convert_v1beta1_MachineSet_To_v1beta2_MachineSet, oldcore.Convert_v1beta2_MachineSet_To_v1beta1_MachineSet)
		f.references, f.plain = machineReferences("spec.template.spec"), minReady
	case MachineDeployments.Kind:
		f = typed(oldcore.Convert_v1beta1_MachineDeployment_To_v1beta2_MachineDeployment, oldcore.Convert_v1beta2_MachineDeployment_To_v1beta1_MachineDeployment)
		f.references, f.plain = machineReferences("spec.template.spec"), append(minReady, inPlace("spec.paused"))
	case MachineHealthChecks.Kind:
		f = typed(oldcore.Convert_v1beta1_MachineHealthCheck_To_v1beta2_MachineHealthCheck, oldcore.Convert_v1beta2_MachineHealthCheck_To_v1beta1_MachineHealthCheck)
	case KubeadmControlPlanes.Kind:
		f = typed(oldcontrolplane.Convert_v1beta1_KubeadmControlPlane_To_v1beta2_KubeadmControlPlane, oldcontrolplane.Convert_v1beta2_KubeadmControlPlane_To_v1beta1_KubeadmControlPlane)
		f.references = []move{{"spec.machineTemplate.infrastructureRef", "spec.machineTemplate.spec.infrastructureRef"}}
		f.plain, f.durations = []move{{"status.initialized", "status.initialization.controlPlaneInitialized"}}, kubeadmTimeouts("spec.kubeadmConfigSpec")
	case KubeadmConfigs.Kind:
		f = typed(oldbootstrap.Convert_v1beta1_KubeadmConfig_To_v1beta2_KubeadmConfig, oldbootstrap.Convert_v1beta2_KubeadmConfig_To_v1beta1_KubeadmConfig)
		f.plain, f.durations = []move{{"status.ready", "status.initialization.dataSecretCreated"}}, kubeadmTimeouts("spec")
	case KubeadmConfigs.Kind + "Template":
		f = typed(oldbootstrap.Convert_v1beta1_KubeadmConfigTemplate_To_v1beta2_KubeadmConfigTemplate, oldbootstrap.Convert_v1beta2_KubeadmConfigTemplate_To_v1beta1_KubeadmConfigTemplate)
		f.durations = kubeadmTimeouts("spec.template.spec")
	}
	return f
}

func typed[Old, Stored any](up func(*Old, *Stored, conversion.Scope) error, down func(*Stored, *Old, conversion.Scope) error) forms {
	return forms{up: through(up), down: through(down)}
}

func through[From, To any](convert func(*From, *To, conversion.Scope) error) func(*unstructured.Unstructured) (map[string]any, error) {
	return func(obj *unstructured.Unstructured) (map[string]any, error) {
		from, err := Decode[From](obj)
		if err != nil {
			return nil, err
		}
		to := new(To)
		if err := convert(from, to, nil); err != nil {
			return nil, err
		}
		return runtime.DefaultUnstructuredConverter.ToUnstructured(to)
	}
}
