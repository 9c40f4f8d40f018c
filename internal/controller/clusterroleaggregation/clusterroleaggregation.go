// Package clusterroleaggregation fills a ClusterRole that has an aggregation rule with the rules of those it selects.
package clusterroleaggregation

import (
	"context"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/pinnace-k8s/pinnace/internal/auth/rbac"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
)

const name = "clusterrole-aggregation-controller"

// Definition is the ClusterRole aggregation controller.
var Definition = controller.Definition{Name: name, Aliases: []string{"clusterrole-aggregation"}, ServiceAccount: name, Start: start}

var aggregated = &client.Index{Keys: func(obj client.Object) []string {
	if obj.(*rbacv1.ClusterRole).AggregationRule == nil {
		return nil
	}
	return []string{""}
}}

func start(ctx context.Context, env controller.Env) error {
	identity := client.ControllerIdentity(name)
	identity.Manager = name
	roles := client.ClusterRoles.On(env.Client.As(identity))
	loop := controller.NewLoop(env, client.ClusterRoles, func(ctx context.Context, role *rbacv1.ClusterRole) (time.Time, error) {
		all, err := roles.List(ctx, "")
		if err != nil || role.AggregationRule == nil {
			return time.Time{}, err
		}
		filled := *role
		if filled.Rules = rbac.Aggregate(role, all); !slices.EqualFunc(filled.Rules, role.Rules, rbac.SameRule) {
			_, err = roles.Update(ctx, &filled)
		}
		return time.Time{}, controller.IgnoreNotFound(err)
	})
	return roles.Subscribe(ctx, func(_, _ *rbacv1.ClusterRole) {
		gathering, _ := roles.Lookup(ctx, aggregated, "") // from memory, which fails only at shutdown
		for _, role := range gathering {
			loop.Add(controller.KeyOf(role))
		}
	})
}
