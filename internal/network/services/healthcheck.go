package services

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
)

// health is what a Service's healthCheckNodePort tells an outside load balancer. Port 0 means that there is none.
type health struct {
	port           int32
	localEndpoints int
}

// readyHere counts a Service's ready endpoints on this node.
func (n Node) readyHere(endpointSlices []*discoveryv1.EndpointSlice) int {
	ready := map[string]bool{}
	for _, slice := range endpointSlices {
		for _, endpoint := range slice.Endpoints {
			if len(onlyIPv4(endpoint.Addresses...)) > 0 && ptr.Deref(endpoint.NodeName, "") == n.Name && ptr.Deref(endpoint.Conditions.Ready, true) {
				ready[endpoint.Addresses[0]] = true
			}
		}
	}
	return len(ready)
}

// A healthCheck answers for one Service.
type healthCheck struct {
	owner
	port           int32
	localEndpoints atomic.Int64
	stop           func()
}

type healthChecks map[owner]*healthCheck

// set opens, updates or closes a Service's port. What is open when ctx ends is closed.
func (checks healthChecks) set(ctx context.Context, o owner, wanted health) error {
	if check := checks[o]; check != nil {
		if check.port == wanted.port {
			check.localEndpoints.Store(int64(wanted.localEndpoints))
			return nil
		}
		check.stop()
		delete(checks, o)
	}
	if wanted.port == 0 {
		return nil
	}
	listener, err := net.Listen("tcp4", fmt.Sprint(":", wanted.port))
	if err != nil {
		return fmt.Errorf("cannot answer on healthCheckNodePort: %w; stop the program that listens there, or choose another port", err)
	}
	check := &healthCheck{owner: o, port: wanted.port}
	check.localEndpoints.Store(int64(wanted.localEndpoints))
	server := &http.Server{Handler: check, ReadTimeout: 10 * time.Second}
	closeAll := func() { _, _ = server.Close(), listener.Close() } // The server may not have the listener yet.
	release := context.AfterFunc(ctx, closeAll)
	check.stop = func() {
		release()
		closeAll()
	}
	checks[o] = check
	go func() { _ = server.Serve(listener) }()
	return nil
}

func (check *healthCheck) ServeHTTP(response http.ResponseWriter, _ *http.Request) {
	count := check.localEndpoints.Load()
	response.Header().Set("Content-Type", "application/json")
	response.Header().Set("X-Load-Balancing-Endpoint-Weight", strconv.FormatInt(count, 10))
	if count == 0 {
		response.WriteHeader(http.StatusServiceUnavailable)
	}
	fmt.Fprintf(response, `{"service": {"namespace": %q, "name": %q}, "localEndpoints": %d, "serviceProxyHealthy": true}`, check.namespace, check.name, count)
}
