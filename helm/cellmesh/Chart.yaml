apiVersion: v2
name: cellmesh
description: A game server that moves its live world between pods when they scale, upgrade or drain
type: application
version: 0.1.0
appVersion: 0.1.0
# The preStop sleep action, which etcd's image needs for want of a shell.
kubeVersion: ">=1.30.0-0"
