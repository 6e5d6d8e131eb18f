# For the worker in own-flavor.mjs.
apiVersion: slipway/v1
name: cache
flavor: memcached
taskQueue: memcached
azure:
  location: eastus
network:
  allowedCidrs: [203.0.113.0/24]
settings:
  megabytes: 2048
