package main

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/reference/kubelettest"
	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

// BenchmarkCreateToReady reports the median time from a client's create until its watch shows the pod ready, for one
// container and for one with a sidecar. The node has the image, and no other pod.
func BenchmarkCreateToReady(b *testing.B) {
	b.Run("pinnace", func(b *testing.B) { timeStarts(b, "PINNACE_TEST_PROGRAM", startPinnace) })
	b.Run("kubelet", func(b *testing.B) { timeStarts(b, "REFERENCE_BIN", kubelettest.Start) })
}

// timeStarts hands start the value of a variable, which says where its programs are.
func timeStarts(b *testing.B, variable string, start func(t testing.TB, programs string, archive []byte) (kubeconfig string)) {
	if os.Getenv(variable) == "" {
		b.Skipf("%s is not set", variable)
	}
	runtimetest.IsolateBenchmark(b, func(b *testing.B) {
		archive := runtimetest.Archive(b, runtimetest.AppImage(b, v1.Config{}), "app:1")
		config, err := clientcmd.BuildConfigFromFlags("", start(b, os.Getenv(variable), archive))
		check(b, err)
		config.QPS = -1
		pods := corev1client.NewForConfigOrDie(config).Pods(metav1.NamespaceDefault)
		plain := corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app:1"}}}
		withSidecar := plain
		withSidecar.InitContainers = []corev1.Container{{Name: "sidecar", Image: "app:1", RestartPolicy: ptr.To(corev1.ContainerRestartPolicyAlways)}}
		times := map[string][]time.Duration{}
		for b.Loop() {
			for name, spec := range map[string]corev1.PodSpec{"plain": plain, "with-sidecar": withSidecar} {
				time.Sleep(rand.N(time.Second)) // The kubelet looks at its containers once a second: meet all phases of that.
				times[name] = append(times[name], timeStart(b, pods, spec))
			}
		}
		for name, samples := range times {
			slices.Sort(samples)
			b.ReportMetric(samples[len(samples)/2].Seconds()*1000, "ms/"+name)
		}
	})
}

// timeStart returns once the pod is gone again.
func timeStart(b *testing.B, pods corev1client.PodInterface, spec corev1.PodSpec) (took time.Duration) {
	changes, err := pods.Watch(b.Context(), metav1.ListOptions{ResourceVersion: "0"})
	check(b, err)
	defer changes.Stop()
	began := time.Now()
	created, err := pods.Create(b.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "timed-"}, Spec: spec}, metav1.CreateOptions{})
	check(b, err)
	for change := range changes.ResultChan() {
		switch pod, ok := change.Object.(*corev1.Pod); {
		case !ok || pod.UID != created.UID:
		case change.Type == watch.Deleted:
			return took
		case took == 0 && slices.ContainsFunc(pod.Status.Conditions, isReady):
			took = time.Since(began)
			check(b, pods.Delete(b.Context(), pod.Name, metav1.DeleteOptions{}))
		}
	}
	b.Fatal("the watch ended before the pod was gone")
	return 0
}

func isReady(c corev1.PodCondition) bool {
	return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
}

func startPinnace(t testing.TB, program string, archive []byte) string {
	dir := t.TempDir()
	run := func(args ...string) {
		command := exec.Command(program, append(args, "--dir", dir)...)
		command.Stdin = bytes.NewReader(archive)
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("pinnace %v: %v\n%s", args, err, output)
		}
	}
	run("image", "load", "-")
	run("up", "--detach", "--runtime", "oci")
	t.Cleanup(func() { run("down") })
	return filepath.Join(dir, "kubeconfig")
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
