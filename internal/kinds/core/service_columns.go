package core

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

func serviceColumns() []kinds.Column[*corev1.Service] {
	doc := corev1.ServiceSpec{}.SwaggerDoc()
	return []kinds.Column[*corev1.Service]{
		kinds.NameColumn[*corev1.Service](),
		{Name: "Type", Description: doc["type"], Cell: func(s *corev1.Service, _ time.Time) any { return string(s.Spec.Type) }},
		{Name: "Cluster-IP", Description: doc["clusterIP"], Cell: func(s *corev1.Service, _ time.Time) any {
			return kinds.OrNone(s.Spec.ClusterIP)
		}},
		{Name: "External-IP", Description: doc["externalIPs"], Cell: serviceExternalCell},
		{Name: "Port(s)", Description: doc["ports"], Cell: servicePortsCell},
		kinds.AgeColumn[*corev1.Service](),
		{Name: "Selector", Priority: 1, Description: doc["selector"], Cell: func(s *corev1.Service, _ time.Time) any {
			return labels.FormatLabels(s.Spec.Selector)
		}},
	}
}

func serviceExternalCell(s *corev1.Service, _ time.Time) any {
	if !hasClusterIP(&s.Spec) {
		return s.Spec.ExternalName
	}
	balancers := sets.New[string]()
	for _, entry := range s.Status.LoadBalancer.Ingress {
		balancers.Insert(cmp.Or(entry.IP, entry.Hostname))
	}
	addresses := strings.Join(append(sets.List(balancers.Delete("")), s.Spec.ExternalIPs...), ",")
	if isLoadBalancer(&s.Spec) {
		return cmp.Or(addresses, "<pending>")
	}
	return kinds.OrNone(addresses)
}

func servicePortsCell(s *corev1.Service, _ time.Time) any {
	var ports []string
	for _, port := range s.Spec.Ports {
		if port.NodePort > 0 {
			ports = append(ports, fmt.Sprintf("%d:%d/%s", port.Port, port.NodePort, port.Protocol))
		} else {
			ports = append(ports, fmt.Sprintf("%d/%s", port.Port, port.Protocol))
		}
	}
	return kinds.OrNone(strings.Join(ports, ","))
}
