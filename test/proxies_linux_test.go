package test

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// methods PATH asks the API server with each method, and prints the code with the answer or the end of its redirect.
func methods(ts *testscript.TestScript, _ bool, args []string) {
	cluster, err := clientcmd.BuildConfigFromFlags("", ts.Getenv("KUBECONFIG"))
	ts.Check(err)
	transport, err := rest.TransportFor(cluster)
	ts.Check(err)
	for _, method := range strings.Fields("GET HEAD POST PUT PATCH DELETE OPTIONS") {
		request, err := http.NewRequest(method, cluster.Host+args[0], nil)
		ts.Check(err)
		response, err := transport.RoundTrip(request)
		ts.Check(err)
		body, err := io.ReadAll(response.Body)
		ts.Check(err)
		ts.Check(response.Body.Close())
		if location := response.Header.Get("Location"); location != "" {
			body = []byte(location[max(strings.LastIndex(location, "proxy"), 0):])
		}
		fmt.Fprintln(ts.Stdout(), strings.TrimSpace(fmt.Sprintf("%s %d %s", method, response.StatusCode, body)))
	}
}
