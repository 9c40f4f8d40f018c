package volume

import (
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/localvolume"
	"github.com/pinnace-k8s/pinnace/internal/nodedir"
)

func TestAVolumeIsNotRemovedUnderAPod(t *testing.T) {
	node := nodedir.Dir(t.TempDir())
	v := &corev1.PersistentVolume{}
	v.Name, v.Annotations = "pvc-1", map[string]string{"pv.kubernetes.io/provisioned-by": localvolume.Provisioner}
	v.Spec.Local = &corev1.LocalVolumeSource{Path: localvolume.Path(v.Name)}
	dir, err := NewSet(node, node.Join("pods", "uid"), nil).placeLocal(&corev1.Pod{}, "data", v, false)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "file"), []byte("kept"), 0o600))
	for _, name := range []string{v.Name, "", ".", "..", "other/.."} {
		if RemoveBuiltIn(node, name) == nil {
			t.Errorf("removing %q succeeded", name)
		}
	}
	expectFile(t, filepath.Join(dir, "file"), "kept")

	check(t, NewSet(node, node.Join("pods", "uid"), nil).Unmount()) // as after a restart
	check(t, RemoveBuiltIn(node, v.Name))
	if _, err := os.Stat(dir); err == nil {
		t.Error("the volume is still there")
	}
}

func TestOnRootMismatchLooksOnlyAtTheTopFolder(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	check(t, os.WriteFile(file, nil, 0o600))
	for _, step := range []struct {
		policy corev1.PodFSGroupChangePolicy
		want   os.FileMode
	}{{corev1.FSGroupChangeOnRootMismatch, 0o660}, {corev1.FSGroupChangeOnRootMismatch, 0o600}, {corev1.FSGroupChangeAlways, 0o660}} {
		security := &corev1.PodSecurityContext{FSGroup: new(int64(os.Getgid())), FSGroupChangePolicy: &step.policy}
		check(t, ApplyFSGroup(dir, &corev1.Pod{Spec: corev1.PodSpec{SecurityContext: security}}))
		if info, err := os.Stat(file); err != nil || info.Mode() != step.want {
			t.Fatalf("%s: got %v, %v; want mode %v", step.policy, info, err, step.want)
		}
		check(t, os.Chmod(file, 0o600))
	}
}
