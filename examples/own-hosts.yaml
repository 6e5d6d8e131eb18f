# A cluster on hosts that exist. Every field is in docs/spec.md, and docs/own-hosts.md is the guide.
apiVersion: slipway/v1
name: first
kubernetes:
  version: 1.34.3

# The worker logs in as root, or as a user who has sudo without a password.
hosts:
  user: ops

# A host can also have a name, a zone, and a privateAddress at which the others reach it.
# slipway init --hosts fills in each hostKey. Without one, create stops and shows the key that the host presents.
masters:
  hosts:
    - address: 192.0.2.11
    - address: 192.0.2.12
    - address: 192.0.2.13

pools:
  - name: default
    hosts:
      - address: 192.0.2.21
      - address: 192.0.2.22
