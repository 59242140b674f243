name: mlp
kernel: mlp
defaults: {m: {from: 256, to: 8192, step: 256}, n: 3072, k: 768}
shapes:
  - {name: forward, pass: forward}
  - {name: backward_input, pass: backward_input}
  - {name: backward_weight, pass: backward_weight}
