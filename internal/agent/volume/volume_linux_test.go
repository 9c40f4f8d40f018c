package volume

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinnace-k8s/pinnace/internal/agent/podenv"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

func TestPublishReplacesAllFilesAndLeavesNoOldOnes(t *testing.T) {
	dir := t.TempDir()
	first := map[string]file{"a": {"1", 0o400, noOwner}, "sub/b": {"2", 0o644, noOwner}}
	second := map[string]file{"a": {"3", 0o400, noOwner}}
	check(t, publish(dir, first, noOwner))
	expectFile(t, filepath.Join(dir, "sub/b"), "2")
	if !published(dir, first) || published(dir, second) || published(dir, map[string]file{"a": first["a"]}) {
		t.Error("published does not tell the files from others")
	}
	check(t, publish(dir, second, noOwner))
	expectFile(t, filepath.Join(dir, "a"), "3")
	if entries, _ := os.ReadDir(dir); len(entries) != 3 {
		t.Errorf("want one generation, its link and a; got %v", entries)
	}
	if err := publish(dir, map[string]file{"../out": {}}, noOwner); err == nil || !published(dir, second) {
		t.Errorf("a path out of the volume must fail and change nothing; got %v", err)
	}
}

func TestAFolderKeepsTheModeThatItsPodGaveIt(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	for _, want := range []os.FileMode{0o777, 0o700} {
		check(t, makeFolder(dir, noOwner, 0))
		if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != want {
			t.Fatalf("got %v, %v; want mode %v", info, err, want)
		}
		check(t, os.Chmod(dir, 0o700))
	}
}

// issuer numbers its tokens, which last an hour.
type issuer struct {
	client.Interface
	issued int
	err    error
}

func (i *issuer) Post(context.Context, client.Resource, string, string, string, client.Object) (runtime.Object, error) {
	if i.err == nil {
		i.issued++
	}
	status := authenticationv1.TokenRequestStatus{Token: fmt.Sprint(i.issued), ExpirationTimestamp: metav1.NewTime(time.Now().Add(time.Hour))}
	return &authenticationv1.TokenRequest{Status: status}, i.err
}

func TestTokensAreRenewedBeforeTheyExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &issuer{}
		set := NewSet("", t.TempDir(), server)
		v := corev1.Volume{Name: "v"}
		v.Projected = &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token"}}}}
		pod := &corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{v}, Containers: []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: "v"}}}}}}
		sources, onDisk := podenv.Sources{Facts: podenv.Facts{Pod: pod}}, int64(0)
		for _, step := range []struct {
			after, next time.Duration
			err         error
			token       string
		}{
			{0, 48 * time.Minute, nil, "1"},
			{47 * time.Minute, time.Minute, nil, "1"},
			{time.Minute, 10 * time.Second, errors.New("unavailable"), "1"},
			{10 * time.Second, 48 * time.Minute, nil, "2"},
		} {
			time.Sleep(step.after)
			server.err = step.err
			renewAt, err := set.Sync(t.Context(), sources, onDisk)
			if check(t, err); time.Until(renewAt) != step.next {
				t.Errorf("the next renewal is in %v, want %v", time.Until(renewAt), step.next)
			}
			expectFile(t, filepath.Join(set.path(v), "token"), step.token)
		}
	})
}

func TestSubPathStaysInItsVolume(t *testing.T) {
	runtimetest.Isolate(t, func(t *testing.T) {
		inside, outside, dir := t.TempDir(), t.TempDir(), t.TempDir()
		set := NewSet("", dir, nil)
		v := corev1.Volume{Name: "v", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: inside}}}
		check(t, os.Symlink(outside, filepath.Join(inside, "absolute")))
		check(t, os.Symlink(filepath.Join("..", filepath.Base(outside)), filepath.Join(inside, "relative")))
		for _, subPath := range []string{"absolute", "relative", "absolute/new", "relative/new", "..", "/"} {
			if source, err := set.Source(v, subPath, "c/0"); err == nil || !strings.Contains(err.Error(), "subPath") {
				t.Errorf("subPath %s gave %q, %v", subPath, source, err)
			}
		}
		if made, _ := os.ReadDir(outside); len(made) > 0 {
			t.Errorf("made %v outside the volume", made)
		}

		source, err := set.Source(v, "made/here", "c/0")
		check(t, err)
		check(t, os.WriteFile(filepath.Join(inside, "made/here/f"), []byte("kept"), 0o644))
		check(t, os.Rename(filepath.Join(inside, "made"), filepath.Join(inside, "moved")))
		check(t, os.Symlink(outside, filepath.Join(inside, "made")))
		expectFile(t, filepath.Join(source, "f"), "kept")

		check(t, set.Unmount())
		check(t, os.RemoveAll(dir))
		expectFile(t, filepath.Join(inside, "moved/here/f"), "kept")
	})
}
