package test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/net/websocket"
	"golang.org/x/sys/unix"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// TestStreams runs each script in testdata/node/streams once for each of kubectl's protocols. $METHOD is that of the
// protocol's requests.
func TestStreams(t *testing.T) {
	for protocol, method := range map[string]string{"websocket": http.MethodGet, "spdy": http.MethodPost} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			on := strconv.FormatBool(protocol == "websocket")
			runNodeScripts(t, "testdata/node/streams", "METHOD="+method, "KUBECTL_REMOTE_COMMAND_WEBSOCKETS="+on, "KUBECTL_PORT_FORWARD_WEBSOCKETS="+on)
		})
	}
}

// noise FILE MEBIBYTES writes random bytes.
func noise(ts *testscript.TestScript, _ bool, args []string) {
	content := make([]byte, number(ts, args[1])<<20)
	rand.Read(content)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), content, 0o644))
}

func number(ts *testscript.TestScript, text string) int {
	n, err := strconv.Atoi(text)
	ts.Check(err)
	return n
}

// channels [-BYTES] PATH [INPUT] speaks v4 of the WebSocket protocol, which kubectl does not. It sends INPUT on channel 0, and
// prints what each channel has carried once the server closes the connection, or channel 1 has carried BYTES.
func channels(ts *testscript.TestScript, _ bool, args []string) {
	enough := math.MaxInt
	if limit, ok := strings.CutPrefix(args[0], "-"); ok {
		enough, args = number(ts, limit), args[1:]
	}
	conn := openSocket(ts, "v4.channel.k8s.io", args[0])
	defer conn.Close()
	for _, input := range args[1:] {
		ts.Check(websocket.Message.Send(conn, []byte("\x00"+strings.ReplaceAll(input, `\n`, "\n"))))
	}
	var carried [4][]byte
	for message := []byte(nil); len(carried[1]) < enough && websocket.Message.Receive(conn, &message) == nil; {
		carried[message[0]] = append(carried[message[0]], message[1:]...)
	}
	for channel, content := range carried {
		fmt.Fprintf(ts.Stdout(), "%d: %q\n", channel, content)
	}
}

// messages PROTOCOL PATH prints each message of a WebSocket, until the server closes it.
func messages(ts *testscript.TestScript, _ bool, args []string) {
	conn := openSocket(ts, args[0], args[1])
	defer conn.Close()
	for message := ""; websocket.Message.Receive(conn, &message) == nil; {
		fmt.Fprintf(ts.Stdout(), "%q\n", message)
	}
}

func openSocket(ts *testscript.TestScript, protocol, path string) *websocket.Conn {
	cluster, err := clientcmd.BuildConfigFromFlags("", ts.Getenv("KUBECONFIG"))
	ts.Check(err)
	config, err := websocket.NewConfig(strings.Replace(cluster.Host, "https", "wss", 1)+path, cluster.Host)
	ts.Check(err)
	config.Protocol = []string{protocol}
	config.TlsConfig, err = rest.TLSConfigFor(cluster)
	ts.Check(err)
	conn, err := websocket.DialConfig(config)
	ts.Check(err)
	ts.Check(conn.SetDeadline(time.Now().Add(2 * time.Minute)))
	return conn
}

// A terminal runs one program at a time, as a user at a keyboard would.
type terminal struct {
	keyboard *os.File
	screen   string // a file with all that was shown
	program  *exec.Cmd
}

// terminal start PROGRAM ARGS... | type LINE | resize WIDTH HEIGHT | shows PATTERN | exits CODE | kill
func (term *terminal) command(ts *testscript.TestScript, _ bool, args []string) {
	switch args[0] {
	case "start":
		term.start(ts, args[1:])
	case "type":
		_, err := term.keyboard.WriteString(args[1] + "\r")
		ts.Check(err)
	case "resize":
		term.resize(ts, number(ts, args[1]), number(ts, args[2]))
	case "shows":
		pattern := regexp.MustCompile("(?m)" + args[1])
		eventually(ts, func() error {
			if shown, _ := os.ReadFile(term.screen); !pattern.Match(bytes.ReplaceAll(shown, []byte("\r"), nil)) {
				return fmt.Errorf("the terminal shows %q", shown)
			}
			return nil
		})
	case "exits":
		defer time.AfterFunc(2*time.Minute, func() { _ = term.program.Process.Kill() }).Stop()
		if err := term.program.Wait(); term.program.ProcessState.ExitCode() != number(ts, args[1]) {
			ts.Fatalf("the program ended with %v, after showing %q", err, ts.ReadFile(term.screen))
		}
	case "kill":
		ts.Check(term.program.Process.Kill())
		_ = term.program.Wait()
	default:
		ts.Fatalf("a terminal cannot %s", args[0])
	}
}

func (term *terminal) start(ts *testscript.TestScript, args []string) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	ts.Check(err)
	ts.Check(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	index, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	ts.Check(err)
	device, err := os.OpenFile(fmt.Sprint("/dev/pts/", index), os.O_RDWR|unix.O_NOCTTY, 0)
	ts.Check(err)
	defer device.Close()
	screen, err := os.CreateTemp(ts.Getenv("WORK"), "screen")
	ts.Check(err)
	program := exec.Command(args[0], args[1:]...)
	*term = terminal{keyboard, screen.Name(), program}
	term.resize(ts, 80, 24)
	for _, name := range []string{"HOME", "KUBECONFIG", "KUBECTL_REMOTE_COMMAND_WEBSOCKETS", "KUBECTL_PORT_FORWARD_WEBSOCKETS"} {
		program.Env = append(program.Env, name+"="+ts.Getenv(name))
	}
	program.Stdin, program.Stdout, program.Stderr = device, device, device
	program.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	ts.Check(program.Start())
	ts.Defer(func() {
		_, _ = program.Process.Kill(), program.Wait()
		keyboard.Close()
	})
	go func() {
		defer screen.Close()
		_, _ = io.Copy(screen, keyboard)
	}()
}

func (term *terminal) resize(ts *testscript.TestScript, width, height int) {
	ts.Check(unix.IoctlSetWinsize(int(term.keyboard.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Col: uint16(width), Row: uint16(height)}))
}
