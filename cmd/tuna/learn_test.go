package main

import (
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/gpu/fakedriver"
)

func TestAPriorOfAUsersKernelGivesTheFirstTrial(t *testing.T) {
	m := newFakeMachine(t, fakedriver.H100)
	m.kernel = []string{"--shapes", m.kernel[1], "--set", "HABIT=good", "--set", "US=10,50,100,200"}
	m.want(0, m.on("tune", "--set", "n=1000,2000,3000,4000"))
	m.want(0, []string{"learn"}, "scripted: 1 configs, from 16 trials of 4 problems")

	unseen := m.on("tune", "--set", "n=5000", "--trials", "1")
	m.want(0, append(unseen, "--db", "guessed.db", "--prior", "tuna.prior"), "US=10\n")
	m.want(0, append(unseen, "--db", "plain.db"), "US=100\n")

	m.want(2, append(unseen, "--prior", "tuna.db"), "tuna.db is damaged, or is not from tuna learn")
	m.want(2, strings.Fields("tune --shapes llama70b.yaml --prior tuna.prior"), "it has scripted")
	m.want(2, strings.Fields("learn -o plain.db"), "is a store")
}
