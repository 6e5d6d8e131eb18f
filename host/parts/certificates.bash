# Certificates.

# Prints the PEM in a certificate file, or the client certificate that a kubeconfig holds in base64.
certificate_in() {
  case $1 in
    *.conf) sed -n 's/^ *client-certificate-data: //p' "$1" | base64 -d ;;
    *) cat "$1" ;;
  esac
}

certificates() {
  local file end
  # Only kubeadm's own: no renewal would help with any other that the owner keeps there.
  for file in "$PKI"/{ca,apiserver{,-{etcd,kubelet}-client},front-proxy-{ca,client},etcd/{ca,server,peer,healthcheck-client}}.crt \
    "$KUBE"/{admin,controller-manager,scheduler}.conf "$KUBELET_PKI/kubelet-client-current.pem"; do
    [[ -e $file ]] || continue
    end=$(certificate_in "$file" | openssl x509 -noout -enddate)
    printf '{"file":"%s","expiresAt":"%s"}\n' "$file" "$(date --utc --date "${end#*=}" +%FT%TZ)"
  done | jq --slurp '{certificates: .}'
}

issue_kubelet_kubeconfig() {
  kubeadm kubeconfig user --config <(field .config) --org system:nodes --client-name "system:node:$(field .node)" |
    jq --raw-input --slurp '{kubeconfig: .}'
}

# Also replaces the kubelet's client certificate, which kubeadm does not renew and a kubelet cannot once expired.
# https://kubernetes.io/docs/setup/production-environment/tools/kubeadm/troubleshooting-kubeadm/#kubelet-client-cert
renew_certificates() {
  local pem running=()
  if [[ $(field 'has("config") | tostring') == true ]]; then
    field .config | write_secret "$SECRETS/$job.yaml"
    kubeadm certs renew all --config "$SECRETS/$job.yaml"
    mapfile -t running < <(pgrep -f "$CONTROL_PLANE")
  fi
  pem=$KUBELET_PKI/kubelet-client-$(date --utc +%F-%H-%M-%S).pem
  field .kubeletPem | write_secret "$pem"
  ln --symbolic --force "$pem" "$KUBELET_PKI/kubelet-client-current.pem"
  terminate "${running[@]}"
  # The restart also resets the kubelet's back-off for the pods that have been failing.
  systemctl restart kubelet
}
