package controllers

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/auth/bootstraptoken"
	"github.com/pinnace-k8s/pinnace/internal/auth/pki"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
	"github.com/pinnace-k8s/pinnace/internal/fleet/boot"
	"github.com/pinnace-k8s/pinnace/internal/membership"
)

const (
	defaultAPIPort = 6443
	// A token is extended whenever half of its life has passed, until its machine has joined.
	tokenLife = 15 * time.Minute
)

// syncKubeadmConfig is the bootstrap provider. The Machine learns of its work by the contract, as of any other's.
func (p *pass) syncKubeadmConfig(e external, m *clusterv1.Machine) error {
	if m.Status.NodeRef.IsDefined() && e.done("dataSecretCreated") || p.paused(e.obj) {
		return nil
	}
	config, err := track[bootstrapv1.KubeadmConfig](p, api.KubeadmConfigs, e.obj)
	if err != nil {
		return err
	}
	defer delete(p.tracked, config)
	t := p.translate(config.Spec, inControlPlane(m))
	waiting, err := p.keepBootstrapData(config, t, m)
	if err == nil && waiting == (obstacle{}) {
		config.Status.DataSecretName, config.Status.Initialization.DataSecretCreated = config.Name, new(true)
	}
	p.reportUnhonoured(config, t.unhonoured)
	p.unless(config, clusterv1.ReadyCondition, clusterv1.ReadyReason, orFailure(waiting, err))
	config.Status.ObservedGeneration = config.Generation
	return cmp.Or(p.tracked[config].Save(p.ctx, p.Client), err)
}

func (p *pass) keepBootstrapData(config *bootstrapv1.KubeadmConfig, t *translation, m *clusterv1.Machine) (obstacle, error) {
	if !p.cluster.Spec.ControlPlaneEndpoint.IsValid() {
		return obstacle{clusterv1.NotReadyReason, "Waiting for the cluster's infrastructure"}, nil
	}
	if t.command == boot.Worker && (p.workload == nil || !p.initialized()) {
		return obstacle{clusterv1.NotReadyReason, "Waiting for the control plane"}, nil
	}
	secret, err := p.secret(config.Name)
	if err == nil && secret == nil {
		secret, err = p.createBootstrapData(config, t, m)
	}
	if err != nil {
		return obstacle{}, err
	}
	if !metav1.IsControlledBy(secret, config) {
		return obstacle{}, fmt.Errorf("the Secret %s is in the way of the bootstrap data: delete it", secret.Name)
	}
	if t.command == boot.Server {
		return obstacle{}, nil
	}
	data, err := boot.Decode(secret.Data[secretValue])
	if err != nil {
		return obstacle{}, err
	}
	token, err := bootstraptoken.Parse(data.Args.Value("token"))
	if err == nil {
		err = p.keepToken(token, m)
	}
	if err != nil || config.Status.DataSecretName != "" {
		return obstacle{}, err
	}
	return p.awaitSignature(token)
}

// awaitSignature keeps a machine from starting before it can recognize its cluster. A simulated one publishes nothing to sign.
func (p *pass) awaitSignature(token bootstraptoken.Token) (obstacle, error) {
	const lookAgain = 200 * time.Millisecond
	info, err := client.ConfigMaps.On(p.workload).GetLatest(p.remote, metav1.NamespacePublic, bootstraptoken.ClusterInfo)
	if err != nil || token.Signed(info.Data) {
		return obstacle{}, controller.IgnoreNotFound(err)
	}
	p.wakeAt = controller.Earliest(p.wakeAt, p.Clock.Now().Add(lookAgain))
	return obstacle{clusterv1.NotReadyReason, "Waiting for the bootstrap-signer-controller to sign cluster-info"}, nil
}

