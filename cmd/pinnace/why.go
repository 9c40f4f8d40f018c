package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/why"
)

func whyCommand() *cobra.Command {
	var target anyCluster
	var question why.Question
	var format string
	cmd := &cobra.Command{
		Use:     "why KIND/NAME",
		Short:   "Say why an object is not ready or not gone, in any cluster",
		Example: "  pinnace why deployment/web -n shop\n  pinnace why namespace/old\n  pinnace why pod/web-0 --timeline",
		RunE: inDir(func(cmd *cobra.Command, dir datadir.Dir, args []string) error {
			question.Type, question.Name, _ = strings.Cut(strings.Join(args, "/"), "/")
			if question.Type == "" || question.Name == "" || strings.Contains(question.Name, "/") {
				return errors.New("name one object as KIND/NAME, such as deployment/web, and its namespace with -n")
			}
			if format != "text" && format != "json" {
				return fmt.Errorf("--output %s is not available: choose text or json", format)
			}
			config, namespace, err := target.load(cmd, dir)
			if err != nil {
				return err
			}
			config.Timeout, question.Namespace = 30*time.Second, namespace
			explanation, err := why.Explain(cmd.Context(), config, question)
			if err != nil {
				return err
			}
			if format == "text" {
				_, err = fmt.Fprint(cmd.OutOrStdout(), explanation)
				return err
			}
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(explanation)
		}),
	}
	target.register(cmd)
	cmd.Flags().StringVarP(&target.overrides.Context.Namespace, "namespace", "n", "", "the object's namespace (default: the context's)")
	cmd.Flags().StringVarP(&format, "output", "o", "text", "text or json")
	cmd.Flags().BoolVar(&question.Timeline, "timeline", false, "also draw where the pod's start-up time went; for a workload, its newest pod's")
	return cmd
}
