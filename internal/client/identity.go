package client

// ControllerIdentity is the service account in kube-system under which upstream runs a controller.
func ControllerIdentity(serviceAccount string) Identity {
	return Identity{
		User:    "system:serviceaccount:kube-system:" + serviceAccount,
		Groups:  []string{"system:serviceaccounts", "system:serviceaccounts:kube-system", "system:authenticated"},
		Manager: "kube-controller-manager",
	}
}

// SchedulerIdentity is the scheduler's user.
func SchedulerIdentity() Identity {
	return Identity{User: "system:kube-scheduler", Groups: []string{"system:authenticated"}, Manager: "kube-scheduler"}
}

// NodeIdentity is the user of a node's agent.
func NodeIdentity(node string) Identity {
	return Identity{User: "system:node:" + node, Groups: []string{"system:nodes", "system:authenticated"}, Manager: "kubelet"}
}

// ServerIdentity is the user as which the API server writes its own objects.
func ServerIdentity() Identity {
	return Identity{User: "system:apiserver", Groups: []string{"system:masters", "system:authenticated"}, Manager: "kube-apiserver"}
}
