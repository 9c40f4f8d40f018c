package controllers

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/client/remote"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// workloadPatience bounds the calls that one pass makes to a workload cluster.
const workloadPatience = 20 * time.Second

// workload is the connection to one workload cluster, through its kubeconfig Secret.
type workload struct {
	client.Interface
	cluster    controller.Key
	kubeconfig []byte
	config     *rest.Config
	life       context.Context
	close      context.CancelFunc
	wake       func()

	followsDrains bool  // only passes use it
	failure       error // guarded by workloads.mu; nil once the nodes are known
}

// workloads connects in the background, so that a cluster that does not answer holds up no pass.
type workloads struct {
	life     context.Context
	wake     func(controller.Key)
	attempts *queue.Queue[*workload]

	mu   sync.Mutex
	open map[controller.Key]*workload
}

func newWorkloads(life context.Context, queues *queue.Group, wake func(controller.Key)) *workloads {
	w := &workloads{life: life, wake: wake, open: map[controller.Key]*workload{}}
	w.attempts = queue.New(queues, "workload connections", 4*workers, w.attempt)
	return w
}

// get returns a connection that works, or the reason why there is none yet.
func (ws *workloads) get(cluster controller.Key, kubeconfig []byte) (*workload, error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.open[cluster]
	if w == nil || !bytes.Equal(w.kubeconfig, kubeconfig) {
		fresh, err := ws.newWorkload(cluster, kubeconfig)
		if err != nil {
			return nil, err
		}
		if w != nil {
			w.close()
		}
		w, ws.open[cluster] = fresh, fresh
	}
	if w.failure != nil {
		ws.attempts.Add(w)
		return nil, w.failure
	}
	return w, nil
}

func (ws *workloads) newWorkload(cluster controller.Key, kubeconfig []byte) (w *workload, err error) {
	w = &workload{cluster: cluster, kubeconfig: kubeconfig, wake: func() { ws.wake(cluster) }, failure: errors.New("the cluster's API has not answered yet")}
	if w.config, err = inlineConfig(kubeconfig); err != nil {
		return nil, err
	}
	w.life, w.close = context.WithCancel(ws.life)
	if w.Interface, err = remote.New(w.life, w.config); err != nil {
		w.close()
	}
	return w, err
}

func (ws *workloads) attempt(_ context.Context, w *workload) error {
	ws.mu.Lock()
	connected := w.failure == nil
	ws.mu.Unlock()
	if connected || w.life.Err() != nil {
		return nil
	}
	if err := w.follow(client.Nodes.Resource, func(_, _ client.Object) { w.wake() }); err != nil {
		return err
	}
	ws.mu.Lock()
	w.failure = nil
	ws.mu.Unlock()
	w.wake()
	return nil
}

// follow subscribes for as long as the connection lasts, but does not wait that long for the first answer.
func (w *workload) follow(r client.Resource, handler client.Handler) error {
	ctx, cancel := context.WithTimeout(w.life, workloadPatience)
	defer cancel()
	if _, err := w.List(ctx, r, ""); err != nil {
		return err
	}
	return w.Subscribe(w.life, r, handler)
}

func (ws *workloads) forget(cluster controller.Key) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w := ws.open[cluster]; w != nil {
		w.close()
		delete(ws.open, cluster)
	}
}

// inlineConfig takes only what a kubeconfig holds itself. Whoever may write a Secret must not get to read this
// machine's files or run its programs.
func inlineConfig(kubeconfig []byte) (*rest.Config, error) {
	parsed, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, err
	}
	current := parsed.Contexts[parsed.CurrentContext]
	if current == nil || parsed.Clusters[current.Cluster] == nil || parsed.AuthInfos[current.AuthInfo] == nil {
		return nil, errors.New("the kubeconfig Secret needs a current context with a cluster and a user")
	}
	cluster, user := parsed.Clusters[current.Cluster], parsed.AuthInfos[current.AuthInfo]
	if user.Token == "" && user.ClientKeyData == nil {
		return nil, errors.New("the kubeconfig Secret must hold a token or a client key itself: files and plugins are not used")
	}
	return &rest.Config{Host: cluster.Server, BearerToken: user.Token, TLSClientConfig: rest.TLSClientConfig{
		ServerName: cluster.TLSServerName, CAData: cluster.CertificateAuthorityData, CertData: user.ClientCertificateData, KeyData: user.ClientKeyData,
	}}, nil
}
