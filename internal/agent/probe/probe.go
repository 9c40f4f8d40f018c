// Package probe carries out the HTTP, TCP and gRPC checks of probes and lifecycle hooks.
package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

const (
	maxBody      = 10 << 10
	maxRedirects = 10
)

// Target is the container that is checked. Each check lasts until its context ends, and returns nil if it passed.
type Target struct {
	IP        string
	Ports     []corev1.ContainerPort
	UserAgent string
}

func (t Target) address(host string, port intstr.IntOrString) (string, error) {
	number := port.IntValue()
	for _, named := range t.Ports {
		if port.Type == intstr.String && named.Name == port.StrVal {
			number = int(named.ContainerPort)
		}
	}
	if number <= 0 {
		return "", fmt.Errorf("the container has no port named %q", port.StrVal)
	}
	return net.JoinHostPort(cmp.Or(host, t.IP), strconv.Itoa(number)), nil
}

// TCP passes if a connection can be made.
func (t Target) TCP(ctx context.Context, action *corev1.TCPSocketAction) error {
	address, err := t.address(action.Host, action.Port)
	if err != nil {
		return err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}

// HTTP passes on a status from 200 to 399.
func (t Target) HTTP(ctx context.Context, action *corev1.HTTPGetAction) error {
	code, err := t.Get(ctx, action)
	if err == nil && (code < http.StatusOK || code >= http.StatusBadRequest) {
		return fmt.Errorf("HTTP probe failed with statuscode: %d", code)
	}
	return err
}

// Get sends the request and returns the status code. It follows redirects only within the same host.
func (t Target) Get(ctx context.Context, action *corev1.HTTPGetAction) (int, error) {
	request, err := t.request(ctx, action)
	if err != nil {
		return 0, err
	}
	client := http.Client{
		// A container's certificate cannot name its address, so Kubernetes defines probes as not verifying it.
		Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if next.URL.Hostname() != request.URL.Hostname() {
				return http.ErrUseLastResponse
			}
			if len(via) >= maxRedirects {
				return errors.New("stopped after 10 redirects")
			}
			return nil
		},
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, io.LimitReader(response.Body, maxBody))
	return response.StatusCode, err
}

func (t Target) request(ctx context.Context, action *corev1.HTTPGetAction) (*http.Request, error) {
	address, err := t.address(action.Host, action.Port)
	if err != nil {
		return nil, err
	}
	location, err := url.Parse(action.Path)
	if err != nil {
		location = &url.URL{Path: action.Path}
	}
	location.Scheme, location.Host = strings.ToLower(string(cmp.Or(action.Scheme, corev1.URISchemeHTTP))), address
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location.String(), nil)
	if err != nil {
		return nil, err
	}
	for _, header := range action.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	for name, value := range map[string]string{"User-Agent": t.UserAgent, "Accept": "*/*"} {
		if _, given := request.Header[name]; !given {
			request.Header.Set(name, value)
		}
	}
	if request.Header.Get("Accept") == "" {
		request.Header.Del("Accept")
	}
	request.Host = request.Header.Get("Host")
	return request, nil
}

// GRPC passes if the standard health service answers SERVING.
func (t Target) GRPC(ctx context.Context, action *corev1.GRPCAction) error {
	address, err := t.address("", intstr.FromInt32(action.Port))
	if err != nil {
		return err
	}
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUserAgent(t.UserAgent), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer conn.Close()
	answer, err := health.NewHealthClient(conn).Check(ctx, &health.HealthCheckRequest{Service: ptr.Deref(action.Service, "")})
	switch {
	case status.Code(err) == codes.Unimplemented:
		return fmt.Errorf("error: this server does not implement the grpc health protocol (grpc.health.v1.Health): %s", status.Convert(err).Message())
	case status.Code(err) == codes.Unavailable:
		return fmt.Errorf("failed to connect service %q: %s", address, status.Convert(err).Message())
	case err != nil:
		return fmt.Errorf("error: health rpc probe failed: %w", err)
	case answer.GetStatus() != health.HealthCheckResponse_SERVING:
		return fmt.Errorf("service unhealthy (responded with %q)", answer.GetStatus())
	}
	return nil
}
