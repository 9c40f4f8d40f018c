package proxy

import (
	"bufio"
	"net"
	"net/http"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// askAgent passes a request for a pod's subresource on to a route of its node.
func (p *Proxy) askAgent(w http.ResponseWriter, r *http.Request, pod *corev1.Pod, subresource string, route *url.URL) error {
	agent, err := p.AgentOf(r.Context(), pod.Spec.NodeName)
	if err != nil {
		return err
	}
	forwarded := r.Clone(r.Context())
	// The options are those that were checked and admitted, and a form in the body must not add to them.
	forwarded.URL, forwarded.Form, forwarded.Body, forwarded.ContentLength = route, nil, http.NoBody, 0
	answer := &refusalCatcher{ResponseWriter: w}
	agent.ServeHTTP(answer, forwarded)
	return answer.refusal(subresource, pod.Name)
}

// maxRefusalBytes bounds how much of a node's error is kept.
const maxRefusalBytes = 50000

// refusalCatcher passes a node's answer on, unless it is an error, which clients expect as a Status.
type refusalCatcher struct {
	http.ResponseWriter
	code int
	text []byte
}

func (c *refusalCatcher) WriteHeader(code int) {
	if c.code = code; code < http.StatusBadRequest {
		c.ResponseWriter.WriteHeader(code)
	}
}

func (c *refusalCatcher) Write(data []byte) (int, error) {
	if c.code < http.StatusBadRequest {
		return c.ResponseWriter.Write(data)
	}
	c.text = append(c.text, data[:min(len(data), maxRefusalBytes-len(c.text))]...)
	return len(data), nil
}

func (c *refusalCatcher) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return http.NewResponseController(c.ResponseWriter).Hijack()
}

func (c *refusalCatcher) Flush() {
	if c.code < http.StatusBadRequest {
		_ = http.NewResponseController(c.ResponseWriter).Flush() // the next write reports a client that has gone
	}
}

func (c *refusalCatcher) refusal(subresource, pod string) error {
	switch text := strings.TrimSpace(string(c.text)); {
	case c.code < http.StatusBadRequest:
		return nil
	case c.code == http.StatusBadRequest:
		return apierrors.NewBadRequest(text)
	case c.code == http.StatusServiceUnavailable:
		return apierrors.NewServiceUnavailable(text)
	default:
		return apierrors.NewGenericServerResponse(c.code, "", schema.GroupResource{Resource: "pods/" + subresource}, pod, text, 0, c.code >= http.StatusInternalServerError)
	}
}
