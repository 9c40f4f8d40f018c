package agent

import (
	"encoding/json"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

func (n *node) serveHealth(response http.ResponseWriter, request *http.Request) {
	if _, err := n.runtime.ListSandboxes(request.Context()); err != nil {
		refuseRequest(response, http.StatusInternalServerError, fmt.Errorf("the container runtime fails: %w", err))
		return
	}
	response.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprint(response, "ok")
}

func (n *node) servePods(response http.ResponseWriter, request *http.Request) {
	pods, err := client.Pods.On(n.client).Lookup(request.Context(), client.PodsByNode, n.name)
	if err != nil {
		refuseRequest(response, http.StatusInternalServerError, err)
		return
	}
	list := corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, Items: []corev1.Pod{}}
	for _, pod := range pods {
		list.Items = append(list.Items, *pod.DeepCopy()) // Encoding a quantity may write to it.
	}
	response.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(response).Encode(list) // The client may have gone.
}
