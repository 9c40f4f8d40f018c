package plugins

import (
	"context"
	"errors"
	"math"

	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/pinnace-k8s/pinnace/scheduling"
)

// capacityScoring is volumeBinding that also ranks nodes by how much of their storage a pod's waiting claims would take.
type capacityScoring struct {
	volumeBinding
	shape []configv1.UtilizationShapePoint
	// provisioned says that the capacity which drivers publish counts, and not only that of existing volumes.
	provisioned bool
}

// withScoring adds the scoring that the gates ask for. The older gate prefers the tightest fit, and the newer the most room.
func (p volumeBinding) withScoring(shape []configv1.UtilizationShapePoint) (scheduling.Plugin, error) {
	scoring := capacityScoring{volumeBinding: p, provisioned: p.Env.Release.Enabled("StorageCapacityScoring")}
	switch {
	case scoring.provisioned:
		scoring.shape = []configv1.UtilizationShapePoint{{Utilization: 0, Score: maxShapeScore}, {Utilization: 100, Score: 0}}
	case p.Env.Release.Enabled("VolumeCapacityPriority"):
		scoring.shape = []configv1.UtilizationShapePoint{{Utilization: 0, Score: 0}, {Utilization: 100, Score: maxShapeScore}}
	case len(shape) > 0:
		return nil, errors.New("shape needs the feature gate StorageCapacityScoring or VolumeCapacityPriority: turn one on, or remove it")
	default:
		return p, nil
	}
	if len(shape) > 0 {
		scoring.shape = shape
	}
	return scoring, checkShape(scoring.shape)
}

func (p capacityScoring) Score(ctx context.Context, pod *scheduling.Pod, nodes []*scheduling.Node, scores []int64) error {
	needs, err := p.needsOf(ctx, pod.Pod)
	if needs == nil {
		return err
	}
	for i, node := range nodes {
		var sum int64
		shares := p.sharesOn(needs, node)
		for _, share := range shares {
			percent := int64(100)
			if share.wanted < share.offered {
				percent = int64(float64(share.wanted) * 100 / float64(share.offered))
			}
			sum += along(p.shape, percent)
		}
		if len(shares) > 0 {
			scores[i] = int64(math.Round(float64(sum) / float64(len(shares))))
		}
	}
	return nil
}

// share is in bytes.
type share struct{ wanted, offered int64 }

// sharesOn gives, by class, what the claims would take of existing volumes, or if they take none, of published capacity.
func (p capacityScoring) sharesOn(needs *volumeNeeds, node *scheduling.Node) map[string]share {
	existing, published := map[string]share{}, map[string]share{}
	matches, _ := needs.planFor(node.Node)
	for i, m := range matches {
		need := &needs.unbound[i]
		class, wanted := need.class.Name, need.Spec.Resources.Requests.Storage().Value()
		if m.volume != nil {
			existing[class] = share{existing[class].wanted + wanted, existing[class].offered + m.volume.Spec.Capacity.Storage().Value()}
		} else if capacity := need.capacityFor(node.Node); p.provisioned && capacity != nil && capacity.Capacity != nil {
			published[class] = share{published[class].wanted + wanted, capacity.Capacity.Value()}
		}
	}
	if len(existing) > 0 {
		return existing
	}
	return published
}
