apiVersion: slipway/v1
name: hosts
flavor: boh
complexity: normal # 2 masters and 3 agents
azure:
  location: eastus
network:
  allowedCidrs: [203.0.113.0/24]
masters: { size: 'cpu~2,ram>=8' }
scripts:
  configure: |
    echo "$SLIPWAY_NODE is a $SLIPWAY_ROLE of $SLIPWAY_CLUSTER" > /etc/motd
  unconfigure: |
    logger "$SLIPWAY_NODE is leaving"
