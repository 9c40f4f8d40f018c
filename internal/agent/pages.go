package agent

import (
	"encoding/json"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

func (n *node) servePods(response http.ResponseWriter, request *http.Request) {
	pods, err := client.Pods.On(n.client).Lookup(request.Context(), client.PodsByNode, n.name)
	if err != nil {
		refuseRequest(response, http.StatusInternalServerError, err)
		return
	}
	items := []corev1.Pod{}
	for _, pod := range pods {
		items = append(items, *pod.DeepCopy()) // Encoding a quantity may write to it.
	}
	sendPods(response, items)
}

func (n *node) serveRunningPods(response http.ResponseWriter, request *http.Request) {
	pods, _, err := n.runningPods(request.Context())
	if err != nil {
		refuseRequest(response, http.StatusInternalServerError, err)
		return
	}
	sendPods(response, pods)
}

func (n *node) serveSettings(response http.ResponseWriter, _ *http.Request) {
	shown := n.settings.DeepCopy()
	shown.StaticPodURLHeader = nil // it may hold credentials
	if !n.instant && n.agent.Port != 0 {
		shown.Port = n.agent.Port
	}
	if !n.settings.Stated("address") {
		shown.Address = n.ip
	}
	sendJSON(response, map[string]any{"kubeletconfig": shown})
}

func sendPods(response http.ResponseWriter, pods []corev1.Pod) {
	sendJSON(response, corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, Items: pods})
}

func sendJSON(response http.ResponseWriter, document any) {
	response.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(response).Encode(document) // The client may have gone.
}
