# pinnace up --config examples/gpu/cluster.yaml
runtime: none
sim-nodes: 2
sim-gpus:
  - {model: A100, memory: 80Gi, count: 2}
  - {model: H100, memory: 40Gi, nodes: [sim-0]}
  - {model: H100, memory: 80Gi, numa: 1, nodes: [sim-1]}
