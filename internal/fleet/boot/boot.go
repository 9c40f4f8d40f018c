// Package boot is a machine's bootstrap data: a cloud-init document that writes some files and runs Pinnace.
package boot

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/durable"
)

const (
	// Format is the format that the bootstrap Secret names.
	Format = "cloud-config"
	// Dir is Pinnace's data folder on a machine.
	Dir = "/var/lib/pinnace"
	// Server and Worker are the commands that a machine runs.
	Server, Worker = "up", "join"

	header = "#" + Format + "\n"
)

// Data is what makes a machine a part of its cluster.
type Data struct {
	Files   []File
	Command string
	// Args are the command's. Each flag is written as --name=value.
	Args Args
}

// File is an entry of cloud-init's write_files.
type File struct {
	Path        string `json:"path"`
	Content     string `json:"content"`
	Owner       string `json:"owner,omitempty"`
	Permissions string `json:"permissions,omitempty"`
}

type document struct {
	Files    []File     `json:"write_files,omitempty"`
	Commands [][]string `json:"runcmd"`
}

func prefix(command string) []string { return []string{"pinnace", command, "--detach", "--dir=" + Dir} }

// Encode returns the document.
func (d Data) Encode() ([]byte, error) {
	text, err := yaml.Marshal(document{Files: d.Files, Commands: [][]string{append(prefix(d.Command), d.Args...)}})
	return append([]byte(header), text...), err
}

// Decode reads what Encode wrote.
func Decode(text []byte) (Data, error) {
	var parsed document
	if bytes.HasPrefix(text, []byte(header)) && yaml.UnmarshalStrict(text, &parsed) == nil && len(parsed.Commands) == 1 {
		for _, command := range []string{Server, Worker} {
			if line, start := parsed.Commands[0], prefix(command); len(line) >= len(start) && slices.Equal(line[:len(start)], start) {
				return Data{Files: parsed.Files, Command: command, Args: line[len(start):]}, nil
			}
		}
	}
	return Data{}, errors.New("the built-in providers run only the bootstrap data of a KubeadmConfig: name one in bootstrap.configRef")
}

// Install writes the files of a machine that has only a data folder of its own, and returns the arguments with their
// paths changed to match.
func (d Data) Install(dir string) (Args, error) {
	args := slices.Clone(d.Args)
	for _, file := range d.Files {
		inDir, isInDir := strings.CutPrefix(path.Clean("/"+file.Path), Dir+"/")
		if !isInDir {
			inDir = "files" + inDir
		}
		target := filepath.Join(dir, filepath.FromSlash(inDir))
		if err := writeIfChanged(target, []byte(file.Content)); err != nil {
			return nil, fmt.Errorf("cannot write %s: %w", file.Path, err)
		}
		for i, arg := range args {
			if flag, value, _ := strings.Cut(arg, "="); value == file.Path {
				args[i] = flag + "=" + target
			}
		}
	}
	return args, nil
}

func writeIfChanged(path string, content []byte) error {
	if existing, err := os.ReadFile(path); err == nil && bytes.Equal(existing, content) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return durable.WriteFile(path, content)
}
