apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509:
    clientCAFile: $folder/kubernetes/pki/ca.crt
clusterDomain: cluster.local
clusterDNS: [$address]
resolvConf: ""
volumePluginDir: /var/lib/volume-plugins
# The host is borrowed: kubelet takes it as it is.
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
protectKernelDefaults: true
# A disk that others have nearly filled is no reason to delete the image or evict pods.
imageGCHighThresholdPercent: 100
evictionHard:
  memory.available: 200Mi
