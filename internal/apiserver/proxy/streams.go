package proxy

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

// Exec serves pods/exec.
func (p *Proxy) Exec(w http.ResponseWriter, r *http.Request, t registry.Target, _ string) error {
	query := r.URL.Query()
	o := &corev1.PodExecOptions{
		TypeMeta: optionsType("PodExecOptions"), Container: query.Get("container"), Command: query["command"],
		Stdin: isSet(query, "stdin"), Stdout: isSet(query, "stdout"), Stderr: isSet(query, "stderr"), TTY: isSet(query, "tty"),
	}
	return p.connect(w, r, t, o, "exec", func(pod *corev1.Pod) (string, url.Values, error) {
		container, err := chooseContainer(pod, o.Container)
		query := streamQuery(o.Stdin, o.Stdout, o.Stderr, o.TTY)
		query[corev1.ExecCommandParam] = o.Command
		return "/" + container, query, err
	})
}

// Attach serves pods/attach.
func (p *Proxy) Attach(w http.ResponseWriter, r *http.Request, t registry.Target, _ string) error {
	query := r.URL.Query()
	o := &corev1.PodAttachOptions{
		TypeMeta: optionsType("PodAttachOptions"), Container: query.Get("container"),
		Stdin: isSet(query, "stdin"), Stdout: isSet(query, "stdout"), Stderr: isSet(query, "stderr"), TTY: isSet(query, "tty"),
	}
	return p.connect(w, r, t, o, "attach", func(pod *corev1.Pod) (string, url.Values, error) {
		container, err := chooseContainer(pod, o.Container)
		return "/" + container, streamQuery(o.Stdin, o.Stdout, o.Stderr, o.TTY), err
	})
}

// PortForward serves pods/portforward.
func (p *Proxy) PortForward(w http.ResponseWriter, r *http.Request, t registry.Target, _ string) error {
	o := &corev1.PodPortForwardOptions{TypeMeta: optionsType("PodPortForwardOptions")}
	for _, list := range r.URL.Query()["ports"] {
		for text := range strings.SplitSeq(list, ",") {
			port, err := strconv.ParseUint(text, 10, 16)
			if err != nil {
				return apierrors.NewBadRequest(fmt.Sprintf("cannot convert to []int32: %v", err))
			}
			o.Ports = append(o.Ports, int32(port))
		}
	}
	return p.connect(w, r, t, o, "portForward", func(*corev1.Pod) (string, url.Values, error) {
		query := url.Values{}
		for _, port := range o.Ports {
			query.Add(corev1.PortHeader, strconv.Itoa(int(port)))
		}
		return "", query, nil
	})
}

// connect passes an upgrade on to a route of the pod's node. locate runs after admission, which may change the options.
func (p *Proxy) connect(w http.ResponseWriter, r *http.Request, t registry.Target, options runtime.Object, route string, locate func(*corev1.Pod) (subpath string, query url.Values, err error)) error {
	if r.Method != http.MethodGet && r.Method != http.MethodPost {
		return respond.NoSuchMethod()
	}
	if err := p.Registry.AdmitStream(r.Context(), t, options); err != nil {
		return err
	}
	pod, err := client.Pods.On(p.Client).Get(r.Context(), t.Namespace, t.Name)
	if err != nil {
		return err
	}
	subpath, query, err := locate(pod)
	switch {
	case err != nil:
		return err
	case pod.Spec.NodeName == "":
		return apierrors.NewBadRequest(fmt.Sprintf("pod %s does not have a host assigned", pod.Name))
	case !httpstream.IsUpgradeRequest(r):
		return apierrors.NewBadRequest("Upgrade request required")
	}
	return p.askAgent(w, r, pod, strings.ToLower(route), &url.URL{Path: "/" + route + "/" + pod.Namespace + "/" + pod.Name + subpath, RawQuery: query.Encode()})
}

func isSet(query url.Values, name string) (set bool) {
	values := query[name]
	_ = runtime.Convert_Slice_string_To_bool(&values, &set, nil) // It accepts anything.
	return set
}

func streamQuery(stdin, stdout, stderr, tty bool) url.Values {
	query := url.Values{}
	for name, set := range map[string]bool{corev1.ExecStdinParam: stdin, corev1.ExecStdoutParam: stdout, corev1.ExecStderrParam: stderr, corev1.ExecTTYParam: tty} {
		if set {
			query.Set(name, "1")
		}
	}
	return query
}
