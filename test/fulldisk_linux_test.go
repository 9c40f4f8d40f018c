package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

func TestAFullDiskRefusesWritesAndLosesNothing(t *testing.T) {
	t.Parallel()
	runtimetest.Isolate(t, func(t *testing.T) {
		dir := t.TempDir()
		check(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size=8m"))
		t.Cleanup(func() { check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
		ballast := filepath.Join(dir, "ballast")
		check(t, os.WriteFile(ballast, make([]byte, 4<<20), 0o600))

		s, stored := startServer(t, dir), 0
		add := func() error {
			_, err := s.CoreV1().ConfigMaps(metav1.NamespaceDefault).Create(t.Context(), &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("large-", stored), Labels: map[string]string{"large": ""}},
				Data:       map[string]string{"value": strings.Repeat("x", 100<<10)},
			}, metav1.CreateOptions{})
			if err == nil {
				stored++
			}
			return err
		}
		checkAllStored := func() {
			list, err := s.CoreV1().ConfigMaps(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{LabelSelector: "large"})
			if check(t, err); len(list.Items) != stored {
				t.Fatalf("%d of %d objects are there", len(list.Items), stored)
			}
		}
		err := add()
		for err == nil && stored < 100 {
			err = add()
		}
		if err == nil || !strings.Contains(err.Error(), "is full, so nothing was stored: free some space") {
			t.Fatalf("after %d objects: %v", stored, err)
		}
		checkAllStored()

		check(t, os.Remove(ballast))
		check(t, add())
		s.kill()
		s = startServer(t, dir)
		checkAllStored()
	})
}
