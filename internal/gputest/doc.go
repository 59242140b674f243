// Package gputest holds the tests of the built-in kernels and of the GPU worker, and no other code.
//
// Tests named TestGPU... skip without a card. They embed what they need, so `go test -c` gives a
// binary that runs on a machine without Go. Configs come from each manifest's own space, so the
// tests follow a kernel as its parameters change.
package gputest
