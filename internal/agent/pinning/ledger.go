package pinning

import (
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/cpuset"

	"github.com/pinnace-k8s/pinnace/internal/agent/checkpoint"
)

// A Ledger records who has what, in a file, so that a restart moves no container.
type Ledger struct {
	file   string
	policy Policy

	mu   sync.Mutex
	pods map[string]holding // by UID
}

// Open reads the file, if there is one, and forgets what the policy no longer allows.
func Open(file string, policy Policy) (*Ledger, error) {
	pods, err := checkpoint.Load[map[string]holding](file, "the pods' CPUs and memory will be assigned anew")
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(pods, func(_ string, h holding) bool { return !policy.allows(h) })
	return &Ledger{file: file, policy: policy, pods: pods}, nil
}

// Assign gives a pod its due, unless it has it. First it takes back what is held by pods that are no longer admitted,
// since the scheduler already counts that as free. It reports whether anything has changed.
func (l *Ledger) Assign(pod *corev1.Pod, admitted func(types.UID) bool) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, has := l.pods[string(pod.UID)]; has || pod.Status.QOSClass != corev1.PodQOSGuaranteed {
		return false, nil
	}
	next := map[string]holding{}
	for uid, h := range l.pods {
		if admitted(types.UID(uid)) {
			next[uid] = h
		}
	}
	h, err := l.policy.place(pod, next)
	if err != nil || len(h.Containers) == 0 {
		return false, err
	}
	next[string(pod.UID)] = h
	return true, l.commit(next)
}

// Release takes back what a pod has, and reports whether it had anything.
func (l *Ledger) Release(uid types.UID) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, has := l.pods[string(uid)]; !has {
		return false, nil
	}
	next := maps.Clone(l.pods)
	delete(next, string(uid))
	return true, l.commit(next)
}

func (l *Ledger) commit(pods map[string]holding) error {
	err := checkpoint.Save(l.file, pods)
	if err == nil {
		l.pods = pods
	}
	return err
}

// Pins returns a container's CPUs and NUMA nodes, as lists that are empty where it is not pinned. One without CPUs of
// its own shares all that nobody else has.
func (l *Ledger) Pins(uid types.UID, container string) (cpus, memoryNodes string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	pinned := l.pods[string(uid)].Containers[container]
	own := cpuset.New(pinned.CPUs...)
	if own.IsEmpty() && l.policy.pinsCPUs {
		own = l.policy.topology.all()
		for _, h := range l.pods {
			own = own.Difference(h.cpus())
		}
	}
	return own.String(), cpuset.New(pinned.Memory.nodes()...).String()
}
