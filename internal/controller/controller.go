// Package controller defines what a built-in controller is given. Each controller is a subpackage, and package
// manager starts them.
package controller

import (
	"context"
	"log/slog"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/auth/pki"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/client/metrics"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/membership"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// Env is a controller's whole world.
type Env struct {
	Client  client.Interface // acts as the controller's service account
	Queues  *queue.Group
	Clock   clock.PassiveClock // workload time, the same that Queues uses
	Log     *slog.Logger
	Release *release.Release
	RootCA  []byte // in PEM, for pods that call the API
	Schemas Schemas
	Options Options
	// Metrics reads what pods use, and the other metrics APIs. Without it nothing is autoscaled.
	Metrics *metrics.Reader
	// Aggregated reaches the servers of APIServices as the namespace controller. Without it, their objects are left alone.
	Aggregated *rest.Config
	// Authority signs certificate requests, and LegacyToken makes the token for a Secret. Without them, neither is done.
	Authority   *pki.Authority
	LegacyToken func(account *corev1.ServiceAccount, secret string) (string, error)
}

// Schemas describes the kinds that are served now, in every version.
type Schemas interface {
	KindOf(resource schema.GroupVersionResource) (kind schema.GroupVersionKind, served bool)
	ResolveSchema(kind schema.GroupVersionKind) (*spec.Schema, error)
}

// Options are the settings that kube-controller-manager takes as flags. The zero value works.
type Options struct {
	// Workers says, by kind, how many objects are synced at once, as --concurrent-daemonset-syncs does for "DaemonSet".
	Workers map[string]int
	// NodeMonitorGracePeriod is how long a node may be silent, in real time. Zero means 50 seconds.
	NodeMonitorGracePeriod time.Duration
	// ClusterCIDRs are the ranges, one for each IP family, that nodes get their pod CIDRs from. Nil means 10.244.0.0/16.
	ClusterCIDRs []netip.Prefix
	// Machines are what nodes on other machines are told. Nil means that none can reach the cluster.
	Machines *membership.Settings
	// TerminatedPodThreshold is how many finished pods are kept. Zero means 12500, and less than zero all.
	TerminatedPodThreshold int
	// Autoscaler tunes HorizontalPodAutoscalers.
	Autoscaler AutoscalerOptions
}

// Now is workload time in whole seconds, as the API keeps it.
func (e Env) Now() metav1.Time { return metav1.NewTime(e.Clock.Now().Truncate(time.Second)) }

// Recorder returns a recorder of events that name this component as their source.
func (e Env) Recorder(component string) *events.Recorder {
	return events.NewRecorder(e.Client, e.Queues, e.Clock, corev1.EventSource{Component: component})
}

// Definition describes one controller.
type Definition struct {
	Name           string   // as in --controllers, such as "deployment-controller"
	Aliases        []string // upstream's older names, such as "deployment"
	ServiceAccount string
	// Start subscribes and returns. All work runs on queues of env.Queues, until ctx ends.
	Start func(ctx context.Context, env Env) error
}
