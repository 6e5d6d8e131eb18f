#!/bin/bash
# Lays out the downloads and their checksums as each project publishes them.
set -euo pipefail

# Running it in the hosts' root also proves that their libraries are new enough for it.
version_of() {
  local copy=/tmp/${1##*/}
  cp "$1" "$ROOT$copy"
  chroot "$ROOT" "$copy" --version | grep -oE '[0-9]+\.[0-9]+\.[0-9]+' | sed -n 1p || return
  rm "$ROOT$copy"
}

enter() {
  mkdir -p "$MIRROR/$1"
  cd "$MIRROR/$1"
}

pack() {
  tar --create --use-compress-program='gzip -1' --mode=go-w --file "$1" --directory "${@:2}"
}

for version in $KUBERNETES_VERSIONS; do
  enter "kubernetes/v$version/bin/linux/amd64"
  for program in kubeadm kubelet kubectl; do
    install "$WORK/kubernetes-$version/bin/$program" .
    printf %s "$(sha256sum "$program" | cut -c -64)" >"$program.sha256"
  done
  echo "v$version" >"$MIRROR/kubernetes/stable-${version%.*}.txt"
done

containerd_version=$(version_of "$WORK/forky/usr/bin/containerd")
enter "containerd/v$containerd_version"
archive=containerd-$containerd_version-linux-amd64.tar.gz
pack "$archive" "$WORK/forky/usr" bin/{containerd,containerd-shim-runc-v2,ctr}
sha256sum "$archive" >"$archive.sha256sum"

runc_version=$(version_of "$WORK/bookworm/usr/sbin/runc")
enter "runc/v$runc_version"
install "$WORK/bookworm/usr/sbin/runc" runc.amd64
# Upstream lists every architecture inside a signed message, so a reader has to pick its line.
cat >runc.sha256sum <<END
-----BEGIN PGP SIGNED MESSAGE-----
Hash: SHA256

$(sha256sum runc.amd64)
$(printf '%064d' 0)  runc.arm64
-----BEGIN PGP SIGNATURE-----

$(echo 'The lab signs nothing, but a real signature has lines that are just as long as a checksum.' | base64 -w 64)
-----END PGP SIGNATURE-----
END

enter "cni/v$CNI_VERSION"
archive=cni-plugins-linux-amd64-v$CNI_VERSION.tgz
pack "$archive" "$WORK/addons/lib/cni" .
sha256sum "$archive" >"$archive.sha256"

for suite in trixie forky; do
  etcd=etcd-v$(version_of "$WORK/$suite/usr/bin/etcd")
  enter "etcd/${etcd#etcd-}"
  pack "$etcd-linux-amd64.tar.gz" "$WORK/$suite/usr/bin" --transform="s,^,$etcd-linux-amd64/," etcdutl
  sha256sum "$etcd-linux-amd64.tar.gz" >SHA256SUMS
done

enter helm
archive=helm-v$HELM_VERSION-linux-amd64.tar.gz
pack "$archive" "$WORK/helm/bin" --transform='s,^,linux-amd64/,' helm
sha256sum "$archive" | cut -c -64 >"$archive.sha256"

enter charts
for version in 1.0.0 1.1.0; do "$WORK/helm/bin/helm" package --version "$version" "$RECIPE/guest/greeter"; done
"$WORK/helm/bin/helm" repo index .

# This version is within one minor of all but the oldest.
read -r _ _ _ kubectl_version _ <<<"$KUBERNETES_VERSIONS"
ln "$MIRROR/kubernetes/v$kubectl_version/bin/linux/amd64/kubectl" "$OUT/kubectl"

printf '{"containerd":"%s","runc":"%s","cniPlugins":"%s","etcdImageTag":"%s","newerEtcd":"%s"}\n' \
  "$containerd_version" "$runc_version" "$CNI_VERSION" "$ETCD_IMAGE_TAG" "${etcd#etcd-v}" >"$OUT/versions.json"
