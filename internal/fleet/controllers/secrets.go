package controllers

import (
	"crypto/ecdsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/tools/clientcmd"
	kubeconfigs "k8s.io/client-go/tools/clientcmd/api"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/auth/pki"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
)

const (
	kubeconfigSuffix = "-kubeconfig"
	authoritySuffix  = "-ca"
	secretValue      = "value"
	// renewBefore is how long before its certificate expires a kubeconfig is replaced.
	renewBefore = 180 * 24 * time.Hour
)

// keyPairs are the Secrets that all servers share, with the names that their files have in a data folder.
var keyPairs = []struct{ suffix, file string }{{authoritySuffix, "ca"}, {"-proxy", "front-proxy-ca"}, {"-sa", "sa"}}

func (p *pass) createSecret(name string, owner metav1.OwnerReference, data map[string][]byte) (*corev1.Secret, error) {
	return client.Secrets.On(p.Client).Create(p.ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: p.key.Namespace, Name: name, Labels: map[string]string{clusterv1.ClusterNameLabel: p.key.Name}, OwnerReferences: []metav1.OwnerReference{owner},
		},
		Type: clusterv1.ClusterSecretType, Data: data,
	})
}

// keepSecrets makes the keys of a new cluster, unless the user has, and keeps its kubeconfig valid.
func (p *pass) keepSecrets(cp *controlPlane) error {
	owner := controlledBy(api.KubeadmControlPlanes, cp)
	for _, pair := range keyPairs {
		name := p.key.Name + pair.suffix
		secret, err := p.secret(name)
		switch {
		case err != nil:
			return err
		case secret != nil:
		case valueOf(cp.Status.Initialization.ControlPlaneInitialized):
			return fmt.Errorf("the Secret %s is gone, and new keys would not fit the running servers: restore it", name)
		default:
			if err := p.createKeyPair(name, pair.file, owner); err != nil {
				return err
			}
		}
	}
	return p.keepKubeconfig(cp)
}

func (p *pass) createKeyPair(name, file string, owner metav1.OwnerReference) error {
	authority, err := pki.LoadAuthority("", file)
	if err != nil {
		return err
	}
	key, err := x509.MarshalECPrivateKey(authority.Key)
	if err != nil {
		return err
	}
	_, err = p.createSecret(name, owner, map[string][]byte{
		corev1.TLSCertKey: authority.PEM, corev1.TLSPrivateKeyKey: pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key}),
	})
	return err
}

func (p *pass) authority() (*pki.Authority, error) {
	name := p.key.Name + authoritySuffix
	secret, err := p.secret(name)
	if err != nil || secret == nil {
		return nil, errors.Join(err, fmt.Errorf("cannot read the Secret %s", name))
	}
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	key, isECDSA := pair.PrivateKey.(*ecdsa.PrivateKey)
	if err != nil || !isECDSA {
		return nil, fmt.Errorf("the Secret %s must hold a certificate and its ECDSA key: correct it, or delete it to have one made", name)
	}
	return &pki.Authority{Certificate: pair.Leaf, PEM: secret.Data[corev1.TLSCertKey], Key: key}, nil
}

func (p *pass) keepKubeconfig(cp *controlPlane) error {
	name := p.key.Name + kubeconfigSuffix
	existing, err := p.secret(name)
	if err != nil || existing != nil && (!metav1.IsControlledBy(existing, cp) || !p.needsRenewal(existing.Data[secretValue])) {
		return err
	}
	kubeconfig, err := p.issueKubeconfig()
	if err != nil {
		return err
	}
	data := map[string][]byte{secretValue: kubeconfig}
	if existing == nil {
		_, err = p.createSecret(name, controlledBy(api.KubeadmControlPlanes, cp), data)
		return err
	}
	renewed := existing.DeepCopy()
	renewed.Data = data
	_, err = client.Secrets.On(p.Client).Update(p.ctx, renewed)
	return err
}

func (p *pass) needsRenewal(kubeconfig []byte) bool {
	config, err := inlineConfig(kubeconfig)
	if err != nil {
		return true
	}
	certificate, err := pki.ParseCertificate(config.CertData)
	return err != nil || p.due(metav1.NewTime(certificate.NotAfter.Add(-renewBefore)), 0)
}

func (p *pass) serverURL() string { return "https://" + p.cluster.Spec.ControlPlaneEndpoint.String() }

func (p *pass) issueKubeconfig() ([]byte, error) {
	authority, err := p.authority()
	if err != nil {
		return nil, err
	}
	credentials, err := authority.IssueClient("kubernetes-admin", user.SystemPrivilegedGroup)
	if err != nil {
		return nil, err
	}
	cluster, admin := p.key.Name, p.key.Name+"-admin"
	return clientcmd.Write(kubeconfigs.Config{
		Clusters:       map[string]*kubeconfigs.Cluster{cluster: {Server: p.serverURL(), CertificateAuthorityData: authority.PEM}},
		AuthInfos:      map[string]*kubeconfigs.AuthInfo{admin: {ClientCertificateData: credentials.Certificate, ClientKeyData: credentials.Key}},
		Contexts:       map[string]*kubeconfigs.Context{admin + "@" + cluster: {Cluster: cluster, AuthInfo: admin}},
		CurrentContext: admin + "@" + cluster,
	})
}
