package core

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

var componentStatus = kinds.Define(kinds.Spec[*corev1.ComponentStatus]{
	Info: kinds.Info{
		GroupVersion: corev1.SchemeGroupVersion, Name: "ComponentStatus", Resource: "componentstatuses",
		ShortNames: []string{"cs"}, Transient: true, Deprecation: "v1 ComponentStatus is deprecated in v1.19+",
	},
	Rules: kinds.Rules[*corev1.ComponentStatus]{Verbs: []string{"get", "list"}},
	Columns: []kinds.Column[*corev1.ComponentStatus]{
		kinds.NameColumn[*corev1.ComponentStatus](),
		{Name: "Status", Description: "Status of the component conditions", Cell: func(c *corev1.ComponentStatus, _ time.Time) any {
			switch condition := healthOf(c); {
			case condition.Type == "":
				return "Unknown"
			case condition.Status == corev1.ConditionTrue:
				return "Healthy"
			}
			return "Unhealthy"
		}},
		{Name: "Message", Description: "Message of the component conditions", Cell: func(c *corev1.ComponentStatus, _ time.Time) any {
			return healthOf(c).Message
		}},
		{Name: "Error", Description: "Error of the component conditions", Cell: func(c *corev1.ComponentStatus, _ time.Time) any {
			return healthOf(c).Error
		}},
	},
})

func healthOf(c *corev1.ComponentStatus) corev1.ComponentCondition {
	for _, condition := range c.Conditions {
		if condition.Type == corev1.ComponentHealthy {
			return condition
		}
	}
	return corev1.ComponentCondition{}
}
