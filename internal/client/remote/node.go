package remote

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/pinnace-k8s/pinnace/internal/auth/node"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

// requestTimeout keeps a server that has gone silent from holding up a pod.
const requestTimeout = 15 * time.Second

// nodeClient asks for no more than a node may have. Of Secrets, ConfigMaps and claims it knows those that the node's
// pods name, and reads any other from the server each time.
type nodeClient struct {
	*remoteClient
	named *namedObjects
}

// NewForNode returns a client for a node's credentials, as which it acts whatever As is told. It also follows the
// given ConfigMaps of kube-public.
func NewForNode(ctx context.Context, config *rest.Config, name string, public ...string) (client.Interface, error) {
	c, err := connect(ctx, config)
	if err != nil {
		return nil, err
	}
	c.selectors[client.ResourceSlices.Resource] = fields.OneTermEqualSelector("spec.nodeName", name).String()
	n := nodeClient{remoteClient: &remoteClient{connection: c}, named: newNamedObjects(c)}
	for _, configMap := range public {
		n.named.hold(objectKey{client.ConfigMaps.Resource, metav1.NamespacePublic, configMap})
	}
	return n, client.Pods.On(n).Subscribe(ctx, func(old, current *corev1.Pod) {
		n.named.hold(namedBy(current, name)...)
		n.named.release(namedBy(old, name)...)
	})
}

// namedBy lists what a pod, which may be nil, gives the node the right to read.
func namedBy(pod *corev1.Pod, nodeName string) (keys []objectKey) {
	if pod == nil || pod.Spec.NodeName != nodeName || metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey) ||
		podlife.Finished(pod) {
		return nil
	}
	used := node.ReferencesOf(pod)
	for r, names := range map[client.Resource][]string{
		client.Secrets.Resource: used.Secrets, client.ConfigMaps.Resource: used.ConfigMaps, client.PersistentVolumeClaims.Resource: used.VolumeClaims,
	} {
		for _, name := range names {
			if name != "" {
				keys = append(keys, objectKey{r, pod.Namespace, name})
			}
		}
	}
	return keys
}

func readByName(r client.Resource) bool {
	return r == client.Secrets.Resource || r == client.ConfigMaps.Resource || r == client.PersistentVolumeClaims.Resource || r == client.Leases.Resource
}

func (n nodeClient) As(identity client.Identity) client.Interface {
	return nodeClient{&remoteClient{connection: n.connection, identity: client.Identity{Manager: identity.Manager}}, n.named}
}

func (n nodeClient) Get(ctx context.Context, r client.Resource, namespace, name string) (client.Object, error) {
	if !readByName(r) {
		return n.remoteClient.Get(ctx, r, namespace, name)
	}
	if m := n.named.filledMirror(objectKey{r, namespace, name}); m != nil {
		return m.find(r, namespace, name)
	}
	return n.GetLatest(ctx, r, namespace, name)
}

// Subscribe, for what is read by name, reports only changes to the objects that are followed.
func (n nodeClient) Subscribe(ctx context.Context, r client.Resource, handler client.Handler) error {
	if !readByName(r) {
		return n.remoteClient.Subscribe(ctx, r, handler)
	}
	n.named.subscribe(ctx, r, handler)
	return nil
}

func (n nodeClient) GetLatest(ctx context.Context, r client.Resource, namespace, name string) (client.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return n.remoteClient.GetLatest(ctx, r, namespace, name)
}

func (n nodeClient) Create(ctx context.Context, r client.Resource, obj client.Object) (client.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return n.remoteClient.Create(ctx, r, obj)
}

func (n nodeClient) Update(ctx context.Context, r client.Resource, subresource string, obj client.Object) (client.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return n.remoteClient.Update(ctx, r, subresource, obj)
}

func (n nodeClient) Patch(ctx context.Context, r client.Resource, subresource, namespace, name string, patchType types.PatchType, patch []byte) (client.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return n.remoteClient.Patch(ctx, r, subresource, namespace, name, patchType, patch)
}

func (n nodeClient) Delete(ctx context.Context, r client.Resource, namespace, name string, options metav1.DeleteOptions) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return n.remoteClient.Delete(ctx, r, namespace, name, options)
}

func (n nodeClient) Post(ctx context.Context, r client.Resource, subresource, namespace, name string, body client.Object) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return n.remoteClient.Post(ctx, r, subresource, namespace, name, body)
}
