package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/wait"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/auth/bootstraptoken"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/membership"
)

func tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "token", Short: "Make, list and delete the tokens with which other machines join",
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	add := func(sub *cobra.Command, run func(*cobra.Command, coreclient.CoreV1Interface, []string) error) *cobra.Command {
		var target anyCluster
		target.register(sub)
		sub.RunE = inDir(func(cmd *cobra.Command, dir datadir.Dir, args []string) error {
			config, _, err := target.load(cmd, dir)
			if err != nil {
				return err
			}
			config.QPS = -1
			core, err := coreclient.NewForConfig(config)
			if err != nil {
				return err
			}
			return run(cmd, core, args)
		})
		cmd.AddCommand(sub)
		return sub
	}
	var request tokenRequest
	create := add(&cobra.Command{Use: "create", Short: "Make a token, and print the command that joins with it", Args: cobra.NoArgs}, request.create)
	create.Flags().DurationVar(&request.ttl, "ttl", 24*time.Hour, "how long the token works; 0 is for ever")
	create.Flags().StringVar(&request.description, "description", "", "what the token is for")
	add(&cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the tokens, without their secret parts", Args: cobra.NoArgs}, listTokens)
	add(&cobra.Command{Use: "delete ID...", Aliases: []string{"rm"}, Short: "Delete tokens; nodes that have joined stay", Args: cobra.MinimumNArgs(1)}, deleteTokens)
	return cmd
}

type tokenRequest struct {
	ttl         time.Duration
	description string
}

func (r *tokenRequest) create(cmd *cobra.Command, core coreclient.CoreV1Interface, _ []string) error {
	ctx := cmd.Context()
	if r.ttl < 0 || r.ttl > 0 && r.ttl < 2*time.Second {
		return fmt.Errorf("--ttl %s is too short: give a duration such as 1h, or 0 for a token that never expires", r.ttl)
	}
	servers, err := listServers(ctx, core)
	if err != nil {
		return err
	}
	grant := bootstraptoken.Grant{
		Token: bootstraptoken.New(), Description: r.description, Authenticates: true, Signs: true, Groups: []string{bootstraptoken.NodeGroup},
	}
	if r.ttl > 0 {
		grant.Expires = time.Now().Add(r.ttl)
	}
	if _, err := core.Secrets(metav1.NamespaceSystem).Create(ctx, grant.Object(), metav1.CreateOptions{}); err != nil {
		return err
	}
	pins, err := awaitSignature(ctx, core, grant.Token)
	if err != nil {
		return errors.Join(err, deleteToken(ctx, core, grant.ID))
	}
	fmt.Fprintf(cmd.OutOrStdout(), "pinnace join %s --token %s --ca-hash %s\n", strings.Join(servers, " "), grant.Token, strings.Join(pins, ","))
	return nil
}

func listServers(ctx context.Context, core coreclient.CoreV1Interface) (servers []string, err error) {
	endpoints, err := core.Endpoints(metav1.NamespaceDefault).Get(ctx, membership.APIService, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	for _, subset := range endpoints.Subsets {
		for _, address := range subset.Addresses {
			for _, port := range subset.Ports {
				servers = append(servers, net.JoinHostPort(address.IP, strconv.Itoa(int(port.Port))))
			}
		}
	}
	if len(servers) == 0 {
		return nil, errors.New("no other machine can reach this cluster: start it with `pinnace up --listen ADDRESS:6443`, with an address of this machine that is not a loopback one")
	}
	return servers, nil
}

// awaitSignature returns the pins of the cluster's authorities once the token can be used.
func awaitSignature(ctx context.Context, core coreclient.CoreV1Interface, token bootstraptoken.Token) (pins []string, err error) {
	var info *corev1.ConfigMap
	err = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, 30*time.Second, true, func(ctx context.Context) (_ bool, err error) {
		info, err = core.ConfigMaps(metav1.NamespacePublic).Get(ctx, bootstraptoken.ClusterInfo, metav1.GetOptions{})
		return err == nil && token.Signed(info.Data), nil
	})
	if err != nil {
		return nil, errors.New("cluster-info was not signed with the token: let --controllers run the machines-controller and the bootstrap-signer-controller")
	}
	authorities, err := membership.Authorities(info.Data)
	for _, authority := range authorities {
		pins = append(pins, membership.Pin(authority))
	}
	return pins, err
}

func listTokens(cmd *cobra.Command, core coreclient.CoreV1Interface, _ []string) error {
	secrets, err := core.Secrets(metav1.NamespaceSystem).List(cmd.Context(), metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeBootstrapToken)})
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "ID\tEXPIRES\tDESCRIPTION")
	for _, secret := range secrets.Items {
		if grant, valid := bootstraptoken.Read(&secret, time.Now()); valid {
			expires := "never"
			if !grant.Expires.IsZero() {
				expires = "in " + duration.HumanDuration(time.Until(grant.Expires))
			}
			fmt.Fprintf(table, "%s\t%s\t%s\n", grant.ID, expires, grant.Description)
		}
	}
	return table.Flush()
}

func deleteTokens(cmd *cobra.Command, core coreclient.CoreV1Interface, tokens []string) (failure error) {
	for _, token := range tokens {
		id, _, _ := strings.Cut(token, ".")
		if err := deleteToken(cmd.Context(), core, id); err != nil {
			failure = errors.Join(failure, err)
		} else {
			fmt.Fprintf(cmd.OutOrStdout(), "Deleted %s\n", id)
		}
	}
	return failure
}

func deleteToken(ctx context.Context, core coreclient.CoreV1Interface, id string) error {
	err := core.Secrets(metav1.NamespaceSystem).Delete(ctx, bootstraptoken.SecretName(id), metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("there is no token %s: see `pinnace token list`", id)
	}
	return err
}
