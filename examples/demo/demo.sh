#!/usr/bin/env bash
# Starts a cluster, deploys the web image and fetches a page. `make demo` builds what this needs and runs it.
set -euo pipefail
cd "$(dirname "$0")/../.."
dir=${PINNACE_DIR:-/var/lib/pinnace-demo}
kubectl=$(PATH=$PATH:$PWD/bin command -v kubectl)

if ((EUID != 0)); then
  echo "Containers need root, so the rest runs with sudo."
  exec sudo env "PATH=$PATH" "PINNACE_DIR=$dir" examples/demo/demo.sh
fi

run() {
  printf '\n$ %s\n' "$*"
  "$@"
}
export PINNACE_DIR=$dir KUBECONFIG=$dir/kubeconfig PATH=$PWD/bin:$PATH

pinnace status >/dev/null 2>&1 || run pinnace up --detach --runtime oci --listen 127.0.0.1:0
run pinnace image load bin/demo-web.tar
run kubectl apply -f examples/demo/web.yaml
run kubectl rollout status deployment/web --timeout 2m
run kubectl get pods -o wide

ip=$(kubectl get pods -l app=web --sort-by .metadata.creationTimestamp -o jsonpath='{.items[-1].status.podIP}')
printf '\nThe page at http://%s:8080/ says:\n' "$ip"
exec 3<>"/dev/tcp/$ip/8080" # The machine may have no curl.
printf 'GET / HTTP/1.0\r\n\r\n' >&3
tail -n 1 <&3

cat <<END

The cluster keeps running. To go on, as root${SUDO_USER:+ (sudo -s)}:
  export PINNACE_DIR=$dir KUBECONFIG=$dir/kubeconfig PATH=$PWD/bin:${kubectl%/*}:\$PATH
  kubectl logs deployment/web
  kubectl set env deployment/web GREETING=Ahoy
  pinnace reset    # stops it and deletes its data
END
