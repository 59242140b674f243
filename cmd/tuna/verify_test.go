package main

import (
	"slices"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/gpu/fakedriver"
)

func TestVerify_Repeat(t *testing.T) {
	m := newFakeMachine(t, fakedriver.H100)
	rare := m.on("verify", "--config", "HABIT=rare") // it is wrong on its 8th launch
	m.want(0, slices.Concat(rare, []string{"--repeat", "7"}), "ok")
	m.want(1, slices.Concat(rare, []string{"--repeat", "8"}), "correctness")
	m.want(1, rare, "correctness")
}
