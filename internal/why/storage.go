package why

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
)

func (f finding) examineClaim(claim *corev1.PersistentVolumeClaim) {
	if claim.Status.Phase == corev1.ClaimBound {
		f.fine("is bound to %s", claim.Spec.VolumeName)
		return
	}
	f.wrong("is not bound")
	className := volume.GetPersistentVolumeClaimClass(claim)
	switch {
	case claim.Spec.VolumeName != "":
		f.explainNamedVolume(claim.Spec.VolumeName)
	case className == "":
		f.because(Cause{
			Reason: "NoStorageClass", Message: "It has no StorageClass, and no free PersistentVolume fits it.",
			Fix: "Set storageClassName, make a StorageClass the default, or create a PersistentVolume that fits.",
		})
	default:
		class, missing := f.get(storageClasses, "", className)
		if missing {
			f.because(Cause{
				Reason: "MissingStorageClass", Message: fmt.Sprintf("Its StorageClass %q does not exist.", className),
				Fix: fmt.Sprintf("Create the StorageClass %q, or create the claim again with another storageClassName.", className),
			})
		} else if class != nil {
			f.explainProvisioning(claim, as[storagev1.StorageClass](class))
		}
	}
}

func (f finding) explainNamedVolume(name string) {
	cause := Cause{
		Reason: "VolumeUnavailable", Message: fmt.Sprintf("Its PersistentVolume %q is taken, or does not fit it.", name),
		Fix: "Make the volume's size, modes, class and claimRef fit the claim.",
	}
	if _, missing := f.get(volumes, "", name); missing {
		cause = Cause{Reason: "MissingVolume", Message: fmt.Sprintf("Its PersistentVolume %q does not exist.", name), Fix: "Create that PersistentVolume."}
	} else if event := f.latest(isWarning); event != nil {
		cause.Details = []string{event.Message}
	}
	f.because(cause)
}

func (f finding) explainProvisioning(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) {
	late := ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
	switch failure := f.latest(hasReason("ProvisioningFailed")); {
	case late && claim.Annotations[volume.AnnSelectedNode] == "" && failure == nil:
		f.fine("will be bound once a pod that uses it has a node")
	case class.Provisioner == volume.NotSupportedProvisioner:
		f.because(Cause{
			Reason: "NoVolume", Message: fmt.Sprintf("Its StorageClass %q provisions nothing, and no free PersistentVolume fits it.", class.Name),
			Fix: "Create a PersistentVolume of that class with enough capacity and the claim's access modes.",
		})
	case failure != nil:
		f.because(Cause{
			Reason: failure.Reason, Message: "Its provisioner " + class.Provisioner + " fails.", Details: []string{failure.Message},
			Fix: "Change what the provisioner's message names.",
		})
	default:
		f.because(Cause{
			Reason: "NoProvisioner", Message: "It waits for the provisioner " + class.Provisioner + ", which has not answered.",
			Fix: "Install or repair the provisioner " + class.Provisioner + ", or use another StorageClass.",
		})
	}
}

func (f finding) examineVolume(v *corev1.PersistentVolume) {
	switch v.Status.Phase {
	case corev1.VolumeFailed:
		f.wrong("cannot be reclaimed")
		f.because(Cause{
			Reason: "VolumeFailed", Message: "Its claim is gone, and its reclaim policy fails.", Details: []string{v.Status.Message},
			Fix: "Remove its data yourself, and delete the PersistentVolume.",
		})
	case corev1.VolumeReleased:
		f.wrong("takes no new claim")
		if !f.blameFailedRemoval() {
			f.because(Cause{
				Reason: "VolumeReleased", Message: fmt.Sprintf("Its claim is gone, and its reclaim policy is %s.", v.Spec.PersistentVolumeReclaimPolicy),
				Fix: "To use its data again, set that policy to Retain if it is not, and remove spec.claimRef.",
			})
		}
	default:
		f.fine("is %s", strings.ToLower(string(v.Status.Phase)))
	}
}

// blameFailedRemoval reports whether a provisioner has said that it cannot delete the volume's data.
func (f finding) blameFailedRemoval() bool {
	event := f.latest(hasReason("VolumeFailedDelete"))
	if event != nil {
		f.because(Cause{Reason: event.Reason, Message: "Its data cannot be deleted.", Details: []string{event.Message}, Fix: "Change what the provisioner's message names."})
	}
	return event != nil
}
