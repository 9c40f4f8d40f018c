package membership

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"strconv"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"

	"github.com/pinnace-k8s/pinnace/internal/auth/bootstraptoken"
)

// APIService names the Service, in the default namespace, whose EndpointSlice of the same name lists the servers.
const APIService = "kubernetes"

// Servers lists the HOST:PORT of each server in that slice, which may be nil.
func Servers(slice *discoveryv1.EndpointSlice) (servers []string) {
	if slice == nil || len(slice.Ports) == 0 || slice.Ports[0].Port == nil {
		return nil
	}
	for _, endpoint := range slice.Endpoints {
		for _, address := range endpoint.Addresses {
			servers = append(servers, net.JoinHostPort(address, strconv.Itoa(int(*slice.Ports[0].Port))))
		}
	}
	return servers
}

const publicKubeconfig = `apiVersion: v1
kind: Config
clusters:
- name: ""
  cluster:
    server: https://%s
    certificate-authority-data: %s
`

// PublicKubeconfig is what cluster-info says.
func PublicKubeconfig(server string, authorities []byte) string {
	return fmt.Sprintf(publicKubeconfig, server, base64.StdEncoding.EncodeToString(authorities))
}

// Authorities reads the data of cluster-info. The first is the one that issues certificates.
func Authorities(data map[string]string) ([]*x509.Certificate, error) {
	config, err := clientcmd.Load([]byte(data[bootstraptoken.KubeconfigKey]))
	if err != nil {
		return nil, err
	}
	for _, cluster := range config.Clusters {
		return cert.ParseCertsPEM(cluster.CertificateAuthorityData)
	}
	return nil, errors.New("cluster-info names no cluster")
}

// Pin identifies an authority by its public key, as kubeadm does.
func Pin(authority *x509.Certificate) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(authority.RawSubjectPublicKeyInfo))
}
