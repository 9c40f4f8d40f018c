package horizontalscaling

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
)

// claims holds the selector that each autoscaler's target had in its last round. The zero value is empty.
type claims struct {
	mu        sync.Mutex
	selectors map[controller.Key]labels.Selector
}

func (c *claims) put(hpa *autoscaler, selector labels.Selector) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.selectors == nil {
		c.selectors = map[controller.Key]labels.Selector{}
	}
	c.selectors[controller.KeyOf(hpa)] = selector
}

func (c *claims) drop(hpa *autoscaler) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.selectors, controller.KeyOf(hpa))
}

// on names those of a namespace's autoscalers that select any of the pods.
func (c *claims) on(pods []*corev1.Pod, autoscalers []*autoscaler) (names []string) {
	for _, hpa := range autoscalers {
		key := controller.KeyOf(hpa)
		c.mu.Lock()
		selector := c.selectors[key]
		c.mu.Unlock()
		if selector != nil && slices.ContainsFunc(pods, ownership.Matching[*corev1.Pod](selector)) {
			names = append(names, key.String())
		}
	}
	return names
}
