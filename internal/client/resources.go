package client

import (
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	certificatesv1alpha1 "k8s.io/api/certificates/v1alpha1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// The built-in resources that Pinnace's own components use.
var (
	ConfigMaps             = namespaced[*corev1.ConfigMap](corev1.SchemeGroupVersion, "configmaps", "ConfigMap")
	Endpoints              = namespaced[*corev1.Endpoints](corev1.SchemeGroupVersion, "endpoints", "Endpoints")
	Events                 = namespaced[*corev1.Event](corev1.SchemeGroupVersion, "events", "Event")
	LimitRanges            = namespaced[*corev1.LimitRange](corev1.SchemeGroupVersion, "limitranges", "LimitRange")
	Namespaces             = clusterScoped[*corev1.Namespace](corev1.SchemeGroupVersion, "namespaces", "Namespace")
	Nodes                  = clusterScoped[*corev1.Node](corev1.SchemeGroupVersion, "nodes", "Node")
	PersistentVolumeClaims = namespaced[*corev1.PersistentVolumeClaim](corev1.SchemeGroupVersion, "persistentvolumeclaims", "PersistentVolumeClaim")
	PersistentVolumes      = clusterScoped[*corev1.PersistentVolume](corev1.SchemeGroupVersion, "persistentvolumes", "PersistentVolume")
	Pods                   = namespaced[*corev1.Pod](corev1.SchemeGroupVersion, "pods", "Pod")
	ReplicationControllers = namespaced[*corev1.ReplicationController](corev1.SchemeGroupVersion, "replicationcontrollers", "ReplicationController")
	ResourceQuotas         = namespaced[*corev1.ResourceQuota](corev1.SchemeGroupVersion, "resourcequotas", "ResourceQuota")
	Secrets                = namespaced[*corev1.Secret](corev1.SchemeGroupVersion, "secrets", "Secret")
	ServiceAccounts        = namespaced[*corev1.ServiceAccount](corev1.SchemeGroupVersion, "serviceaccounts", "ServiceAccount")
	Services               = namespaced[*corev1.Service](corev1.SchemeGroupVersion, "services", "Service")

	MutatingWebhookConfigurations     = clusterScoped[*registrationv1.MutatingWebhookConfiguration](registrationv1.SchemeGroupVersion, "mutatingwebhookconfigurations", "MutatingWebhookConfiguration")
	ValidatingAdmissionPolicies       = clusterScoped[*registrationv1.ValidatingAdmissionPolicy](registrationv1.SchemeGroupVersion, "validatingadmissionpolicies", "ValidatingAdmissionPolicy")
	ValidatingAdmissionPolicyBindings = clusterScoped[*registrationv1.ValidatingAdmissionPolicyBinding](registrationv1.SchemeGroupVersion, "validatingadmissionpolicybindings", "ValidatingAdmissionPolicyBinding")
	ValidatingWebhookConfigurations   = clusterScoped[*registrationv1.ValidatingWebhookConfiguration](registrationv1.SchemeGroupVersion, "validatingwebhookconfigurations", "ValidatingWebhookConfiguration")

	ControllerRevisions = namespaced[*appsv1.ControllerRevision](appsv1.SchemeGroupVersion, "controllerrevisions", "ControllerRevision")
	DaemonSets          = namespaced[*appsv1.DaemonSet](appsv1.SchemeGroupVersion, "daemonsets", "DaemonSet")
	Deployments         = namespaced[*appsv1.Deployment](appsv1.SchemeGroupVersion, "deployments", "Deployment")
	ReplicaSets         = namespaced[*appsv1.ReplicaSet](appsv1.SchemeGroupVersion, "replicasets", "ReplicaSet")
	StatefulSets        = namespaced[*appsv1.StatefulSet](appsv1.SchemeGroupVersion, "statefulsets", "StatefulSet")

	HorizontalPodAutoscalers = namespaced[*autoscalingv2.HorizontalPodAutoscaler](autoscalingv2.SchemeGroupVersion, "horizontalpodautoscalers", "HorizontalPodAutoscaler")

	CronJobs = namespaced[*batchv1.CronJob](batchv1.SchemeGroupVersion, "cronjobs", "CronJob")
	Jobs     = namespaced[*batchv1.Job](batchv1.SchemeGroupVersion, "jobs", "Job")

	TokenReviews         = clusterScoped[*authenticationv1.TokenReview](authenticationv1.SchemeGroupVersion, "tokenreviews", "TokenReview")
	SubjectAccessReviews = clusterScoped[*authorizationv1.SubjectAccessReview](authorizationv1.SchemeGroupVersion, "subjectaccessreviews", "SubjectAccessReview")

	CertificateSigningRequests = clusterScoped[*certificatesv1.CertificateSigningRequest](certificatesv1.SchemeGroupVersion, "certificatesigningrequests", "CertificateSigningRequest")

	ClusterTrustBundles = clusterScoped[*certificatesv1alpha1.ClusterTrustBundle](certificatesv1alpha1.SchemeGroupVersion, "clustertrustbundles", "ClusterTrustBundle")

	Leases = namespaced[*coordinationv1.Lease](coordinationv1.SchemeGroupVersion, "leases", "Lease")

	EndpointSlices = namespaced[*discoveryv1.EndpointSlice](discoveryv1.SchemeGroupVersion, "endpointslices", "EndpointSlice")

	FlowSchemas    = clusterScoped[*flowcontrolv1.FlowSchema](flowcontrolv1.SchemeGroupVersion, "flowschemas", "FlowSchema")
	PriorityLevels = clusterScoped[*flowcontrolv1.PriorityLevelConfiguration](flowcontrolv1.SchemeGroupVersion, "prioritylevelconfigurations", "PriorityLevelConfiguration")

	IngressClasses  = clusterScoped[*networkingv1.IngressClass](networkingv1.SchemeGroupVersion, "ingressclasses", "IngressClass")
	NetworkPolicies = namespaced[*networkingv1.NetworkPolicy](networkingv1.SchemeGroupVersion, "networkpolicies", "NetworkPolicy")

	RuntimeClasses = clusterScoped[*nodev1.RuntimeClass](nodev1.SchemeGroupVersion, "runtimeclasses", "RuntimeClass")

	PodDisruptionBudgets = namespaced[*policyv1.PodDisruptionBudget](policyv1.SchemeGroupVersion, "poddisruptionbudgets", "PodDisruptionBudget")

	ClusterRoleBindings = clusterScoped[*rbacv1.ClusterRoleBinding](rbacv1.SchemeGroupVersion, "clusterrolebindings", "ClusterRoleBinding")
	ClusterRoles        = clusterScoped[*rbacv1.ClusterRole](rbacv1.SchemeGroupVersion, "clusterroles", "ClusterRole")
	RoleBindings        = namespaced[*rbacv1.RoleBinding](rbacv1.SchemeGroupVersion, "rolebindings", "RoleBinding")
	Roles               = namespaced[*rbacv1.Role](rbacv1.SchemeGroupVersion, "roles", "Role")

	PriorityClasses = clusterScoped[*schedulingv1.PriorityClass](schedulingv1.SchemeGroupVersion, "priorityclasses", "PriorityClass")

	CSIDrivers           = clusterScoped[*storagev1.CSIDriver](storagev1.SchemeGroupVersion, "csidrivers", "CSIDriver")
	CSINodes             = clusterScoped[*storagev1.CSINode](storagev1.SchemeGroupVersion, "csinodes", "CSINode")
	CSIStorageCapacities = namespaced[*storagev1.CSIStorageCapacity](storagev1.SchemeGroupVersion, "csistoragecapacities", "CSIStorageCapacity")
	VolumeAttachments    = clusterScoped[*storagev1.VolumeAttachment](storagev1.SchemeGroupVersion, "volumeattachments", "VolumeAttachment")
	StorageClasses       = clusterScoped[*storagev1.StorageClass](storagev1.SchemeGroupVersion, "storageclasses", "StorageClass")
)
