package eviction

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/agent/nodeconfig"
	"github.com/pinnace-k8s/pinnace/internal/agent/stats"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/disk"
)

type values = map[string]string

func watcher(t *testing.T, fields map[string]any) *Watcher {
	t.Helper()
	settings, err := nodeconfig.Load(nodeconfig.Sources{Overrides: fields})
	if err != nil {
		t.Fatal(err)
	}
	return NewWatcher(settings)
}

func verdict(w *Watcher, sample *stats.Sample, podsMemory int64, second int) string {
	shortages, pressures := w.Observe(sample, podsMemory, time.Unix(int64(second), 0))
	var names []string
	for _, s := range shortages {
		names = append(names, fmt.Sprintf("%s soft=%v", s.Signal, s.Soft))
	}
	return fmt.Sprint(names, pressures)
}

func TestThresholdsOverTime(t *testing.T) {
	w := watcher(t, map[string]any{
		"evictionHard": values{"memory.available": "100"}, "evictionSoft": values{"memory.available": "30%"},
		"evictionSoftGracePeriod": values{"memory.available": "20s"}, "evictionMinimumReclaim": values{"memory.available": "50"},
		"evictionPressureTransitionPeriod": "60s",
	})
	const calm, pressed, soft = "[] []", "[] [MemoryPressure]", "[memory.available soft=true] [MemoryPressure]"
	const both = "[memory.available soft=false memory.available soft=true] [MemoryPressure]"
	for _, step := range []struct {
		second    int
		available uint64
		want      string
	}{
		{0, 300, calm},
		{10, 299, pressed},
		{20, 300, pressed}, // The grace period begins anew.
		{30, 299, pressed},
		{49, 299, pressed},
		{50, 299, soft},
		{60, 99, both},
		{70, 149, both}, // The minimum is not reclaimed yet.
		{80, 150, soft},
		{90, 349, soft},
		{100, 350, pressed},
		{149, 310, pressed},
		{150, 310, calm},
	} {
		sample := &stats.Sample{Node: stats.Node{MemoryCapacity: 1000, Usage: runtime.Usage{WorkingSetBytes: 1000 - step.available}}}
		if got := verdict(w, sample, 0, step.second); got != step.want {
			t.Errorf("at %d s with %d free: got %s, want %s", step.second, step.available, got, step.want)
		}
	}
}

