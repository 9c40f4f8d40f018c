package policy

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

// BenchmarkCreatePod creates pods in process, in one namespace, with no scheduler.
func BenchmarkCreatePod(b *testing.B) {
	for _, c := range []struct {
		name     string
		disabled []string
		rules    []string
	}{
		{name: "plugins off", disabled: []string{"MutatingAdmissionWebhook", "ValidatingAdmissionPolicy", "ValidatingAdmissionWebhook", "ResourceQuota"}},
		{name: "no rules"},
		{name: "policy", rules: []string{hygienePolicy(), binding("hygiene", "validationActions: [Deny]")}},
		{name: "quota", rules: []string{`{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {cpu: 1M, pods: 1M}}}`}},
	} {
		b.Run(c.name, func(b *testing.B) {
			running := clustertest.Start(b, cluster.Config{Controllers: []string{"serviceaccount"}, DisableAdmission: c.disabled})
			a := connect(b, running.RESTConfig())
			for _, rule := range c.rules {
				a.create("%s", rule)
			}
			sent := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}
			a.check(yaml.Unmarshal([]byte(pod("p", tidyPod)), sent))
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				sent.Name = fmt.Sprint("p", i)
				_, err := client.Pods.On(running.Client()).Create(b.Context(), sent)
				a.check(err)
			}
		})
	}
}
