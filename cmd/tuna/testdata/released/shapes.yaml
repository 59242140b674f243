kernel: kernel.yaml
shapes:
  - {name: small, n: 1000000}
  - {name: large, n: 16777216}