func (p *pass) createBootstrapData(config *bootstrapv1.KubeadmConfig, t *translation, m *clusterv1.Machine) (*corev1.Secret, error) {
	data := boot.Data{Command: t.command}
	add := p.addWorkerData
	if t.command == boot.Server {
		add = p.addServerData
	}
	if err := add(&data, m); err != nil {
		return nil, err
	}
	data.Args = append(data.Args.With("cluster-domain", p.cluster.Spec.ClusterNetwork.ServiceDomain), t.args...)
	for _, file := range t.files {
		if source := file.ContentFrom.Secret; source.Name != "" {
			content, err := p.secretEntry(source.Name, source.Key)
			if err != nil {
				return nil, err
			}
			file.Content = content
		}
		data.Files = append(data.Files, boot.File{Path: file.Path, Content: file.Content, Owner: file.Owner, Permissions: file.Permissions})
	}
	text, err := data.Encode()
	if err != nil {
		return nil, err
	}
	return p.createSecret(config.Name, controlledBy(api.KubeadmConfigs, config), map[string][]byte{secretValue: text, "format": []byte(boot.Format)})
}

func (p *pass) secretEntry(name, key string) (string, error) {
	secret, err := p.secret(name)
	if err == nil && (secret == nil || secret.Data[key] == nil) {
		err = fmt.Errorf("there is no Secret %s with the key %s: create it", name, key)
	}
	if err != nil {
		return "", err
	}
	return string(secret.Data[key]), nil
}

func (p *pass) addServerData(data *boot.Data, m *clusterv1.Machine) error {
	addKeyFile := func(name, content string) {
		data.Files = append(data.Files, boot.File{Path: path.Join(boot.Dir, "pki", name), Content: content, Permissions: "0600"})
	}
	keys := sha256.New()
	for _, pair := range keyPairs {
		key, err := p.secretEntry(p.key.Name+pair.suffix, corev1.TLSPrivateKeyKey)
		if err != nil {
			return err
		}
		certificate, err := p.secretEntry(p.key.Name+pair.suffix, corev1.TLSCertKey)
		if err != nil {
			return err
		}
		addKeyFile(pair.file+".key", key)
		addKeyFile(pair.file+".crt", certificate)
		keys.Write([]byte(key))
	}
	// It seals these keys in etcd, so whoever has them loses nothing by knowing it.
	addKeyFile("cluster.secret", fmt.Sprintf("%x\n", keys.Sum(nil)))
	network := p.cluster.Spec.ClusterNetwork
	data.Args = data.Args.With("listen", net.JoinHostPort("0.0.0.0", fmt.Sprint(cmp.Or(network.APIServerPort, defaultAPIPort)))).
		With("tls-san", p.cluster.Spec.ControlPlaneEndpoint.Host).With("kubernetes-version", minorOf(m.Spec.Version)).
		With("service-cluster-ip-range", strings.Join(network.Services.CIDRBlocks, ","))
	if len(network.Pods.CIDRBlocks) > 0 {
		data.Args = data.Args.With("cluster-cidr", network.Pods.CIDRBlocks[0])
	}
	return nil
}

func (p *pass) addWorkerData(data *boot.Data, _ *clusterv1.Machine) error {
	certificate, err := pki.ParseCertificate(p.workload.config.CAData)
	if err != nil {
		return fmt.Errorf("the kubeconfig Secret has no certificate authority: %w", err)
	}
	data.Args = boot.Args{p.cluster.Spec.ControlPlaneEndpoint.String()}.With("token", bootstraptoken.New().String()).With("ca-hash", membership.Pin(certificate))
	return nil
}

func (p *pass) keepToken(token bootstraptoken.Token, m *clusterv1.Machine) error {
	wanted := bootstraptoken.Grant{
		Token: token, Description: "For the Machine " + m.Name, Expires: time.Now().Add(tokenLife),
		Authenticates: true, Signs: true, Groups: []string{bootstraptoken.NodeGroup},
	}.Object()
	p.due(p.now, int32(tokenLife.Seconds()/4))
	secrets := client.Secrets.On(p.workload)
	existing, err := secrets.GetLatest(p.remote, wanted.Namespace, wanted.Name)
	switch {
	case apierrors.IsNotFound(err):
		_, err = secrets.Create(p.remote, wanted)
	case err == nil && time.Until(bootstraptoken.Expiry(existing)) < tokenLife/2:
		_, err = secrets.Update(p.remote, wanted)
	}
	return controller.IgnoreAlreadyExists(err)
}
