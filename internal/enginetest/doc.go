// Package enginetest tests the kernels vllm-moe and sglang-moe: their manifests, and, with no GPU, each
// against the real engine where TUNA_PYTHON has it. 'make test-newest' installs the engines and runs this.
package enginetest
