apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: gpu
spec:
  rules:
    - name: first
      labels:
        gpu: true
        kubernetes.io/gpu: "a"
        model: "not valid"
        kernel: "@kernel.version.majr"
        short: "@kernel"
        empty:
      extendedResources:
        example.com/keys: "1.5"
      taints:
        - {key: gpu, effect: NoSchedule}
        - {key: example.com/gpu, effect: Never}
      matchFeatures:
        - feature: pci.devices
          matchExpressions:
            class: {op: In, value: [0300]}
        - feature: PCI.device
          matchExpressions:
            vendr: {op: InRegexp, value: ["(", "ok", "[a"]}
            class: {op: Equals, value: ["1"]}
    - name: second
      labelsTemplate: "{{ range .cpu.cpuid }}"
      varsTemplate: "{{ range .cpu.model }}a{{ end }}"
      matchAny:
        - matchFeatures:
            - feature: cpu.cpuid
              matchExpressions:
                avx2: {op: Exists, value: ["a"]}
                AVX: {op: IsTrue}
            - feature: kernel.version
              matchExpressions:
                full: {op: Gt, type: version, value: ["new"]}
                major: {op: GtLt, value: ["6", "5"]}
            - feature: acme.widget
              matchName: {op: In}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureGroup
metadata: {name: group}
spec:
  featureGroupRules:
    - name: third
      labels: {a: "b c"}
      matchFeatures:
        - feature: kernel.config
          matchExpressions:
            CONFIG_KVM: {op: Gt}
---
apiVersion: v1
kind: Namespace
metadata: {name: other}
