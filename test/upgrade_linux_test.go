package test

import (
	"bufio"
	"os"
	"os/exec"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// upgrade-with-kills VERSION FLAGS... kills the server and the command as each phase begins, starts the server again
// with the flags, and at last lets the upgrade finish.
func upgradeWithKills(ts *testscript.TestScript, _ bool, args []string) {
	apply := []string{"upgrade", "apply", args[0], "--dir", ts.Getenv("PINNACE_DIR")}
	for _, phase := range []string{"preflight", "snapshot", "control-plane", "storage", "kubelet-config", "post-upgrade"} {
		// By name, since the command may get further than this phase before the kill comes.
		command := exec.Command(os.Getenv(programVariable), append([]string{"upgrade", "apply", "phase", phase}, apply[2:]...)...)
		output, err := command.StdoutPipe()
		ts.Check(err)
		ts.Check(command.Start())
		if line, _ := bufio.NewReader(output).ReadString('\n'); !strings.HasPrefix(line, "["+phase+"] about to") {
			ts.Fatalf("the phase %s began with %q", phase, line)
		}
		signalServer(ts, false, []string{"KILL"})
		_, _ = command.Process.Kill(), command.Wait() // it may have ended
		ts.Check(ts.Exec("pinnace", append([]string{"up", "--detach"}, args[1:]...)...))
		ts.Check(ts.Exec("pinnace", command.Args[1:]...))
	}
	ts.Check(ts.Exec("pinnace", apply...))
}
