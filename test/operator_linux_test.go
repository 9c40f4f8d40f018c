package test

import (
	"encoding/base64"
	"errors"
	"os"
	"os/exec"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/client-go/util/cert"

	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

// TestClientsInPods runs the example operator, which `make test-clients` builds, from an image.
func TestClientsInPods(t *testing.T) {
	if os.Getenv("PINNACE_TEST_CLIENTS") == "" {
		t.Skip("run by make test-clients")
	}
	runtimetest.Isolate(t, func(t *testing.T) {
		params := nodeParams(t, "testdata/node/clients/operator.txtar", nil)
		params.Cmds["program-image"], params.Cmds["serving-certificate"] = programImage, servingCertificate
		testscript.Run(t, params)
	})
}

// program-image PROGRAM TAG ARCHIVE packs a program from PATH.
func programImage(ts *testscript.TestScript, _ bool, args []string) {
	program, err := exec.LookPath(args[0])
	ts.Check(err)
	command := exec.Command("go", "run", "../examples/demo/mkimage", program, args[1], ts.MkAbs(args[2]))
	if output, err := command.CombinedOutput(); err != nil {
		ts.Fatalf("%v\n%s", err, output)
	}
}

// serving-certificate HOST writes tls.crt and tls.key, and sets $CA_BUNDLE.
func servingCertificate(ts *testscript.TestScript, _ bool, args []string) {
	chain, key, err := cert.GenerateSelfSignedCertKey(args[0], nil, nil)
	ts.Check(errors.Join(err, os.WriteFile(ts.MkAbs("tls.crt"), chain, 0o600), os.WriteFile(ts.MkAbs("tls.key"), key, 0o600)))
	ts.Setenv("CA_BUNDLE", base64.StdEncoding.EncodeToString(chain))
}
