package main

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/pinnace-k8s/pinnace/internal/flagfile"
)

// processFlags are those that up and join have in common.
type processFlags struct {
	kubelet    kubeletFlags
	detach     bool
	configFile string
	logLevel   string
}

func (f *processFlags) register(flags *pflag.FlagSet) {
	flags.BoolVarP(&f.detach, "detach", "d", false, "run in the background, and return once it is ready")
	flags.StringVar(&f.configFile, "config", "", "a YAML `file` with values for these flags, by name; the command line wins")
	flags.StringVar(&f.logLevel, "log-level", "info", "debug, info, warn or error")
	f.kubelet.register(flags)
}

func (f *processFlags) readConfigFile(cmd *cobra.Command, _ []string) error {
	if f.configFile == "" {
		return nil
	}
	return flagfile.Apply(cmd.Flags(), cmd.CommandPath(), f.configFile)
}

// logger also takes over klog: this process is ours, unlike one that imports Pinnace.
func (f *processFlags) logger() (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(f.logLevel)); err != nil {
		return nil, fmt.Errorf("--log-level %s is unknown: choose debug, info, warn or error", f.logLevel)
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	klog.SetSlogLogger(slog.New(libraryLog{log.Handler()}))
	return log, nil
}
