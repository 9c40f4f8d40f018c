// Package staticpod runs pods from files. It lays them over the API's pods in a client, in the places of their mirror
// pods, so that the rest of the agent treats them as any others: one whose file has gone looks as if it were deleted.
package staticpod

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const (
	hashAnnotation   = "kubernetes.io/config.hash"
	seenAnnotation   = "kubernetes.io/config.seen"
	sourceAnnotation = "kubernetes.io/config.source"
)

// Config says whose pods they are.
type Config struct {
	Node string
	// Path is a folder or a file, which need not exist yet. Empty means that there are no static pods.
	Path    string
	Client  client.Interface
	Queues  *queue.Group
	Clock   clock.PassiveClock
	Log     *slog.Logger
	Release *release.Release
}

// set is one node's static pods.
type set struct {
	Config
	api     client.Interface // acts as the node
	events  *events.Recorder
	mirrors *queue.Queue[types.NamespacedName]

	// changing orders the changes, and is held while subscribers are told. They may read, which needs only mu.
	changing    sync.Mutex
	wanted      map[types.NamespacedName]*corev1.Pod // as the files have them
	subscribers []client.Handler

	mu        sync.RWMutex
	running   map[types.NamespacedName]*corev1.Pod
	refusals  map[types.NamespacedName]string    // why a mirror was last refused
	deletions map[types.NamespacedName]time.Time // when someone last deleted a mirror
}

// Start follows the files until ctx ends. It returns the client for the node's agent, and what is wrong with the
// files at present.
func Start(ctx context.Context, config Config) (overlaid client.Interface, faults []error, err error) {
	s := &set{
		Config: config, api: config.Client.As(client.NodeIdentity(config.Node)),
		running: map[types.NamespacedName]*corev1.Pod{}, refusals: map[types.NamespacedName]string{}, deletions: map[types.NamespacedName]time.Time{},
	}
	s.events = events.NewRecorder(s.api, s.Queues, s.Clock, corev1.EventSource{Component: "kubelet", Host: s.Node})
	s.mirrors = queue.New(s.Queues.RealTime(), "mirror pods", 4, s.mirror)
	if err := s.recall(ctx); err != nil {
		return nil, nil, err
	}
	if s.Path == "" {
		s.want(nil)
	} else if faults, err = s.follow(ctx); err != nil {
		return nil, nil, err
	}
	return overlay{Interface: config.Client, set: s}, faults, s.watchMirrors(ctx)
}

// recall takes the mirror pods for what ran before this start, so that restart counts go on, and so that a pod
// whose file went meanwhile is stopped gracefully.
func (s *set) recall(ctx context.Context) error {
	pods, err := client.Pods.On(s.api).Lookup(ctx, client.PodsByNode, s.Node)
	for _, mirror := range pods {
		// The hash becomes a UID, and so the name of a folder. Anyone who can create pods can write the annotation.
		hash := mirror.Annotations[corev1.MirrorPodAnnotationKey]
		if isHash(hash) && len(mirror.Status.ContainerStatuses) > 0 {
			pod := *mirror
			pod.UID, pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds, pod.Finalizers = types.UID(hash), nil, nil, nil
			s.running[keyOf(&pod)] = &pod
		}
	}
	return err
}

// want starts the pods that are new, and ends those that have gone or changed.
func (s *set) want(wanted map[types.NamespacedName]*corev1.Pod) {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.wanted = wanted
	for _, pod := range s.all() {
		next, key := wanted[keyOf(pod)], keyOf(pod)
		switch {
		case pod.DeletionTimestamp != nil:
		case next == nil || next.UID != pod.UID:
			ending := *pod
			ending.DeletionTimestamp = new(metav1.NewTime(s.Clock.Now()))
			ending.DeletionGracePeriodSeconds = pod.Spec.TerminationGracePeriodSeconds
			s.replace(key, &ending)
		case isMirror(pod): // recalled, and so with whatever admission had added
			resumed := next.DeepCopy()
			resumed.Status, resumed.Annotations[seenAnnotation] = pod.Status, pod.Annotations[seenAnnotation]
			s.replace(key, resumed)
		}
	}
	for key, pod := range wanted {
		if s.get(key) == nil {
			s.replace(key, pod)
		}
	}
}

// replace needs the changing lock. A nil pod removes the old one.
func (s *set) replace(key types.NamespacedName, pod *corev1.Pod) {
	var old, current client.Object
	s.mu.Lock()
	if s.running[key] != nil {
		old = s.running[key]
	}
	if pod != nil {
		s.running[key], current = pod, pod
	} else {
		delete(s.running, key)
		delete(s.refusals, key)
		delete(s.deletions, key)
	}
	s.mu.Unlock()
	for _, tell := range s.subscribers {
		tell(old, current)
	}
	s.mirrors.Add(key)
}

func (s *set) get(key types.NamespacedName) *corev1.Pod {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.running[key]
}

func (s *set) all() (pods []*corev1.Pod) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, pod := range s.running {
		pods = append(pods, pod)
	}
	return pods
}

func keyOf(obj client.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// Is reports whether a pod is a static one. Only the UID tells: a user can write any annotation, but the API's UIDs have dashes.
func Is(pod *corev1.Pod) bool { return isHash(string(pod.UID)) }

func isHash(text string) bool { return len(text) == 32 && strings.Trim(text, "0123456789abcdef") == "" }

func isMirror(pod *corev1.Pod) bool {
	return metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey)
}

// ownsMirror reports whether an object, which may be nil, is a mirror pod on this node.
func (s *set) ownsMirror(obj client.Object) bool {
	pod, _ := obj.(*corev1.Pod)
	return pod != nil && pod.Spec.NodeName == s.Node && isMirror(pod)
}
