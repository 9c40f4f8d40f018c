package image

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/manifest"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// anyRegistry stands for the registries that have no mirrors of their own.
const anyRegistry = "*"

// Registries says how to reach registries. Its zero value pulls from where an image's name says, over HTTPS.
type Registries struct {
	mirrors map[string][]source            // by the registry in an image's name
	tls     map[string]*tls.Config         // by host and port
	logins  map[string]*runtime.Credential // likewise
}

// A source is one place to ask for an image.
type source struct {
	host string
	// prefix goes before the name of the repository.
	prefix    string
	plainHTTP bool
}

// registriesFile has the layout of k3s's registries.yaml.
type registriesFile struct {
	Mirrors map[string]struct {
		Endpoints []string `json:"endpoint"`
	} `json:"mirrors"`
	Configs map[string]struct {
		Auth *struct {
			Username string `json:"username"`
			Password string `json:"password"`
		} `json:"auth"`
		TLS *tlsFiles `json:"tls"`
	} `json:"configs"`
}

type tlsFiles struct {
	CA          string `json:"ca_file"`
	Certificate string `json:"cert_file"`
	Key         string `json:"key_file"`
	SkipVerify  bool   `json:"insecure_skip_verify"`
}

// ReadRegistries reads a file, and the certificates that it names.
func ReadRegistries(file string) (Registries, error) {
	r := Registries{mirrors: map[string][]source{}, tls: map[string]*tls.Config{}, logins: map[string]*runtime.Credential{}}
	content, err := manifest.ReadSettings(file)
	if err != nil {
		return r, err
	}
	var written registriesFile
	if err := yaml.UnmarshalStrict(content, &written); err != nil {
		return r, fmt.Errorf("%s: %w; it may have mirrors.NAME.endpoint, configs.HOST.auth and configs.HOST.tls", file, err)
	}
	for registry, mirror := range written.Mirrors {
		for _, endpoint := range mirror.Endpoints {
			parsed, err := parseEndpoint(endpoint)
			if err != nil {
				return r, fmt.Errorf("%s: mirrors.%s: %w", file, registry, err)
			}
			r.mirrors[registry] = append(r.mirrors[registry], parsed)
		}
	}
	for host, config := range written.Configs {
		if strings.ContainsAny(host, "/*") {
			return r, fmt.Errorf("%s: configs.%s: name one host, with its port if it has one, such as registry.example:5000", file, host)
		}
		if config.Auth != nil {
			r.logins[host] = &runtime.Credential{Username: config.Auth.Username, Password: config.Auth.Password}
		}
		if config.TLS != nil {
			if r.tls[host], err = config.TLS.load(filepath.Dir(file)); err != nil {
				return r, fmt.Errorf("%s: configs.%s.tls: %w", file, host, err)
			}
		}
	}
	return r, nil
}

func parseEndpoint(text string) (source, error) {
	endpoint, err := url.Parse(text)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" || endpoint.User != nil || endpoint.RawQuery != "" {
		return source{}, errors.New("each endpoint must be a URL such as https://mirror.example:5000; a login goes under configs")
	}
	prefix := strings.Trim(strings.TrimPrefix(endpoint.Path+"/", "/v2/"), "/")
	return source{host: endpoint.Host, prefix: prefix, plainHTTP: endpoint.Scheme == "http"}, nil
}

// load trusts the CA beside the machine's own. Paths are relative to dir.
func (t *tlsFiles) load(dir string) (*tls.Config, error) {
	locate := func(file string) string {
		if filepath.IsAbs(file) {
			return file
		}
		return filepath.Join(dir, file)
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: t.SkipVerify}
	if t.CA != "" {
		bundle, err := os.ReadFile(locate(t.CA))
		if err != nil {
			return nil, err
		}
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			config.RootCAs = x509.NewCertPool()
		}
		if !config.RootCAs.AppendCertsFromPEM(bundle) {
			return nil, fmt.Errorf("ca_file %s holds no certificate in PEM", t.CA)
		}
	}
	if (t.Certificate == "") != (t.Key == "") {
		return nil, errors.New("give both cert_file and key_file, or neither")
	}
	if t.Certificate != "" {
		identity, err := tls.LoadX509KeyPair(locate(t.Certificate), locate(t.Key))
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{identity}
	}
	return config, nil
}

// sources returns a registry's mirrors, and then the registry itself unless it is among them.
func (r Registries) sources(registry string) []source {
	mirrors, own := r.mirrors[registry]
	if !own {
		mirrors = r.mirrors[anyRegistry]
	}
	for _, mirror := range mirrors {
		if mirror.host == registry {
			return mirrors
		}
	}
	return append(mirrors[:len(mirrors):len(mirrors)], source{host: registry})
}

// nameAt returns what an image is called at a source.
func (s source) nameAt(name Name) Name {
	name.Registry, name.Repository = s.host, path.Join(s.prefix, name.Repository)
	return name
}
