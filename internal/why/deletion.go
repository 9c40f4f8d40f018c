package why

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
)

func (f finding) examineDeletion(obj *object) {
	f.wrong("is being deleted, and is not gone")
	switch obj.GroupVersionKind().GroupKind() {
	case pods:
		examineAs(obj, f.explainStopping)
	case namespaces:
		f.explainContents(obj)
	}
	for _, finalizer := range obj.GetFinalizers() {
		if !f.explainKnownFinalizer(obj, finalizer) {
			f.blameFinalizer(finalizer)
		}
	}
}

func (f finding) blameFinalizer(finalizer string) {
	f.because(Cause{
		Reason: "Finalizer", Message: "The finalizer " + finalizer + " holds it: the controller that set it has not finished its clean-up.",
		Fix: fmt.Sprintf(`Run or repair the controller behind the finalizer %s. If it is gone for good, skip its clean-up: kubectl patch %s --type merge -p '{"metadata":{"finalizers":null}}'`, finalizer, f.target()),
	})
}

// explainKnownFinalizer reports whether it has found what one of Kubernetes' own finalizers waits for.
func (f finding) explainKnownFinalizer(obj *object, finalizer string) bool {
	switch finalizer {
	case metav1.FinalizerDeleteDependents:
		return f.followDeleted(f.owned(f.storedKinds()...))
	case apiextensionsv1.CustomResourceCleanupFinalizer:
		spec := as[apiextensionsv1.CustomResourceDefinition](obj).Spec
		return f.followDeleted(f.list(schema.GroupKind{Group: spec.Group, Kind: spec.Names.Kind}, ""))
	case batchv1.JobTrackingFinalizer:
		return f.explained() // it goes once the pod has stopped
	case "kubernetes.io/pvc-protection":
		return f.blameUsers(finalizer, func(pod *corev1.Pod) bool {
			return pod.Spec.NodeName != "" && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return podstate.ClaimName(pod, &v) == f.Name })
		})
	case resourcev1.Finalizer:
		return f.blameUsers(finalizer, func(pod *corev1.Pod) bool {
			return slices.ContainsFunc(as[deviceClaim](obj).Status.ReservedFor, func(user resourcev1.ResourceClaimConsumerReference) bool { return user.UID == pod.UID })
		})
	case "kubernetes.io/pv-protection", volume.PVDeletionProtectionFinalizer:
		v := as[corev1.PersistentVolume](obj)
		if claim := v.Spec.ClaimRef; claim != nil && v.Status.Phase == corev1.VolumeBound {
			f.because(Cause{
				Reason: "VolumeInUse", Message: fmt.Sprintf("The claim %s/%s is bound to it.", claim.Namespace, claim.Name),
				Fix: fmt.Sprintf("kubectl delete pvc %s -n %s", claim.Name, claim.Namespace),
			})
		}
		return f.explained() || f.blameFailedRemoval()
	}
	return false
}

func (f finding) followDeleted(objects []*object) bool {
	return f.follow(slices.DeleteFunc(slices.Clone(objects), func(obj *object) bool { return obj.GetDeletionTimestamp() == nil })...)
}

func (f finding) blameUsers(finalizer string, uses func(*corev1.Pod) bool) bool {
	var users []*object
	var names []string
	for _, obj := range f.list(pods, f.Namespace) {
		if uses(as[corev1.Pod](obj)) {
			users, names = append(users, obj), append(names, obj.GetName())
		}
	}
	if len(users) > 0 && !f.followDeleted(users) {
		f.because(Cause{
			Reason: "ClaimInUse", Message: "It is in use by the pod " + some(names) + " (finalizer " + finalizer + ").",
			Fix: "Delete the pod " + some(names) + ", or the workload that it belongs to.",
		})
	}
	return len(users) > 0
}

func (f finding) explainStopping(pod *corev1.Pod) {
	grace := ptr.Deref(pod.DeletionGracePeriodSeconds, 0)
	if grace == 0 || f.blameNode(pod.Spec.NodeName) {
		return
	}
	if event := f.latest(hasReason("FailedReleaseDevices", "FailedUnmount")); event != nil {
		f.because(Cause{
			Reason: event.Reason, Message: "Its node cannot give back its devices or volumes.", Details: []string{event.Message},
			Fix: "Run or repair the driver on that node. If it is gone for good: kubectl delete --force " + f.target(),
		})
		return
	}
	cause := Cause{
		Reason: "GracePeriod", Message: fmt.Sprintf("Its containers have not stopped, and have a grace period of %d s to do so.", grace),
		Fix: "Wait. To stop sooner, make the program exit on SIGTERM, shorten its preStop hook, or lower terminationGracePeriodSeconds.",
	}
	if event := f.latest(hasReason("FailedKillPod", "FailedPreStopHook")); event != nil {
		cause.Details = []string{event.Message}
	}
	f.because(cause)
}

func (f finding) explainContents(namespace *object) {
	for _, kind := range f.storedKinds() {
		if f.namespaced(kind) {
			f.followDeleted(f.list(kind, f.Name))
		}
	}
	for _, c := range conditionsOf(namespace) {
		switch corev1.NamespaceConditionType(c.Type) {
		case corev1.NamespaceDeletionDiscoveryFailure:
			if c.Status == "True" && !f.follow(f.list(apiServices, "")...) {
				f.because(Cause{Reason: c.Type, Message: "An API group does not answer.", Details: []string{c.Message}, Fix: "Repair or delete that group's APIService."})
			}
		case corev1.NamespaceDeletionContentFailure:
			if c.Status == "True" {
				f.because(Cause{Reason: c.Type, Message: "Some of its objects cannot be deleted.", Details: []string{c.Message}, Fix: "Repair or remove the webhook or policy that the message names."})
			}
		}
	}
	finalizers, _, _ := unstructured.NestedStringSlice(namespace.Object, "spec", "finalizers")
	for _, finalizer := range finalizers {
		if finalizer != string(corev1.FinalizerKubernetes) {
			f.because(Cause{
				Reason: "Finalizer", Message: "The finalizer " + finalizer + " in its spec holds it.",
				Fix: "Run the controller behind the finalizer " + finalizer + ", or remove it through the namespace's finalize subresource.",
			})
		}
	}
	if !f.explained() && len(namespace.GetFinalizers()) == 0 {
		f.blameController()
	}
}
