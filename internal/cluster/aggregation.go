package cluster

import (
	"context"
	"encoding/json"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/aggregator"
	"github.com/pinnace-k8s/pinnace/internal/apiserver/discovery"
	"github.com/pinnace-k8s/pinnace/internal/apiserver/proxy"
	"github.com/pinnace-k8s/pinnace/internal/bootstrap"
	"github.com/pinnace-k8s/pinnace/internal/client"
)

const frontProxyUser = "front-proxy-client"

func (c *Cluster) startAggregation(ctx context.Context) error {
	c.api.Discovery = discovery.NewHandler(c.registry)
	running, err := aggregator.Start(ctx, aggregator.Config{
		Client: c.client, Registry: c.registry, Discovery: c.api.Discovery, Queues: c.queues, Clock: c.config.Clock,
		Resolver: proxy.ServiceResolver{Client: c.client}, Identity: c.frontProxy.ClientCertificate(frontProxyUser),
	})
	if err != nil {
		return err
	}
	c.aggregate = running.Filter
	c.api.Authorized = append(c.api.Authorized, c.aggregate)
	c.startWith(extensionAuthentication(c.clientCAs, c.frontProxy.PEM))
	return c.whenLeading(ctx, running.Lead)
}

// extensionAuthentication is where aggregated servers learn whom to trust.
func extensionAuthentication(clientCA, frontProxyCA []byte) bootstrap.Object {
	list := func(value string) string {
		text, _ := json.Marshal([]string{value}) // a string cannot fail
		return string(text)
	}
	data := map[string]string{
		"client-ca-file":                     string(clientCA),
		"requestheader-client-ca-file":       string(frontProxyCA),
		"requestheader-allowed-names":        list(frontProxyUser),
		"requestheader-username-headers":     list(aggregator.UserHeader),
		"requestheader-group-headers":        list(aggregator.GroupHeader),
		"requestheader-extra-headers-prefix": list(aggregator.ExtraHeaderPrefix),
	}
	return bootstrap.Object{
		Resource: client.ConfigMaps.Resource,
		Wanted:   &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "extension-apiserver-authentication"}, Data: data},
		Repair:   bootstrap.Enforce(func(existing *corev1.ConfigMap) { existing.Data = maps.Clone(data) }),
	}
}
