// Package attachdetach asks external attachers, through VolumeAttachments, for the CSI volumes that a node's pods
// need, and shows in the Node's status what is attached.
package attachdetach

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/csivolume"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
	"github.com/pinnace-k8s/pinnace/internal/podrefs"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// Definition is the attach/detach controller.
var Definition = controller.Definition{
	Name: "persistentvolume-attach-detach-controller", Aliases: []string{"attachdetach"}, ServiceAccount: "attachdetach-controller", Start: start,
}

type attachment = storagev1.VolumeAttachment

type reconciler struct {
	env         controller.Env
	nodes       *queue.Queue[string]
	pods        client.Typed[*corev1.Pod]
	claims      client.Typed[*corev1.PersistentVolumeClaim]
	volumes     client.Typed[*corev1.PersistentVolume]
	attachments client.Typed[*attachment]
	events      *events.Recorder
	progress    map[string]map[csivolume.ID]*progress // by node
}

func start(ctx context.Context, env controller.Env) error {
	r := &reconciler{
		env: env, pods: client.Pods.On(env.Client), claims: client.PersistentVolumeClaims.On(env.Client),
		volumes: client.PersistentVolumes.On(env.Client), attachments: client.VolumeAttachments.On(env.Client),
		events: env.Recorder("attachdetach-controller"), progress: map[string]map[csivolume.ID]*progress{},
	}
	// With one worker, two nodes cannot both find a volume free.
	r.nodes = queue.New(env.Queues, "attach and detach", 1, r.sync)
	return errors.Join(
		r.pods.Subscribe(ctx, r.podChanged),
		r.claims.Subscribe(ctx, func(_, current *corev1.PersistentVolumeClaim) {
			if current != nil && current.Status.Phase == corev1.ClaimBound {
				r.wakeUsers(ctx, current.Spec.VolumeName)
			}
		}),
		r.volumes.Subscribe(ctx, func(old, current *corev1.PersistentVolume) { r.wakeUsers(ctx, cmp.Or(current, old).Name) }),
		r.attachments.Subscribe(ctx, func(old, current *attachment) {
			changed := cmp.Or(current, old)
			r.nodes.Add(changed.Spec.NodeName)
			if name := changed.Spec.Source.PersistentVolumeName; name != nil && current == nil {
				r.wakeUsers(ctx, *name)
			}
		}),
		client.CSIDrivers.On(env.Client).Subscribe(ctx, func(_, _ *storagev1.CSIDriver) {
			volumes, _ := r.volumes.List(ctx, "") // read from memory
			for _, v := range volumes {
				r.wakeUsers(ctx, v.Name)
			}
		}),
		client.Nodes.On(env.Client).Subscribe(ctx, func(old, current *corev1.Node) { r.nodeChanged(ctx, old, current) }),
	)
}

var (
	podsByClaim = &client.Index{Keys: func(obj client.Object) (keys []string) {
		for _, name := range claimsOf(obj.(*corev1.Pod)) {
			keys = append(keys, obj.GetNamespace()+"/"+name)
		}
		return keys
	}}
	attachmentsByVolume = &client.Index{Keys: func(obj client.Object) []string {
		if name := obj.(*attachment).Spec.Source.PersistentVolumeName; name != nil {
			return []string{*name}
		}
		return nil
	}}
)

// claimsOf lists the claims that a pod needs on its node now. A volume that no container uses is not attached.
func claimsOf(pod *corev1.Pod) (names []string) {
	if pod.Spec.NodeName == "" || podlife.Finished(pod) {
		return nil
	}
	for i := range pod.Spec.Volumes {
		if name := podstate.ClaimName(pod, &pod.Spec.Volumes[i]); name != "" && podrefs.UsesVolume(pod, pod.Spec.Volumes[i].Name) {
			names = append(names, name)
		}
	}
	return names
}

func (r *reconciler) podChanged(old, current *corev1.Pod) {
	if old != nil && current != nil && old.UID == current.UID && slices.Equal(claimsOf(old), claimsOf(current)) {
		return
	}
	for _, pod := range controller.Versions(old, current) {
		if len(claimsOf(pod)) > 0 {
			r.nodes.Add(pod.Spec.NodeName)
		}
	}
}

func (r *reconciler) nodeChanged(ctx context.Context, old, current *corev1.Node) {
	node := cmp.Or(current, old)
	if old != nil && current != nil && managed(old) == managed(current) {
		if len(current.Status.VolumesAttached) > 0 || !equality.Semantic.DeepEqual(old.Status.VolumesAttached, current.Status.VolumesAttached) ||
			!slices.Equal(old.Status.VolumesInUse, current.Status.VolumesInUse) || outOfService(old) != outOfService(current) || ready(old) != ready(current) {
			r.nodes.Add(node.Name)
		}
		return
	}
	pods, _ := r.pods.Lookup(ctx, client.PodsByNode, node.Name) // read from memory
	if current == nil || len(pods) > 0 || len(node.Status.VolumesAttached) > 0 {
		r.nodes.Add(node.Name)
	}
}

func (r *reconciler) wakeUsers(ctx context.Context, volumeName string) {
	if v, err := r.volumes.Get(ctx, "", volumeName); err == nil && v.Spec.CSI != nil {
		for _, pod := range r.usersOf(ctx, v) {
			r.nodes.Add(pod.Spec.NodeName)
		}
	}
}

func (r *reconciler) usersOf(ctx context.Context, v *corev1.PersistentVolume) []*corev1.Pod {
	if v.Spec.ClaimRef == nil {
		return nil
	}
	pods, _ := r.pods.Lookup(ctx, podsByClaim, v.Spec.ClaimRef.Namespace+"/"+v.Spec.ClaimRef.Name) // read from memory
	return pods
}
