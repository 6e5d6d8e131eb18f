# The files that the worker sends, and a ledger of what was in their place.

# Without jq, because apt may need the proxy, an authority or a source from these files to install that.
given_files() {
  local path mode content
  { printf '%s' "$input" | grep -oE '\{"path":"[^"]+","mode":"[0-7]+","base64":"[^"]*"\}' || true; } |
    while IFS='"' read -r _ _ _ path _ _ _ mode _ _ _ content _; do printf '%s"%s"%s\n' "$path" "$mode" "$content"; done
}

given_paths() { given_files | cut -d '"' -f 1; }

has_file_in() { [[ $input == *"{\"path\":\"$1/"* ]]; }

# Also true of a link that leads nowhere, as a relative one does once it is copied.
exists() { [[ -e $1 || -L $1 ]]; }

# The ledger has an empty file under `added` for each path that was free, and a copy under `replaced` of each that was not.
note_in_ledger() {
  local ledger=${2:-$LEDGER} folder=$1 entry
  for entry in {"$LEDGER","$STATE/installed"}/{added,replaced}"$1"; do if exists "$entry"; then return; fi; done
  install -d -m 700 "$ledger"
  while folder=$(dirname "$folder") && [[ ! -e $folder ]]; do echo "$folder" >>"$STATE/new-folders"; done
  if exists "$1"; then
    mkdir -p "$(dirname "$ledger/replaced$1")"
    entry=$(mktemp "$STATE/copy.XXXXXX")
    cp --archive --remove-destination -T -- "$1" "$entry"
    sync --file-system "$STATE"
    mv -T -- "$entry" "$ledger/replaced$1"
  else
    install -D /dev/null "$ledger/added$1"
  fi
}

# A host that Slipway did not make is given back as it was, so programs and units have a ledger too. See own-host.sh.
note_installed() {
  if [[ -e $CLAIM && $1 != "$CACHE"/* ]]; then note_in_ledger "$1" "$STATE/installed"; fi
}

paths_in_ledger() { { find "$LEDGER/added" "$LEDGER/replaced" ! -type d -printf '/%P\n' 2>/dev/null || true; } | sort; }

# Only kubeadm knows the image, so a new host's file has a placeholder until `choose_pause_image` has run.
with_pause_image() {
  if [[ $1 == "$CONTAINERD_CONFIG" && ${pause_image:-} ]]; then sed "s|@PAUSE_IMAGE@|$pause_image|"; else cat; fi
}

write_files() {
  local path mode content
  given_files | while IFS='"' read -r path mode content; do
    note_in_ledger "$path"
    printf '%s' "$content" | base64 -d | with_pause_image "$path" | install -D -T -m "$mode" /dev/stdin "$path"
  done
}

# Puts back what was at a path before Slipway first wrote there.
give_back() {
  if [[ -e $LEDGER/added$1 ]]; then rm -f -- "$1" "$LEDGER/added$1"; else mv --force -T -- "$LEDGER/replaced$1" "$1"; fi
}

is_used_by_control_plane() { grep --quiet --no-messages --recursive --fixed-strings -- "$1" "$KUBE/manifests"; }

# give_back_dropped_files [PATTERN]: gives back the files that the worker no longer sends, unless a static pod names them.
give_back_dropped_files() {
  local path
  comm -23 <(paths_in_ledger) <(given_paths | sort) | while IFS= read -r path; do
    [[ $path =~ ${1:-.} ]] || continue
    is_used_by_control_plane "$path" || give_back "$path"
    if [[ $path == /usr/local/share/ca-certificates/* ]]; then update-ca-certificates --fresh; fi
  done
}
