package test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/apimachinery/pkg/util/wait"
)

// newVisit reuses no connection, since that would keep its backend whatever the rules say.
func newVisit() *http.Client {
	return &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
}

// checkPage matches a page, or the failure to get it.
func checkPage(pattern, url string) error {
	var page []byte
	response, err := newVisit().Get(url)
	if err == nil {
		defer response.Body.Close()
		page, err = io.ReadAll(response.Body)
	}
	if err != nil {
		page = []byte(err.Error())
	}
	if !regexp.MustCompile("(?m)" + pattern).Match(page) {
		return fmt.Errorf("no match for %q in %q", pattern, page)
	}
	return nil
}

// await-page PATTERN URL waits until checkPage passes.
func awaitPage(ts *testscript.TestScript, _ bool, args []string) {
	eventually(ts, func() error { return checkPage(args[0], args[1]) })
}

// A visitor fetches a page again and again.
type visitor struct {
	stop    context.CancelFunc
	failure chan error
}

// keep-fetching PATTERN URL starts the visitor.
func (v *visitor) start(ts *testscript.TestScript, _ bool, args []string) {
	ctx, stop := context.WithCancel(context.Background())
	ts.Defer(stop)
	v.stop, v.failure = stop, make(chan error, 1)
	go func() {
		var failure error
		_ = wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
			failure = checkPage(args[0], args[1])
			return failure != nil, nil
		})
		v.failure <- failure
	}()
}

// stop-fetching fails if any page did not match.
func (v *visitor) finish(ts *testscript.TestScript, _ bool, _ []string) {
	v.stop()
	ts.Check(<-v.failure)
}

// example-image FOLDER TAG ARCHIVE packs a program from the examples.
func exampleImage(ts *testscript.TestScript, _ bool, args []string) {
	program := ts.MkAbs(filepath.Base(args[0]))
	for _, words := range [][]string{{"build", "-o", program, "./" + args[0]}, {"run", "./demo/mkimage", program, args[1], ts.MkAbs(args[2])}} {
		command := exec.Command("go", words...)
		command.Dir, command.Env = ts.Getenv("EXAMPLES"), append(os.Environ(), "CGO_ENABLED=0")
		if output, err := command.CombinedOutput(); err != nil {
			ts.Fatalf("%v\n%s", err, output)
		}
	}
}
