package why

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
)

// blameDrivers looks at the pod's CSI volumes themselves, since the first event about them can take two minutes.
func (f finding) blameDrivers(pod *corev1.Pod) {
	for _, v := range pod.Spec.Volumes {
		if v.CSI != nil {
			f.blameAbsentDriver(v.CSI.Driver, pod.Spec.NodeName)
		} else if bound := f.volumeOf(podstate.ClaimName(pod, &v)); bound != nil && bound.Spec.CSI != nil {
			if !f.blameAbsentDriver(bound.Spec.CSI.Driver, pod.Spec.NodeName) {
				f.blameAttachment(bound.Name, pod.Spec.NodeName)
			}
		}
	}
}

// volumeOf returns the volume that a claim is bound to, or nil.
func (f finding) volumeOf(claimName string) *corev1.PersistentVolume {
	if claimName == "" {
		return nil
	}
	claim, _ := f.get(claims, f.Namespace, claimName)
	if claim == nil {
		return nil
	}
	if name := as[corev1.PersistentVolumeClaim](claim).Spec.VolumeName; name != "" {
		if bound, _ := f.get(volumes, "", name); bound != nil {
			return as[corev1.PersistentVolume](bound)
		}
	}
	return nil
}

func (f finding) blameAbsentDriver(driver, node string) bool {
	registered, absent := f.get(csiNodes, "", node)
	if registered != nil {
		absent = !slices.ContainsFunc(as[storagev1.CSINode](registered).Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == driver })
	}
	if absent {
		f.because(Cause{
			Reason: "NoDriver", Message: fmt.Sprintf("The CSI driver %s is not registered on that node.", driver),
			Fix: fmt.Sprintf("Install the CSI driver %s, or repair its pod on the node %s.", driver, node),
		})
	}
	return absent
}

func (f finding) blameAttachment(volume, node string) {
	for _, obj := range f.list(attachments, "") {
		if spec := as[storagev1.VolumeAttachment](obj).Spec; spec.NodeName == node && ptr.Deref(spec.Source.PersistentVolumeName, "") == volume {
			f.follow(obj)
		}
	}
}

func (f finding) examineAttachment(attachment *storagev1.VolumeAttachment) {
	spec, status := attachment.Spec, attachment.Status
	if status.Attached {
		f.fine("is attached to the node %s", spec.NodeName)
		return
	}
	f.wrong("has not attached %s to the node %s", ptr.Deref(spec.Source.PersistentVolumeName, "its volume"), spec.NodeName)
	if status.AttachError != nil {
		f.because(Cause{
			Reason: "FailedAttachVolume", Message: "The attacher " + spec.Attacher + " fails.", Details: []string{status.AttachError.Message},
			Fix: "Change what the attacher's message names.",
		})
		return
	}
	f.because(Cause{
		Reason: "NoAttacher", Message: "It waits for the attacher " + spec.Attacher + ", which has not answered.",
		Fix: "Run that driver's attacher, or set attachRequired: false in its CSIDriver if its volumes need none.",
	})
}
