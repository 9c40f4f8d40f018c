package controllers

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
)

// A new cluster goes through many states in a moment, and writing each of them would be most of the work. So for
// launchTime, or until it is available, its statuses are written only every statusDelay.
const (
	launchTime  = time.Minute
	statusDelay = 3 * time.Second
)

func (p *pass) launching() bool {
	return !deleting(p.cluster) && !api.Holds(p.cluster, clusterv1.AvailableCondition) && p.Clock.Since(p.cluster.CreationTimestamp.Time) < launchTime
}

// saveSpec leaves an object that cannot be saved out of the rest of the pass.
func (p *pass) saveSpec(obj metav1.Object) error {
	_, err := p.tracked[obj].SaveSpec(p.ctx, p.Client)
	if err != nil {
		delete(p.tracked, obj)
	}
	return err
}

// saveAll writes the Cluster last, so that whoever has waited for it finds the rest in place.
func (p *pass) saveAll(wasLaunching bool) {
	since, _ := p.withheld.LoadOrStore(p.key, p.Clock.Now())
	due := since.(time.Time).Add(statusDelay)
	withhold, withheld := wasLaunching && p.launching() && p.Clock.Now().Before(due), false
	save := func(t *api.Tracked) {
		// The Cluster learns from the stored control plane that its workers can begin.
		if !withhold || t.Resource == api.KubeadmControlPlanes && api.Holds(t.Object, clusterv1.AvailableCondition) {
			p.errs = append(p.errs, t.Save(p.ctx, p.Client))
			return
		}
		changed, err := t.SaveSpec(p.ctx, p.Client)
		withheld, p.errs = withheld || changed, append(p.errs, err)
	}
	for _, t := range p.tracked {
		if t.Resource != api.Clusters {
			save(t)
		}
	}
	if t := p.tracked[p.cluster]; t != nil {
		save(t)
	}
	if withheld {
		p.wakeAt = controller.Earliest(p.wakeAt, due)
	} else {
		p.withheld.Delete(p.key)
	}
}