func TestSignals(t *testing.T) {
	const gi = 1 << 30
	roomy := disk.Space{CapacityBytes: 2000 * gi, AvailableBytes: 5 * gi, Inodes: 1e8, InodesFree: 1e5}
	with := func(change func(*disk.Space)) *disk.Space { space := roomy; change(&space); return &space }
	for name, test := range map[string]struct {
		node stats.Node
		want string
	}{
		"a large disk that is nearly full": {stats.Node{NodeFS: &roomy, ImageFS: &roomy}, "[] []"},
		"no count of inodes":               {stats.Node{NodeFS: with(func(s *disk.Space) { s.Inodes, s.InodesFree = 0, 0 })}, "[] []"},
		"inodes":                           {stats.Node{NodeFS: with(func(s *disk.Space) { s.InodesFree = 9 })}, "[nodefs.inodesFree soft=false] [DiskPressure]"},
		"images":                           {stats.Node{NodeFS: &roomy, ImageFS: with(func(s *disk.Space) { s.AvailableBytes = 9 })}, "[imagefs.available soft=false] [DiskPressure]"},
		"processes":                        {stats.Node{MaxTasks: 1000, Usage: runtime.Usage{Tasks: 901}}, "[pid.available soft=false] [PIDPressure]"},
	} {
		if got := verdict(watcher(t, nil), &stats.Sample{Node: test.node}, 0, 1); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
	reserving := watcher(t, map[string]any{"systemReserved": values{"memory": "7Gi"}})
	sample := &stats.Sample{Node: stats.Node{MemoryCapacity: 8 * gi}, Pods: []stats.Pod{{Usage: runtime.Usage{WorkingSetBytes: gi - 1<<20}}}}
	if got, want := verdict(reserving, sample, gi, 1), "[allocatableMemory.available soft=false] [MemoryPressure]"; got != want {
		t.Errorf("pods that fill what is not reserved: got %s, want %s", got, want)
	}
}

func TestRankingLooksAtWhatIsShort(t *testing.T) {
	pod := func(name string, priority int32, request string, tasks uint64, logs, layer runtime.DiskUsage) stats.Pod {
		requests := corev1.ResourceList{corev1.ResourceEphemeralStorage: resource.MustParse(request)}
		return stats.Pod{
			Object: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{
				Priority: &priority, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}},
			}},
			Usage: runtime.Usage{Tasks: tasks}, Files: stats.Files{Logs: map[string]runtime.DiskUsage{"": logs}},
			Containers: []stats.Container{{ContainerStats: runtime.ContainerStats{WritableLayer: layer}}},
		}
	}
	type size = runtime.DiskUsage
	pods := []stats.Pod{
		pod("logger", 0, "0", 1, size{Bytes: 50, Inodes: 1}, size{Bytes: 1, Inodes: 1}),
		pod("writer", 0, "0", 2, size{Bytes: 1, Inodes: 1}, size{Bytes: 40, Inodes: 9}),
		pod("within", 0, "900", 3, size{Bytes: 400, Inodes: 1}, size{Bytes: 400, Inodes: 2}),
		pod("prized", 9, "0", 4, size{Bytes: 99, Inodes: 99}, size{Bytes: 99, Inodes: 99}),
	}
	for want, shortage := range map[string]Shortage{
		"logger writer prized within": {Resource: corev1.ResourceEphemeralStorage, nodeFS: true, imageFS: true},
		"writer logger prized within": {Resource: corev1.ResourceEphemeralStorage, imageFS: true},
		"writer within logger prized": {Resource: Inodes, nodeFS: true, imageFS: true},
		"within writer logger prized": {Resource: PIDs},
	} {
		var order []string
		for left := slices.Clone(pods); len(left) > 0; {
			victim := shortage.Victim(left).Object
			order, left = append(order, victim.Name), slices.DeleteFunc(left, func(p stats.Pod) bool { return p.Object == victim })
		}
		if got := strings.Join(order, " "); got != want {
			t.Errorf("%+v: got %s, want %s", shortage, got, want)
		}
	}
}

func TestAdmissionUnderPressure(t *testing.T) {
	bestEffort := corev1.PodStatus{QOSClass: corev1.PodQOSBestEffort}
	memory, memoryAndDisk := []corev1.NodeConditionType{corev1.NodeMemoryPressure}, []corev1.NodeConditionType{corev1.NodeDiskPressure, corev1.NodeMemoryPressure}
	for name, test := range map[string]struct {
		pod  corev1.Pod
		want [2]bool
	}{
		"best effort": {corev1.Pod{Status: bestEffort}, [2]bool{false, false}},
		"burstable":   {corev1.Pod{Status: corev1.PodStatus{QOSClass: corev1.PodQOSBurstable}}, [2]bool{true, false}},
		"tolerant":    {corev1.Pod{Status: bestEffort, Spec: corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}}, [2]bool{true, false}},
		"critical":    {corev1.Pod{Status: bestEffort, Spec: corev1.PodSpec{Priority: new(int32(criticalPriority))}}, [2]bool{true, true}},
	} {
		if got := [2]bool{Refusal(&test.pod, memory) == "", Refusal(&test.pod, memoryAndDisk) == ""}; got != test.want {
			t.Errorf("%s: admitted %v, want %v", name, got, test.want)
		}
	}
}

func TestNoAnnotationMakesAPodExempt(t *testing.T) {
	for uid, static := range map[string]bool{"0123456789abcdef0123456789abcdef": true, "01234567-89ab-cdef-0123-456789abcdef": false} {
		pod := &corev1.Pod{}
		pod.UID, pod.Annotations = types.UID(uid), map[string]string{"kubernetes.io/config.hash": uid, "kubernetes.io/config.source": "file"}
		if got := Exempt(pod); got != static {
			t.Errorf("the pod with the UID %s is exempt: %t", uid, got)
		}
	}
}
