package plugins

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

// volumeBinding keeps a pod where its volumes can be reached, and finds volumes for the claims that wait for their
// first consumer. It only starts each binding: the volume controller or a provisioner completes it.
type volumeBinding struct {
	Env
	storageHint
	promises *promises
	patience time.Duration
}

func (p volumeBinding) configured(args configv1.VolumeBindingArgs) (scheduling.Plugin, error) {
	seconds := ptr.Deref(args.BindTimeoutSeconds, 600)
	if seconds < 0 || seconds > math.MaxInt32 {
		return nil, fmt.Errorf("bindTimeoutSeconds is %d: it must be from 0 to %d", seconds, math.MaxInt32)
	}
	p.patience = max(time.Duration(seconds)*time.Second, time.Nanosecond)
	return p.withScoring(args.Shape)
}

// match is the plan for one claim: an existing volume, or if that is nil, one to be provisioned for the node.
type match struct {
	claim  *corev1.PersistentVolumeClaim
	volume *corev1.PersistentVolume
	node   string
	asked  bool // the write that starts the binding has been made; only PreBind uses this
}

// promises holds the matches of the pods that are on their way to being bound, in all profiles.
type promises struct {
	mu    sync.Mutex
	byPod map[types.UID][]*match
}

func (p *promises) set(pod types.UID, matches []*match) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byPod == nil {
		p.byPod = map[types.UID][]*match{}
	}
	if p.byPod[pod] = matches; matches == nil {
		delete(p.byPod, pod)
	}
}

func (p *promises) of(pod types.UID) []*match {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.byPod[pod]
}

// byClaim returns all matches, by the UID of their claim.
func (p *promises) byClaim() map[types.UID]*match {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := map[types.UID]*match{}
	for _, matches := range p.byPod {
		for _, m := range matches {
			all[m.claim.UID] = m
		}
	}
	return all
}

func (p volumeBinding) Filter(ctx context.Context, pod *scheduling.Pod, _ []*scheduling.Node) (scheduling.NodeTest, error) {
	needs, err := p.needsOf(ctx, pod.Pod)
	if needs == nil {
		return nil, err
	}
	return func(node *scheduling.Node) *scheduling.Rejection {
		_, rejection := needs.planFor(node.Node)
		return rejection
	}, nil
}

func (p volumeBinding) Reserve(ctx context.Context, pod *scheduling.Pod, node *scheduling.Node) error {
	needs, err := p.needsOf(ctx, pod.Pod)
	if needs == nil {
		return err
	}
	matches, rejection := needs.planFor(node.Node)
	if rejection != nil {
		return rejection
	}
	p.promises.set(pod.UID, matches)
	return nil
}

func (p volumeBinding) Release(_ context.Context, pod *scheduling.Pod, _ bool) {
	p.promises.set(pod.UID, nil)
}

func (p volumeBinding) PreBind(ctx context.Context, pod *scheduling.Pod) (patience time.Duration, err error) {
	for _, m := range p.promises.of(pod.UID) {
		done, err := p.advance(ctx, m)
		if err != nil {
			return 0, fmt.Errorf("binding volumes: %w", err)
		}
		if !done {
			patience = p.patience
		}
	}
	return patience, nil
}

// advance starts a claim's binding if need be, and reports whether it has ended well.
func (p volumeBinding) advance(ctx context.Context, m *match) (done bool, err error) {
	node, err := client.Nodes.On(p.Client).Get(ctx, "", m.node)
	if err != nil {
		return false, err
	}
	for !m.asked {
		// A conflict means that someone wrote in between, so each round sees a newer object.
		if err := p.ask(ctx, m); err == nil {
			m.asked = true
		} else if !apierrors.IsConflict(err) {
			return false, err
		}
	}
	claim, err := client.PersistentVolumeClaims.On(p.Client).Get(ctx, m.claim.Namespace, m.claim.Name)
	switch {
	case err != nil:
		return false, err
	case claim.UID != m.claim.UID:
		return false, fmt.Errorf("persistentvolumeclaim %q was replaced", claim.Name)
	case isBound(claim):
		return p.reachable(ctx, claim.Spec.VolumeName, node)
	case m.volume == nil && claim.Annotations[volume.AnnSelectedNode] != m.node:
		// A provisioner removes the annotation to have another node chosen.
		return false, fmt.Errorf("selectedNode annotation reset for PVC %q", claim.Name)
	case m.volume == nil:
		return false, nil
	}
	chosen, err := client.PersistentVolumes.On(p.Client).Get(ctx, "", m.volume.Name)
	if err == nil && !volume.IsVolumeBoundToClaim(chosen, claim) {
		err = fmt.Errorf("ClaimRef got reset for pv %q", chosen.Name)
	}
	return false, err
}

func (p volumeBinding) ask(ctx context.Context, m *match) error {
	if m.volume == nil {
		claims := client.PersistentVolumeClaims.On(p.Client)
		claim, err := claims.GetLatest(ctx, m.claim.Namespace, m.claim.Name)
		if err != nil || isBound(claim) || claim.Annotations[volume.AnnSelectedNode] != "" {
			return err
		}
		claim = claim.DeepCopy()
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnSelectedNode, m.node)
		_, err = claims.Update(ctx, claim)
		return err
	}
	volumes := client.PersistentVolumes.On(p.Client)
	chosen, err := volumes.GetLatest(ctx, "", m.volume.Name)
	switch {
	case err != nil || volume.IsVolumeBoundToClaim(chosen, m.claim):
		return err
	case chosen.Spec.ClaimRef != nil:
		return fmt.Errorf("persistentvolume %q was taken by another claim", chosen.Name)
	}
	chosen = chosen.DeepCopy()
	chosen.Spec.ClaimRef = new(events.About(client.PersistentVolumeClaims.Resource, m.claim))
	metav1.SetMetaDataAnnotation(&chosen.ObjectMeta, volume.AnnBoundByController, "yes")
	_, err = volumes.Update(ctx, chosen)
	return err
}

// reachable is false, with no error, while the volume has not shown up yet.
func (p volumeBinding) reachable(ctx context.Context, volumeName string, node *corev1.Node) (bool, error) {
	bound, err := optional(ctx, p.Env, client.PersistentVolumes, volumeName)
	if bound == nil {
		return false, err
	}
	if err := volume.CheckNodeAffinity(bound, node.Labels); err != nil {
		return false, fmt.Errorf("pv %q node affinity doesn't match node %q: %w", bound.Name, node.Name, err)
	}
	return true, nil
}
