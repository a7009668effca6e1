- name: rdma.capable
  labels: {rdma.capable: "true"}
  matchFeatures:
    - feature: pci.device
      matchExpressions: {vendor: "15b3"}
- name: rdma.available
  labels: {rdma.available: "true"}
  matchFeatures:
    - feature: kernel.loadedmodule
      matchExpressions: [ib_uverbs, rdma_ucm]
