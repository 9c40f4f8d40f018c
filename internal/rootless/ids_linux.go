package rootless

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	osuser "os/user"
	"strconv"

	"github.com/moby/sys/user"
)

// mapRanges makes the user root in a process's namespace, and the user's subordinate ids the other users, from 1 up.
func mapRanges(p process) error {
	name := strconv.Itoa(os.Geteuid())
	if account, err := osuser.Current(); err == nil {
		name = account.Username
	}
	users, userErr := mappingCommand(p, "newuidmap", "/etc/subuid", name, os.Geteuid())
	groups, groupErr := mappingCommand(p, "newgidmap", "/etc/subgid", name, os.Getegid())
	if userErr != nil || groupErr != nil {
		return fmt.Errorf("for other users, install newuidmap (package uidmap) and run `sudo usermod --add-subuids 100000-165535 "+
			"--add-subgids 100000-165535 %s`, with a range that nobody else has", name)
	}
	for _, command := range []*exec.Cmd{users, groups} {
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("%s failed: %w: %s", command.Args[0], err, bytes.TrimSpace(output))
		}
	}
	return nil
}

func mappingCommand(p process, program, table, name string, own int) (*exec.Cmd, error) {
	ranges, err := user.ParseSubIDFileFilter(table, func(r user.SubID) bool { return r.Name == name || r.Name == strconv.Itoa(os.Geteuid()) })
	if err != nil || len(ranges) == 0 {
		return nil, errors.Join(err, os.ErrNotExist)
	}
	command := exec.Command(program, strconv.Itoa(p.PID), "0", strconv.Itoa(own), "1")
	next := int64(1)
	for _, r := range ranges {
		command.Args = append(command.Args, fmt.Sprint(next), fmt.Sprint(r.SubID), fmt.Sprint(r.Count))
		next += r.Count
	}
	return command, command.Err
}

// mapSingleID is the mapping that needs no privilege. It leaves alone a table that is already written.
func mapSingleID(p process) error {
	for _, step := range []struct{ table, file, content string }{
		{"uid_map", "uid_map", fmt.Sprintf("0 %d 1", os.Geteuid())},
		{"gid_map", "setgroups", "deny"},
		{"gid_map", "gid_map", fmt.Sprintf("0 %d 1", os.Getegid())},
	} {
		if written, _ := os.ReadFile(p.file(step.table)); len(written) == 0 {
			if err := os.WriteFile(p.file(step.file), []byte(step.content), 0); err != nil {
				return err
			}
		}
	}
	return nil
}
