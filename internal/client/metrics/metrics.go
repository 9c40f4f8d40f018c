// Package metrics reads the metrics APIs, whose objects are computed for each request and cannot be watched. They may
// be served by Pinnace itself or by the server of an APIService.
package metrics

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/pinnace-k8s/pinnace/internal/loopback"
)

// A Reader asks the API server anew on each call. Its errors are API status errors, if the server answered.
type Reader struct {
	server *url.URL
	http   *http.Client
}

// InProcess returns a reader whose requests go straight to a handler.
func InProcess(api http.Handler) *Reader {
	return &Reader{server: &url.URL{Path: "/"}, http: &http.Client{Transport: loopback.Transport{Handler: api}}}
}

// OverHTTP returns a reader for any API server.
func OverHTTP(config *rest.Config) (*Reader, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	connection, err := rest.HTTPClientFor(config)
	return &Reader{server: server, http: connection}, err
}

// Pods returns the CPU and memory that the selected pods of a namespace use. A pod that has not been measured, as when
// it does not run, is left out. If nothing serves metrics.k8s.io, the error is NotFound.
func (r *Reader) Pods(ctx context.Context, namespace string, selector labels.Selector) ([]metricsv1beta1.PodMetrics, error) {
	var list metricsv1beta1.PodMetricsList
	route := path.Join("/apis", metricsv1beta1.SchemeGroupVersion.String(), "namespaces", namespace, "pods")
	err := r.Get(ctx, route, url.Values{"labelSelector": {selector.String()}}, &list)
	return list.Items, err
}

// Get decodes the JSON at a route, such as one of custom.metrics.k8s.io.
func (r *Reader) Get(ctx context.Context, route string, query url.Values, into any) error {
	target := *r.server
	target.Path, target.RawQuery = path.Join(target.Path, route), query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json")
	response, err := r.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return refusal(response.StatusCode, route, body)
	}
	if err := json.Unmarshal(body, into); err != nil {
		return fmt.Errorf("cannot read the answer from %s: %w", route, err)
	}
	return nil
}

// refusal names the resource as client-go does, since users know these messages from an autoscaler's events.
func refusal(code int, route string, body []byte) error {
	var status metav1.Status
	if json.Unmarshal(body, &status) == nil && status.Kind == "Status" {
		return &apierrors.StatusError{ErrStatus: status}
	}
	group, _, _ := strings.Cut(strings.TrimPrefix(route, "/apis/"), "/")
	resource := schema.GroupResource{Group: group, Resource: path.Base(route)}
	return apierrors.NewGenericServerResponse(code, "get", resource, "", strings.TrimSpace(string(body)), 0, true)
}
