// Package join gets a machine into a cluster, and keeps it in touch with the servers.
package join

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/durable"
)

// ErrNotJoined means that a folder has no node's credentials.
var ErrNotJoined = errors.New("has not joined a cluster")

// record is all that a node needs to come back. It is one file, so that a key never parts from its certificate.
type record struct {
	Node string `json:"node"`
	// Given are the servers that the user named, and Learned those that the cluster last listed.
	Given   []string `json:"givenServers"`
	Learned []string `json:"learnedServers"`
	// These are in PEM. The certificate is empty until the first has been issued.
	Authorities string `json:"authorities"`
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// readRecord returns the zero record if there is none.
func readRecord(dir datadir.Dir) (r record, err error) {
	data, err := os.ReadFile(dir.Membership())
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err != nil {
		return r, err
	}
	if err = json.Unmarshal(data, &r); err == nil && r.Certificate != "" {
		if _, err = r.keyPair(); len(r.servers()) == 0 {
			err = errors.New("it names no server")
		}
	}
	if err != nil {
		return r, fmt.Errorf("%s is damaged (%w): remove it, delete the Node, and join again with a new token", dir.Membership(), err)
	}
	return r, nil
}

func (r record) keyPair() (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(r.Certificate), []byte(r.Key))
}

// write also leaves a kubeconfig with the node's rights, for finding out what the node sees.
func (r record) write(dir datadir.Dir) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(dir.Membership()), 0o700)); err != nil {
		return err
	}
	if err := durable.WriteFile(dir.Membership(), data); err != nil || r.Certificate == "" {
		return err
	}
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: "node",
		Contexts:       map[string]*clientcmdapi.Context{"node": {Cluster: "pinnace", AuthInfo: r.Node}},
		Clusters:       map[string]*clientcmdapi.Cluster{"pinnace": {Server: "https://" + r.servers()[0], TLSServerName: serverName, CertificateAuthorityData: []byte(r.Authorities)}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{r.Node: {ClientCertificateData: []byte(r.Certificate), ClientKeyData: []byte(r.Key)}},
	})
	if err != nil {
		return err
	}
	return durable.WriteFile(dir.Kubeconfig(), kubeconfig)
}

// servers lists each once, with the newest knowledge first.
func (r record) servers() (all []string) {
	seen := map[string]bool{}
	for _, list := range [][]string{r.Learned, r.Given} {
		for _, server := range list {
			if !seen[server] {
				all, seen[server] = append(all, server), true
			}
		}
	}
	return all
}
