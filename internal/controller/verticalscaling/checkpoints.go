package verticalscaling

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinnace-k8s/pinnace/internal/api/vpa"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/sizing"
)

const (
	checkpointInterval = time.Minute
	// keptUnused is how long the usage of a container that the pods no longer have is kept.
	keptUnused = 8 * 24 * time.Hour
)

// checkpoints returns the autoscaler's own by container, and not those of an earlier one of the same name.
func (r *round) checkpoints(ctx context.Context) (map[string]*vpa.Checkpoint, error) {
	all, err := sizing.Checkpoints.On(r.env.Client).List(ctx, r.autoscaler.Namespace)
	own := map[string]*vpa.Checkpoint{}
	for _, obj := range all {
		name, _, _ := unstructured.NestedString(obj.Object, "spec", "vpaObjectName")
		if owner := metav1.GetControllerOfNoCopy(obj); name != r.autoscaler.Name || owner != nil && owner.UID != r.autoscaler.UID {
			continue
		}
		if checkpoint, err := vpa.Decode[vpa.Checkpoint](obj); err != nil {
			r.warn("UnreadableCheckpoint", "Checkpoint %s is ignored, and can be deleted: %v", obj.GetName(), err)
		} else {
			own[checkpoint.Spec.ContainerName] = checkpoint
		}
	}
	return own, err
}

// restore reads the checkpoints in the first round, and starts afresh if the autoscaler has been given another target.
func (r *round) restore(ctx context.Context) error {
	target := r.autoscaler.Spec.TargetRef
	if target.APIVersion = ""; r.usages == nil {
		checkpoints, err := r.checkpoints(ctx)
		if err != nil {
			return err
		}
		r.usages = map[string]*usage{}
		for container, checkpoint := range checkpoints {
			if checkpoint.Status.Version == vpa.CheckpointVersion {
				r.usages[container] = restoreUsage(checkpoint.Status)
			}
		}
	} else if target != r.target {
		r.usages, r.checkpointDue = map[string]*usage{}, time.Time{}
	}
	r.target = target
	return nil
}

// checkpoint saves the usage when that is due. A failure holds nothing else up.
func (r *round) checkpoint(ctx context.Context) {
	if r.now.Before(r.checkpointDue) {
		return
	}
	existing, err := r.checkpoints(ctx)
	if err == nil {
		err = r.replaceCheckpoints(ctx, existing)
	}
	if err != nil {
		r.warn("FailedCheckpoint", "What has been measured may be lost at a restart: %v", err)
		return
	}
	r.checkpointDue = r.now.Add(checkpointInterval)
}

func (r *round) replaceCheckpoints(ctx context.Context, existing map[string]*vpa.Checkpoint) (err error) {
	current := r.containers()
	for container, u := range r.usages {
		if r.now.Sub(u.last) > keptUnused && !slices.Contains(current, container) {
			delete(r.usages, container)
		} else if old := existing[container]; old == nil || len(u.pods) > 0 || old.Status.TotalSamplesCount != u.samples {
			err = errors.Join(err, r.writeCheckpoint(ctx, container, old))
		}
	}
	for container, checkpoint := range existing {
		if r.usages[container] == nil {
			err = errors.Join(err, controller.Delete(ctx, r.env.Client, sizing.Checkpoints.Resource, checkpoint))
		}
	}
	return err
}

func (r *round) writeCheckpoint(ctx context.Context, container string, old *vpa.Checkpoint) error {
	checkpoint := vpa.Checkpoint{
		TypeMeta:   metav1.TypeMeta{APIVersion: vpa.GroupVersion.String(), Kind: sizing.Checkpoints.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: r.autoscaler.Namespace, Name: r.autoscaler.Name + "-" + container},
		Spec:       vpa.CheckpointSpec{VPAObjectName: r.autoscaler.Name, ContainerName: container},
		Status:     r.usages[container].save(r.now),
	}
	if old != nil {
		checkpoint.ObjectMeta = old.ObjectMeta
	}
	checkpoint.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(r.autoscaler, sizing.Autoscalers.GroupVersionKind())}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&checkpoint)
	if err != nil {
		return err
	}
	obj, checkpoints := &unstructured.Unstructured{Object: fields}, sizing.Checkpoints.On(r.env.Client)
	if old != nil {
		_, err = checkpoints.Update(ctx, obj)
		return err
	}
	// The usual name may be too long, or another's: "a-b" with container "c" gives the same as "a" with "b-c".
	if _, err = checkpoints.Create(ctx, obj); apierrors.IsAlreadyExists(err) || apierrors.IsInvalid(err) {
		obj.SetName("")
		obj.SetGenerateName(container + "-")
		_, err = checkpoints.Create(ctx, obj)
	}
	return err
}
