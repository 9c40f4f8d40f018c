package api

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

func TestWhatABoundClaimMayChange(t *testing.T) {
	t.Parallel()
	clientset := clustertest.Start(t, cluster.Config{Controllers: []string{}}).Clientset
	class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "disks"}, Provisioner: "example.test/disks", AllowVolumeExpansion: new(true)}
	if _, err := clientset.StorageV1().StorageClasses().Create(t.Context(), class, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	claims := clientset.CoreV1().PersistentVolumeClaims(metav1.NamespaceDefault)
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("5Gi")}},
	}}
	if _, err := claims.Create(t.Context(), claim, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}

	size := func(amount string) string { return `{"spec":{"resources":{"requests":{"storage":"` + amount + `"}}}}` }
	for _, step := range []struct{ subresource, patch, refusal string }{
		{patch: size("6Gi"), refusal: "spec is immutable after creation"},
		{patch: `{"spec":{"volumeName":"one","storageClassName":"disks"}}`},
		{patch: `{"spec":{"volumeName":"two"}}`, refusal: "spec is immutable after creation"},
		{patch: `{"spec":{"storageClassName":"other"}}`, refusal: "spec is immutable after creation"},
		{subresource: "status", patch: `{"status":{"capacity":{"storage":"-1"}}}`, refusal: "must be a valid resource quantity"},
		{subresource: "status", patch: `{"status":{"allocatedResources":{"cpu":"1"}}}`, refusal: `supported values: "storage"`},
		{subresource: "status", patch: `{"status":{"phase":"Bound","capacity":{"storage":"5Gi"}}}`},
		{patch: size("9Gi")},
		{patch: size("6Gi")},
		{patch: size("5Gi"), refusal: "field can not be less than status.capacity"},
	} {
		var route []string
		if step.subresource != "" {
			route = []string{step.subresource}
		}
		_, err := claims.Patch(t.Context(), claim.Name, types.MergePatchType, []byte(step.patch), metav1.PatchOptions{}, route...)
		if (err != nil) != (step.refusal != "") || !strings.Contains(fmt.Sprint(err), step.refusal) {
			t.Fatalf("%s: got %v, want refusal %q", step.patch, err, step.refusal)
		}
	}
}
