package cluster

import (
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/pinnace-k8s/pinnace/internal/apiserver"
	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/client/metrics"
)

// metricsReader acts as the autoscaler, whom the servers of APIServices allow to read metrics.
func (c *Cluster) metricsReader() *metrics.Reader {
	identity := client.ControllerIdentity("horizontal-pod-autoscaler")
	api := sync.OnceValue(func() http.Handler {
		return apiserver.NewInternal(c.api, &user.DefaultInfo{Name: identity.User, Groups: identity.Groups}, c.aggregate)
	})
	return metrics.InProcess(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !c.serving.Load() {
			respond.Error(w, r, apierrors.NewServiceUnavailable("the API server is starting"))
			return
		}
		api().ServeHTTP(w, r)
	}))
}
