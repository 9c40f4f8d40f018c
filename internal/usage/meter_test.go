package usage

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	resourcev1beta1 "github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

func init() { _ = flag.Set("rapid.seed", "1") } // the command line overrides it

func defaultRelease(t *testing.T) *release.Release {
	r, err := release.New(release.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func limiting(entry corev1.ResourceName, scopes ...corev1.ResourceQuotaScope) *corev1.ResourceQuota {
	return &corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{entry: count(1)}, Scopes: scopes}}
}

func TestMeterFollowsChangesAndTime(t *testing.T) {
	r := defaultRelease(t)
	rapid.Check(t, func(t *rapid.T) {
		var meter Meter
		now, quota, pods, version := time.Unix(0, 0), limiting(corev1.ResourceCPU), map[types.UID]client.Object{}, 0
		anyUID := rapid.SampledFrom([]types.UID{"a", "b", "c"})
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				version++
				pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: anyUID.Draw(t, "uid"), ResourceVersion: fmt.Sprint(version)}}
				pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceCPU: count(rapid.Int64Range(1, 9).Draw(t, "cpu"))},
				}}}
				if rapid.Bool().Draw(t, "deleted") {
					pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(metav1.NewTime(now)), new(int64(2))
				}
				pods[pod.UID] = pod
			},
			"remove": func(t *rapid.T) { delete(pods, anyUID.Draw(t, "uid")) },
			"wait":   func(*rapid.T) { now = now.Add(time.Second) },
			"rescope": func(t *rapid.T) {
				quota = limiting(corev1.ResourceCPU, rapid.SampledFrom([]corev1.ResourceQuotaScope{"Terminating", "NotTerminating"}).Draw(t, "scope"))
			},
			"read": func(t *rapid.T) {
				var cpus int64
				var expires time.Time
				for _, obj := range pods {
					pod := obj.(*corev1.Pod)
					if deleted := pod.DeletionTimestamp; deleted != nil {
						end := deleted.Add(2 * time.Second)
						if !end.After(now) {
							continue
						}
						if expires.IsZero() || end.Before(expires) {
							expires = end
						}
					}
					if !slices.Contains(quota.Spec.Scopes, "Terminating") {
						cpus += pod.Spec.Containers[0].Resources.Requests.Cpu().Value()
					}
				}
				got := meter.Read(r, quota, client.Pods.GroupResource(), slices.Collect(maps.Values(pods)), now)
				if got.Used.Cpu().Value() != cpus || !got.Expires.Equal(expires) {
					t.Fatalf("got %s until %v, want %d until %v", got.Used.Cpu(), got.Expires, cpus, expires)
				}
			},
		})
	})
}

func TestDeviceClaimsCountByClass(t *testing.T) {
	const entry = "gpu.deviceclass.resource.k8s.io/devices"
	claim := &resourcev1beta1.ResourceClaim{}
	claim.Spec.Devices.Requests = []resourcev1beta1.DeviceRequest{
		{DeviceClassName: "gpu", AllocationMode: "ExactCount", Count: 2},
		{DeviceClassName: "gpu", AllocationMode: "All"},
		{DeviceClassName: "nic", AllocationMode: "ExactCount", Count: 1},
	}
	of, _ := ResourceFor(entry)
	if got := Of(defaultRelease(t), limiting(entry), of, claim, time.Time{}); len(got) != 1 || got.Name(entry, resource.DecimalSI).Value() != 34 {
		t.Errorf("got %v, want 34 devices", got)
	}
}
