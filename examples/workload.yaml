# The ConfigMap and the Secrets that it names must be in its namespace. See docs/workloads.md.
apiVersion: slipway/v1
name: shop
namespace: shop
labels: { team: checkout }
containers:
  - name: web
    image: registry.example.com/shop/web:1.4.2
    pullPolicy: IfNotPresent
    command: [/app/server]
    args: [--port, 8080, --settings, /etc/shop/shop.toml]
    env:
      GREETING: Willkommen
      DATABASE_PASSWORD: { secret: shop-database, key: password }
    requests: { cpu: 250m, memory: 256Mi }
    limits: { memory: 512Mi }
    mounts:
      - { volume: settings, path: /etc/shop }
      - { volume: tls, path: /etc/tls }
    readinessProbe: { port: 8080, path: /ready, period: 5s }
volumes:
  - name: settings
    configMap: shop-settings
    items:
      - { key: shop.toml }
      - { key: prices, path: data/prices.csv }
  - { name: tls, secret: shop-tls }
# With claims, each group is a StatefulSet, and a mount can name a claim.
# claims:
#   - { name: data, size: 10Gi }
pullSecrets: [registry]
services:
  - name: shop
    type: ClusterIP
    ports:
      - { name: http, port: 80, targetPort: 8080 }
coordinates:
  - { group: first, replicas: 1, zone: eastus-1 }
  - { group: rest, replicas: 4, zone: [eastus-2, eastus-3], rack: r1 }
