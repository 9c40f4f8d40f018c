package access

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/auth/rbac"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

// BenchmarkDefaultRoles compares a whole start, which seeds the roles, with only creating them the ordinary way.
func BenchmarkDefaultRoles(b *testing.B) {
	config := cluster.Config{Controllers: []string{}}
	b.Run("start", func(b *testing.B) {
		for b.Loop() {
			must(0, must(cluster.Start(b.Context(), config))(b).Close())(b)
		}
	})
	b.Run("create", func(b *testing.B) {
		c := clustertest.Start(b, config)
		for b.Loop() {
			for _, d := range rbac.Defaults(c.Release()) {
				b.StopTimer()
				must(0, c.Client().Delete(b.Context(), d.Resource, d.Object.GetNamespace(), d.Object.GetName(), metav1.DeleteOptions{}))(b)
				b.StartTimer()
				must(c.Client().Create(b.Context(), d.Resource, d.Object))(b)
			}
		}
	})
}
