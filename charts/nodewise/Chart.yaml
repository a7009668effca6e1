apiVersion: v2
name: nodewise
description: Labels each node with what it is made of, and exports what its workloads cost in energy
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [energy, kepler, node-feature-discovery]
