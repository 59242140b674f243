kernel: kernel.yaml
shapes:
  - {name: decode, m: 16}
  - {name: prefill, m: 1024}
