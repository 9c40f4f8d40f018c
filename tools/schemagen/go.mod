module github.com/pinnace-k8s/pinnace/tools/schemagen

go 1.26.0
