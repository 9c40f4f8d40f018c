package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

var definitions = client.Resource{GroupVersionResource: apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"), Kind: crdKind}

// ServeWebhooks serves a handler over TLS on loopback until Close. It applies the webhook configurations among the
// manifests, and then points at the handler every webhook that names a Service or a handler served in this way.
func (c *Cluster) ServeWebhooks(ctx context.Context, handler http.Handler, manifests []string) error {
	documents, err := readKinds(manifests, client.MutatingWebhookConfigurations.Kind, client.ValidatingWebhookConfigurations.Kind)
	if err != nil {
		return err
	}
	address, err := c.serveLocally(handler)
	if err != nil {
		return err
	}
	if err := c.applyAll(ctx, documents, func(warning string) { c.log.Warn(warning) }); err != nil {
		return err
	}
	r := redirection{client: c.client, address: address, authority: c.authority.PEM}
	for _, resource := range []client.Resource{client.MutatingWebhookConfigurations.Resource, client.ValidatingWebhookConfigurations.Resource, definitions} {
		if err := r.redirectAll(ctx, resource); err != nil {
			return err
		}
	}
	if r.count == 0 {
		return errors.New("no webhook in the cluster names a Service, so none would call the handler: give the folder of the webhook configurations")
	}
	return nil
}

func (c *Cluster) serveLocally(handler http.Handler) (address string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	server := &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(c.log.Handler(), slog.LevelDebug), ReadHeaderTimeout: time.Minute,
		TLSConfig: &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: c.authority.ServingCertificates(nil)},
	}
	c.onClose(func() error {
		defer listener.Close() // the server closes it too, if it has begun
		return server.Close()
	})
	go server.ServeTLS(listener, "", "") //nolint:errcheck // it ends with Close
	return listener.Addr().String(), nil
}

// redirection points webhooks at a local address.
type redirection struct {
	client    client.Interface
	address   string
	authority []byte
	count     int
}

func (r *redirection) redirectAll(ctx context.Context, resource client.Resource) error {
	objects, err := r.client.List(ctx, resource, "")
	if err != nil {
		return err
	}
	for _, obj := range objects {
		var patch []map[string]any
		for place, target := range targetsOf(obj) {
			if path, ours := r.pathOf(target); ours {
				local := registrationv1.WebhookClientConfig{URL: new("https://" + r.address + path), CABundle: r.authority}
				patch = append(patch, map[string]any{"op": "replace", "path": place, "value": local})
			}
		}
		if len(patch) == 0 {
			continue
		}
		data, err := json.Marshal(patch)
		if err == nil {
			_, err = r.client.Patch(ctx, resource, "", "", obj.GetName(), types.JSONPatchType, data)
		}
		if err != nil {
			return fmt.Errorf("%s %q: %w", resource.Kind, obj.GetName(), err)
		}
		r.count += len(patch)
	}
	return nil
}

func (r *redirection) pathOf(target registrationv1.WebhookClientConfig) (path string, ours bool) {
	if target.Service != nil {
		return ptr.Deref(target.Service.Path, ""), true
	}
	location, err := url.Parse(ptr.Deref(target.URL, ""))
	if err != nil {
		return "", false
	}
	return location.Path, bytes.Equal(target.CABundle, r.authority)
}

// targetsOf returns where an object's webhooks are called, by the JSON pointer of each such field.
func targetsOf(obj client.Object) map[string]registrationv1.WebhookClientConfig {
	targets := map[string]registrationv1.WebhookClientConfig{}
	const admissionTarget = "/webhooks/%d/clientConfig"
	switch obj := obj.(type) {
	case *registrationv1.MutatingWebhookConfiguration:
		for i := range obj.Webhooks {
			targets[fmt.Sprintf(admissionTarget, i)] = obj.Webhooks[i].ClientConfig
		}
	case *registrationv1.ValidatingWebhookConfiguration:
		for i := range obj.Webhooks {
			targets[fmt.Sprintf(admissionTarget, i)] = obj.Webhooks[i].ClientConfig
		}
	case *apiextensionsv1.CustomResourceDefinition:
		if conversion := obj.Spec.Conversion; conversion != nil && conversion.Webhook != nil && conversion.Webhook.ClientConfig != nil {
			config := conversion.Webhook.ClientConfig
			target := registrationv1.WebhookClientConfig{URL: config.URL, CABundle: config.CABundle}
			if config.Service != nil {
				target.Service = &registrationv1.ServiceReference{Path: config.Service.Path}
			}
			targets["/spec/conversion/webhook/clientConfig"] = target
		}
	}
	return targets
}
