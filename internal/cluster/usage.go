package cluster

import (
	"context"
	"net/http"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	metricsapi "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/pinnace-k8s/pinnace/internal/apiserver"
	"github.com/pinnace-k8s/pinnace/internal/apiserver/resourcemetrics"
	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/bootstrap"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/client/metrics"
)

// serveResourceMetrics serves metrics.k8s.io if the cluster has nodes or may get some, and lets all who may view pods
// read it. The role's name is not metrics-server's, so that it can be installed beside it.
func (c *Cluster) serveResourceMetrics(context.Context) error {
	if !c.hasOwnNodes() && !c.advertised.IsValid() {
		return nil
	}
	source := resourcemetrics.Source{Client: c.client, AgentOf: func(ctx context.Context, node string) (http.Handler, error) {
		return c.proxy.AgentOf(ctx, node)
	}}
	for _, computed := range source.Kinds() {
		c.api.Computed = append(c.api.Computed, computed)
		c.api.Discovery.Add(computed.Kind)
	}
	c.startWith(bootstrap.Object{Resource: client.ClusterRoles.Resource, Wanted: &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: "system:pinnace:metrics-reader", Labels: map[string]string{"rbac.authorization.k8s.io/aggregate-to-view": "true"}},
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{metricsapi.GroupName}, Resources: []string{"nodes", "pods"}, Verbs: []string{"get", "list"}}},
	}})
	return nil
}

// Metrics reads the metrics APIs in the process. It acts as the autoscaler, whom the servers of APIServices allow that.
func (c *Cluster) Metrics() *metrics.Reader {
	return metrics.InProcess(c.apiFor("horizontal-pod-autoscaler"))
}

// apiFor is the API, aggregated servers included, as a controller's account sees it.
func (c *Cluster) apiFor(account string) http.Handler {
	identity := client.ControllerIdentity(account)
	api := sync.OnceValue(func() http.Handler {
		return apiserver.NewInternal(c.api, &user.DefaultInfo{Name: identity.User, Groups: identity.Groups}, c.aggregate)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !c.serving.Load() {
			respond.Error(w, r, apierrors.NewServiceUnavailable("the API server is starting"))
			return
		}
		api().ServeHTTP(w, r)
	})
}
