package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/runtime/image"
)

func imageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "image", Short: "Load, list and remove the node's images, whether it runs or not",
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.PersistentFlags().String(endpointFlag, "", "containerd's `socket` (default the one that the node last ran on, if any)")
	var tag string
	load := &cobra.Command{
		Use: "load FILE", Short: "Load a `docker save` or OCI archive; - is standard input",
		Example: "  docker save myapp:1 | pinnace image load -",
		Args:    cobra.ExactArgs(1),
		RunE: inDir(func(cmd *cobra.Command, dir datadir.Dir, args []string) error {
			return loadImages(cmd, dir, args[0], tag)
		}),
	}
	load.Flags().StringVarP(&tag, "tag", "t", "", "a further `NAME:TAG` for the archive's image")
	cmd.AddCommand(load,
		&cobra.Command{Use: "ls", Aliases: []string{"list"}, Short: "List the images", Args: cobra.NoArgs, RunE: inDir(listImages)},
		&cobra.Command{
			Use: "rm NAME...", Aliases: []string{"remove"}, Short: "Remove images by name or ID; their containers keep running",
			Args: cobra.MinimumNArgs(1), RunE: inDir(removeImages),
		})
	return cmd
}

func loadImages(cmd *cobra.Command, dir datadir.Dir, file, tag string) error {
	input := os.Stdin
	if file != "-" {
		var err error
		if input, err = os.Open(file); err != nil {
			return err
		}
		defer input.Close()
	} else if term.IsTerminal(int(input.Fd())) {
		return errors.New("standard input is a terminal: pipe an archive in, as from `docker save NAME`")
	}
	if err := dir.Create(); err != nil {
		return err
	}
	store, err := openImages(cmd, dir)
	if err != nil {
		return err
	}
	// The first interrupt lets the load clear up, and a second ends the process.
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop)
	progress := newProgressLine()
	images, err := store.Load(ctx, input, image.LoadOptions{Tag: tag, Progress: progress.show})
	if progress.end(); err != nil {
		return fmt.Errorf("cannot load %s: %w", input.Name(), err)
	}
	out := cmd.OutOrStdout()
	for _, loaded := range images {
		for _, name := range loaded.Tags {
			fmt.Fprintf(out, "Loaded %s\n", name)
		}
		if len(loaded.Tags) == 0 {
			fmt.Fprintf(out, "Loaded %s, which has no name: give it one with --tag\n", loaded.ShortID())
		}
		if loaded.Architecture != runtime.GOARCH && loaded.Architecture != "" {
			fmt.Fprintf(cmd.ErrOrStderr(), "Warning: image %s is for %s, and this machine is %s\n", loaded.ShortID(), loaded.Architecture, runtime.GOARCH)
		}
	}
	return nil
}

// A progressLine is silent for a quick load. It rewrites one line on a terminal, and elsewhere adds one now and then.
type progressLine struct {
	terminal, shown bool
	due             time.Time
}

func newProgressLine() *progressLine {
	return &progressLine{terminal: term.IsTerminal(int(os.Stderr.Fd())), due: time.Now().Add(time.Second)}
}

func (p *progressLine) show(step string, done int64) {
	if time.Now().Before(p.due) {
		return
	}
	format, pause := "%s: %s\n", 3*time.Second
	if p.terminal {
		format, pause = "\r%s: %s\x1b[K", 100*time.Millisecond
	}
	fmt.Fprintf(os.Stderr, format, step, megabytes(done))
	p.shown, p.due = true, time.Now().Add(pause)
}

func (p *progressLine) end() {
	if p.shown && p.terminal {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}

func megabytes(n int64) string { return fmt.Sprintf("%.1f MB", float64(n)/1e6) }

func listImages(cmd *cobra.Command, dir datadir.Dir, _ []string) error {
	store, err := openImages(cmd, dir)
	if err != nil {
		return err
	}
	images, err := store.List()
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "NAME\tID\tSIZE")
	for _, stored := range images {
		names := stored.Tags
		if len(names) == 0 {
			names = stored.Digests
		}
		if len(names) == 0 {
			names = []string{"<none>"}
		}
		for _, name := range names {
			fmt.Fprintf(table, "%s\t%s\t%s\n", name, stored.ShortID(), megabytes(stored.SizeBytes))
		}
	}
	return table.Flush()
}

func removeImages(cmd *cobra.Command, dir datadir.Dir, names []string) (failure error) {
	store, err := openImages(cmd, dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := store.Remove(name); err != nil {
			failure = errors.Join(failure, err)
		} else {
			fmt.Fprintf(cmd.OutOrStdout(), "Removed %s\n", name)
		}
	}
	return failure
}
