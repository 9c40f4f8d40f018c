// Package cgroup finds where the node may make control groups, and makes, limits and removes them, on cgroup v1 and v2.
package cgroup
