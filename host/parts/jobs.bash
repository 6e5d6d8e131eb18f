# Jobs: long commands run as transient systemd units, so that they outlive the SSH connection.

job_state() {
  if systemctl is-active --quiet "slipway-$1"; then
    echo running
  elif [[ -e $STATE/$1.done ]]; then
    echo succeeded
  elif [[ -e $STATE/$1.started ]]; then
    echo failed
  else
    echo none
  fi
}

# Answers when the job ends, or after ten seconds, so that the worker can tell a long job from a hung host.
await_job() {
  local deadline=$((SECONDS + 10))
  while [[ $(job_state "$1") == running ]] && ((SECONDS < deadline)); do sleep 0.2; done
  printf '{"name":"%s","state":"%s","log":"%s"}\n' "$1" "$(job_state "$1")" "$(tail -n 15 "$LOGS/$1.log" | base64 -w0)"
}

# Without jq, which a gateway lacks.
id_in_input() {
  [[ $input =~ \"id\":\"([a-z0-9-]+)\" ]] || fail "No ID was given."
  echo "${BASH_REMATCH[1]}"
}

# start_job NAME FUNCTION STATES: starts the job if its state is one of STATES.
start_job() {
  local name=$1 function=$2 start_when=$3
  (
    flock 9
    if [[ " $start_when " == *" $(job_state "$name") "* ]]; then
      rm -f "$STATE/$name.done"
      printf '%s' "$input" | write_secret "$SECRETS/$name.json"
      systemd-run --quiet --collect --unit "slipway-$name" --property RuntimeMaxSec=30min \
        --property "StandardOutput=truncate:$LOGS/$name.log" --property StandardError=inherit \
        "$0" --job "$name" "$function"
    fi
  ) 9>"$SECRETS/$name.lock"
}

run_job() {
  start_job "$@"
  await_job "$1"
}

inside_job() {
  job=$1
  touch "$STATE/$job.started" && sync "$STATE"
  trap 'rm -f "$SECRETS/$job".{json,yaml,conf,crash}' EXIT
  input=$(<"$SECRETS/$job.json")
  "$2"
  touch "$STATE/$job.done" && sync "$STATE"
}
