// Testapp is the program in test images. Each argument is one step, such as "echo hello" or "exit 3"; the steps run
// in order, and the first that fails ends the program with code 1.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"
)

var (
	signals = make(chan os.Signal, 1)
	hoard   []byte
	input   = bufio.NewReader(os.Stdin)
)

func main() {
	if os.Args[0] == "tar" { // by way of a link
		if err := actAsTar(os.Args[1:]); err != nil {
			log.Fatal(err)
		}
		return
	}
	for i := 1; i < len(os.Args); i++ {
		verb, rest, _ := strings.Cut(os.Args[i], " ")
		if verb == "again" { // Goes back to the first step.
			i = 0
		} else if err := step(verb, rest); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", verb, err)
			os.Exit(1)
		}
	}
}

func step(verb, arg string) error {
	number, _ := strconv.Atoi(arg)
	switch verb {
	case "echo": // echo TEXT, with $VARIABLES expanded
		fmt.Println(os.ExpandEnv(arg))
	case "stderr": // stderr TEXT
		fmt.Fprintln(os.Stderr, arg)
	case "repeat": // repeat N TEXT prints without adding a newline.
		count, text, _ := strings.Cut(arg, " ")
		number, _ = strconv.Atoi(count)
		fmt.Print(strings.Repeat(text, number))
	case "lines": // lines N TEXT is repeat with newlines.
		return step("repeat", arg+"\n")
	case "copy": // Copies its input to its output.
		_, err := io.Copy(os.Stdout, input)
		return err
	case "line": // Reads a line and prints "got LINE".
		line, err := input.ReadString('\n')
		return show("got "+strings.TrimSpace(line), err)
	case "size": // size WIDTH HEIGHT waits until the terminal has that size, and prints "WIDTH by HEIGHT".
		for ; ; time.Sleep(5 * time.Millisecond) {
			if width, height, err := term.GetSize(1); err != nil || fmt.Sprint(width, height) == arg {
				return show(fmt.Sprint(width, " by ", height), err)
			}
		}
	case "tick": // Prints "tick" a hundred times a second, for ever.
		for range time.Tick(10 * time.Millisecond) {
			fmt.Println("tick")
		}
	case "exit": // exit CODE
		os.Exit(number)
	case "sleep": // sleep [DURATION], by default for ever
		duration, err := time.ParseDuration(arg)
		if err != nil {
			duration = 1<<63 - 1
		}
		time.Sleep(duration)
	case "trap": // Catches SIGTERM and SIGHUP from here on.
		signal.Notify(signals, syscall.SIGTERM, syscall.SIGHUP)
	case "signal": // Waits for a trapped signal and prints it.
		fmt.Println(<-signals)
	case "id": // Prints user, group and further groups.
		groups, err := os.Getgroups()
		fmt.Println(os.Getuid(), os.Getgid(), groups)
		return err
	case "hostname":
		return show(os.Hostname())
	case "pwd":
		return show(os.Getwd())
	case "alloc": // alloc MEBIBYTES
		hoard = make([]byte, number<<20)
		for i := 0; i < len(hoard); i += 4096 {
			hoard[i] = 1
		}
	case "spin": // Keeps one CPU busy for ever.
		for {
			_ = time.Now()
		}
	case "spawn": // spawn STEP runs a step in a child that nobody waits for.
		child := exec.Command(os.Args[0], arg)
		child.Stdout = os.Stdout
		return child.Start()
	case "lookup": // lookup NAME prints the name and its addresses.
		addresses, err := net.LookupHost(arg)
		return show(fmt.Sprint(arg, " ", addresses), err)
	case "limits": // Prints "quota MICROSECONDS memory BYTES".
		return showLimits()
	case "health": // health ADDRESS serves gRPC's health check in the background.
		return serveHealth(arg)
	case "serve", "get", "api":
		return webStep(verb, arg)
	case "blocked", "srv", "udp-serve", "udp-ask", "udp-flow", "udp-flows":
		return trafficStep(verb, arg)
	default:
		return fileStep(verb, arg)
	}
	return nil
}

func fileStep(verb, arg string) error {
	switch verb {
	case "cat": // cat FILE
		content, err := os.ReadFile(arg)
		os.Stdout.Write(content)
		return err
	case "write": // write FILE TEXT
		file, text, _ := strings.Cut(arg, " ")
		return os.WriteFile(file, []byte(text), 0o644)
	case "append": // append FILE LINE
		file, line, _ := strings.Cut(arg, " ")
		journal, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
		if err == nil {
			defer journal.Close()
			_, err = fmt.Fprintln(journal, line)
		}
		return err
	case "fill": // fill FILE MEBIBYTES
		file, size, _ := strings.Cut(arg, " ")
		mebibytes, _ := strconv.Atoi(size)
		return os.WriteFile(file, make([]byte, mebibytes<<20), 0o644)
	case "symlink": // symlink TARGET FILE
		target, file, _ := strings.Cut(arg, " ")
		return os.Symlink(target, file)
	case "rm": // rm FILE
		return os.Remove(arg)
	case "ls": // ls FOLDER
		entries, err := os.ReadDir(arg)
		for _, entry := range entries {
			fmt.Println(entry.Name())
		}
		return err
	case "stat": // stat FILE prints its mode.
		info, err := os.Stat(arg)
		if err == nil {
			fmt.Println(info.Mode())
		}
		return err
	case "show": // show FILE prints its mode and its quoted content.
		content, err := os.ReadFile(arg)
		if err != nil {
			return err
		}
		info, err := os.Stat(arg)
		if err == nil {
			fmt.Printf("%s %q\n", info.Mode(), content)
		}
		return err
	case "chmod": // chmod FILE OCTAL
		file, digits, _ := strings.Cut(arg, " ")
		mode, err := strconv.ParseUint(digits, 8, 32)
		return errors.Join(err, os.Chmod(file, os.FileMode(mode)))
	case "fail-once": // fail-once FILE fails if it does not exist, and makes it.
		_, err := os.Stat(arg)
		return errors.Join(err, os.WriteFile(arg, nil, 0o644))
	case "readlink": // readlink FILE
		return show(os.Readlink(arg))
	case "await-change": // await-change FILE waits until its content differs.
		for before, err := os.ReadFile(arg); ; time.Sleep(100 * time.Millisecond) {
			if now, _ := os.ReadFile(arg); err != nil || string(now) != string(before) {
				return err
			}
		}
	case "await": // await FILE waits until it exists.
		for ; ; time.Sleep(5 * time.Millisecond) {
			if _, err := os.Stat(arg); err == nil {
				return nil
			}
		}
	}
	return errors.New("no such step")
}

func show(text string, err error) error {
	if err == nil {
		fmt.Println(text)
	}
	return err
}
