package proxy

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

// Logs serves pods/log from the pod's node.
func (p *Proxy) Logs(w http.ResponseWriter, r *http.Request, t registry.Target, _ string) error {
	if r.Method != http.MethodGet {
		return respond.NoSuchMethod()
	}
	query := r.URL.Query()
	if errs, err := p.checkLogOptions(query); err != nil {
		return apierrors.NewBadRequest(err.Error())
	} else if len(errs) > 0 {
		return apierrors.NewInvalid(schema.GroupKind{Kind: "PodLogOptions"}, t.Name, errs)
	}
	pod, err := client.Pods.On(p.Client).Get(r.Context(), t.Namespace, t.Name)
	if err != nil {
		return err
	}
	container, err := chooseContainer(pod, query.Get("container"))
	if err != nil {
		return err
	}
	if pod.Spec.NodeName == "" {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	query.Del("container")
	query.Del("insecureSkipTLSVerifyBackend")
	path := "/containerLogs/" + pod.Namespace + "/" + pod.Name + "/" + container
	if strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		return p.sendLogOverWebSocket(w, r, pod, path, query)
	}
	return p.askAgent(w, r, pod, "log", &url.URL{Path: path, RawQuery: query.Encode()})
}

func (p *Proxy) checkLogOptions(query url.Values) (errs field.ErrorList, err error) {
	numbers := map[string]int64{}
	for _, name := range []string{"limitBytes", "sinceSeconds", "tailLines"} {
		if values := query[name]; len(values) > 0 {
			var number int64
			if err := runtime.Convert_Slice_string_To_int64(&values, &number, nil); err != nil {
				return nil, err
			}
			numbers[name] = number
		}
	}
	if err := new(metav1.Time).UnmarshalQueryParameter(query.Get("sinceTime")); err != nil {
		return nil, err
	}
	if numbers["tailLines"] < 0 {
		errs = append(errs, field.Invalid(field.NewPath("tailLines"), numbers["tailLines"], "must be greater than or equal to 0"))
	}
	if query.Has("limitBytes") && numbers["limitBytes"] < 1 {
		errs = append(errs, field.Invalid(field.NewPath("limitBytes"), numbers["limitBytes"], "must be greater than 0"))
	}
	if query.Has("sinceSeconds") && query.Has("sinceTime") {
		errs = append(errs, field.Forbidden(field.NewPath(""), "at most one of `sinceTime` or `sinceSeconds` may be specified"))
	} else if query.Has("sinceSeconds") && numbers["sinceSeconds"] < 1 {
		errs = append(errs, field.Invalid(field.NewPath("sinceSeconds"), numbers["sinceSeconds"], "must be greater than 0"))
	}
	streams := []string{corev1.LogStreamAll, corev1.LogStreamStderr, corev1.LogStreamStdout}
	switch stream := query.Get("stream"); {
	case !query.Has("stream"):
	case !p.Release.Enabled("PodLogsQuerySplitStreams"):
		errs = append(errs, field.Forbidden(field.NewPath("stream"), "may not be specified"))
	case !slices.Contains(streams, stream):
		errs = append(errs, field.NotSupported(field.NewPath("stream"), stream, streams))
	case stream != corev1.LogStreamAll && query.Has("tailLines"):
		errs = append(errs, field.Forbidden(field.NewPath(""), "`tailLines` and specific `stream` are mutually exclusive for now"))
	}
	return errs, nil
}

func chooseContainer(pod *corev1.Pod, name string) (string, error) {
	var names []string
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		names = append(names, container.Name)
	}
	for _, container := range pod.Spec.EphemeralContainers {
		names = append(names, container.Name)
	}
	switch {
	case name == "" && len(pod.Spec.Containers) == 1:
		return pod.Spec.Containers[0].Name, nil
	case name == "":
		return "", apierrors.NewBadRequest(fmt.Sprintf("a container name must be specified for pod %s, choose one of: %s", pod.Name, names))
	case !slices.Contains(names, name):
		return "", apierrors.NewBadRequest(fmt.Sprintf("container %s is not valid for pod %s", name, pod.Name))
	}
	return name, nil
}
