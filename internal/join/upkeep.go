package join

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/pinnace-k8s/pinnace/internal/auth/bootstraptoken"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/client/remote"
	"github.com/pinnace-k8s/pinnace/internal/membership"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

const (
	// renewalPause keeps servers that disagree about the issuer from causing a flood of requests.
	renewalPause = 10 * time.Second
	// longestSleep bounds the error of a timer on a machine whose clock is set late, or that is suspended.
	longestSleep = time.Hour
)

// Connect returns the node's client. Until ctx ends, the link follows the cluster's servers and authorities, renews the
// node's certificate, and has the work that failed tried again whenever it finds a server anew.
func (l *Link) Connect(ctx context.Context, queues *queue.Group) (client.Interface, error) {
	l.FollowRoute(ctx, queues.RetryNow)
	c, err := remote.NewForNode(ctx, l.RESTConfig(), l.Node(), bootstraptoken.ClusterInfo, membership.SettingsName)
	if err != nil {
		return nil, err
	}
	u := &upkeep{link: l, client: c}
	u.credentials = queue.New(queues.RealTime(), "node certificate", 1, u.keepCredentials)
	servers := queue.New(queues, "servers", 1, u.learnServers)
	defer u.credentials.Add(struct{}{})
	return c, errors.Join(
		client.ConfigMaps.On(c).Subscribe(ctx, func(_, current *corev1.ConfigMap) {
			if current != nil && current.Namespace == metav1.NamespacePublic {
				u.credentials.Add(struct{}{})
			}
		}),
		client.EndpointSlices.On(c).Subscribe(ctx, func(_, current *discoveryv1.EndpointSlice) {
			if current != nil && current.Namespace == metav1.NamespaceDefault && current.Name == membership.APIService {
				servers.Add(struct{}{})
			}
		}),
	)
}

type upkeep struct {
	link        *Link
	client      client.Interface
	credentials *queue.Queue[struct{}]
	renewed     time.Time
}

func (u *upkeep) learnServers(ctx context.Context, _ struct{}) error {
	slice, _ := client.EndpointSlices.On(u.client).Get(ctx, metav1.NamespaceDefault, membership.APIService)
	listed, known := membership.Servers(slice), u.link.read().Learned
	if !slices.ContainsFunc(listed, func(server string) bool { return !slices.Contains(known, server) }) {
		return nil
	}
	// A server that is down is not listed, and may be the only one to come back.
	const remembered = 9
	all := record{Learned: listed, Given: known}.servers()
	return u.link.change(func(r *record) { r.Learned = all[:min(len(all), max(remembered, len(listed)))] })
}

func (u *upkeep) keepCredentials(ctx context.Context, key struct{}) error {
	u.credentials.AddAfter(key, longestSleep)
	if err := u.learnAuthorities(ctx); err != nil {
		return err
	}
	authorities, err := cert.ParseCertsPEM(u.link.Authorities())
	if err != nil {
		return err
	}
	pair, err := u.link.Certificate()
	if err != nil {
		return err
	}
	if wait := max(time.Until(renewalDue(pair.Leaf, authorities[0])), time.Until(u.renewed.Add(renewalPause))); wait > 0 {
		u.credentials.AddAfter(key, min(wait, longestSleep))
		return nil
	}
	return u.renew(ctx)
}

func (u *upkeep) renew(ctx context.Context) error {
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err == nil {
		err = u.link.certify(ctx, u.link.RESTConfig(), key)
	}
	if err != nil {
		u.link.log.Warn("cannot renew the node's certificate", "error", err)
		return err
	}
	u.link.log.Info("renewed the node's certificate")
	u.renewed = time.Now()
	u.credentials.Add(struct{}{})
	return nil
}

// learnAuthorities believes cluster-info, since it comes from a server that the present ones vouch for.
func (u *upkeep) learnAuthorities(ctx context.Context) error {
	info, err := client.ConfigMaps.On(u.client).Get(ctx, metav1.NamespacePublic, bootstraptoken.ClusterInfo)
	if err != nil {
		return err
	}
	authorities, err := membership.Authorities(info.Data)
	if err != nil {
		return err
	}
	bundle, err := cert.EncodeCertificates(authorities...)
	if err != nil || slices.Equal(bundle, u.link.Authorities()) {
		return err
	}
	u.link.log.Info("the cluster's certificate authorities have changed")
	return u.link.change(func(r *record) { r.Authorities = string(bundle) })
}
