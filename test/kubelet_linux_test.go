package test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/vishvananda/netlink"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"k8s.io/client-go/util/cert"
)

// TestKubelet is TestNode for the node's configuration, its own API, and its static pods.
func TestKubelet(t *testing.T) {
	isolateEach(t, scriptsIn(t, "testdata/kubelet"), func(t *testing.T, script string) {
		params := nodeParams(t, script, nil)
		params.Cmds["collect-spans"], params.Cmds["collect-notifications"] = collectSpans, collectNotifications
		params.Cmds["occupy"], params.Cmds["self-signed"] = occupy, selfSigned
		params.Cmds["add-address"], params.Cmds["handshake"] = addAddress, handshake
		testscript.Run(t, params)
	})
}

func createLog(ts *testscript.TestScript, name string) *os.File {
	file, err := os.Create(ts.MkAbs(name))
	ts.Check(err)
	ts.Defer(func() { _ = file.Close() })
	return file
}

type spanWriter struct {
	collector.UnimplementedTraceServiceServer
	file *os.File
}

func (w spanWriter) Export(_ context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	for _, resource := range request.ResourceSpans {
		described := map[string]string{}
		for _, attribute := range resource.Resource.Attributes {
			described[attribute.Key] = attribute.Value.GetStringValue()
		}
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				fmt.Fprintf(w.file, "%s %s parent=%t\n", described["service.name"], span.Name, len(span.ParentSpanId) > 0)
			}
		}
	}
	return &collector.ExportTraceServiceResponse{}, nil
}

// collect-spans ADDRESS FILE writes a line for each span that arrives by OTLP.
func collectSpans(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", args[0])
	ts.Check(err)
	server := grpc.NewServer()
	collector.RegisterTraceServiceServer(server, spanWriter{file: createLog(ts, args[1])})
	go func() { _ = server.Serve(listener) }()
	ts.Defer(server.Stop)
}

// collect-notifications FILE stands in for systemd, and writes what it is told.
func collectNotifications(ts *testscript.TestScript, _ bool, args []string) {
	socket, err := net.ListenPacket("unixgram", "@notify") // abstract, and so within the test's own network namespace
	ts.Check(err)
	file := createLog(ts, args[0])
	ts.Defer(func() { _ = socket.Close() })
	ts.Setenv("NOTIFY_SOCKET", "@notify")
	go func() {
		for message := make([]byte, 1024); ; {
			n, _, err := socket.ReadFrom(message)
			if err != nil {
				return
			}
			fmt.Fprintf(file, "%s\n", message[:n])
		}
	}()
}

// occupy ADDRESS takes a port until the script ends.
func occupy(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", args[0])
	ts.Check(err)
	ts.Defer(func() { _ = listener.Close() })
}

// add-address CIDR gives the machine another address.
func addAddress(ts *testscript.TestScript, _ bool, args []string) {
	address, err := netlink.ParseAddr(args[0])
	ts.Check(err)
	link, err := netlink.LinkByName("lo")
	ts.Check(err)
	ts.Check(netlink.AddrAdd(link, address))
}

// handshake ADDRESS offers TLS 1.2 alone, and prints the cipher suite or the failure.
func handshake(ts *testscript.TestScript, _ bool, args []string) {
	conn, err := tls.Dial("tcp", args[0], &tls.Config{InsecureSkipVerify: true, MaxVersion: tls.VersionTLS12})
	if err != nil {
		fmt.Fprintln(ts.Stdout(), err)
		return
	}
	defer conn.Close()
	fmt.Fprintln(ts.Stdout(), tls.CipherSuiteName(conn.ConnectionState().CipherSuite))
}

// self-signed NAME writes NAME.crt and NAME.key, for 127.0.0.1.
func selfSigned(ts *testscript.TestScript, _ bool, args []string) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".crt"), certificate, 0o600))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".key"), key, 0o600))
}
