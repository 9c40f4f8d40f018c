package test

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	goruntime "runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/compression"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
	"k8s.io/client-go/util/cert"

	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

// TestUsage runs the scripts about what pods and images take from a node, as TestNode does its own.
func TestUsage(t *testing.T) { isolateEach(t, scriptsIn(t, "testdata/node/usage"), runUsageScript) }

func runUsageScript(t *testing.T, script string) {
	var stock http.Handler
	address := runtimetest.Registry(t, func(registry http.Handler) http.Handler { stock = registry; return registry })
	params := nodeParams(t, script, []string{"REGISTRY=" + address})
	params.Cmds["small-disk"] = smallDisk
	params.Cmds["proxy"] = func(ts *testscript.TestScript, _ bool, _ []string) { serveBehindProxy(ts, stock) }
	// push NAME MEBIBYTES puts an image in $REGISTRY, whose /name says NAME and which is that much larger than app:1.
	params.Cmds["push"] = func(ts *testscript.TestScript, _ bool, args []string) {
		mebibytes, err := strconv.Atoi(args[1])
		ts.Check(err)
		runtimetest.Push(t, address+"/"+args[0], twoPlatforms(t, args[0], mebibytes))
	}
	testscript.Run(t, params)
}

// twoPlatforms returns an index that has this machine's image second, with a layer in zstd.
func twoPlatforms(t *testing.T, name string, mebibytes int) v1.ImageIndex {
	entry := func(architecture, name string, mebibytes int) mutate.IndexAddendum {
		files := []runtimetest.Entry{runtimetest.File("name", name+"\n"), runtimetest.File("ballast", strings.Repeat("x", mebibytes<<20))}
		layer := runtimetest.Layer(t, files, tarball.WithCompression(compression.ZStd), tarball.WithMediaType(types.OCILayerZStd))
		return mutate.IndexAddendum{
			Add: runtimetest.AppImage(t, v1.Config{}, layer), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}},
		}
	}
	return mutate.AppendManifests(empty.Index, entry("mips", "foreign", 0), entry(goruntime.GOARCH, name, mebibytes))
}

// small-disk MEBIBYTES mounts a file system of that size as the data folder.
func smallDisk(ts *testscript.TestScript, _ bool, args []string) {
	dir := ts.Getenv("PINNACE_DIR")
	ts.Check(os.Mkdir(dir, 0o700))
	ts.Check(unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=700,size="+args[0]+"m"))
}

// serveBehindProxy sets the proxy variables to a proxy at which every host is the registry. Over HTTPS that has a
// certificate for secure.test, from the CA in ca.pem.
func serveBehindProxy(ts *testscript.TestScript, registry http.Handler) {
	chain, key, err := cert.GenerateSelfSignedCertKey("secure.test", nil, nil)
	ts.Check(err)
	identity, err := tls.X509KeyPair(chain, key)
	ts.Check(err)
	authority := chain[strings.LastIndex(string(chain), "-----BEGIN"):]
	ts.Check(os.WriteFile(ts.MkAbs("ca.pem"), authority, 0o644))
	secure := httptest.NewUnstartedServer(registry)
	secure.TLS = &tls.Config{Certificates: []tls.Certificate{identity}}
	secure.StartTLS()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			tunnel(w, secure.Listener.Addr().String())
		} else {
			registry.ServeHTTP(w, r)
		}
	}))
	ts.Defer(secure.Close)
	ts.Defer(proxy.Close)
	ts.Setenv("HTTPS_PROXY", proxy.URL)
	ts.Setenv("HTTP_PROXY", proxy.URL)
}

func tunnel(w http.ResponseWriter, address string) {
	server, err := net.Dial("tcp", address)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(server, client); server.Close() }()
	_, _ = io.Copy(client, server)
}
