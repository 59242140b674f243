package evaluate

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
)

// Card is a device that runners share. They take turns, so that none disturbs another's times.
type Card struct {
	Device cuda.Device

	turn    chan struct{}
	sensors sensors

	mu           sync.Mutex
	lastUsed     time.Time    // when tuna's last turn ended
	workers      int          // tuna's own processes on the card
	isWorker     map[int]bool // by NVML's pid, for the processes of which that is settled
	lastMeasured Load
}

// NewCard returns a card that no runner is using yet.
func NewCard(d cuda.Device) *Card {
	return &Card{Device: d, turn: make(chan struct{}, 1), sensors: d}
}

// TakeTurn waits until nothing else of tuna's runs on the card. The caller then calls EndTurn.
func (c *Card) TakeTurn(ctx context.Context) error {
	select {
	case c.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// EndTurn lets the next runner in.
func (c *Card) EndTurn() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastUsed = time.Now()
	<-c.turn
}

// quiet reports whether tuna has no part in the card's utilization.
func (c *Card) quiet() bool { return len(c.turn) == 0 && time.Since(c.lastUsed) > cuda.UtilizationLag }

// AddWorkers counts tuna's own processes on the card: 1 before one starts, and -1 once it has gone.
func (c *Card) AddWorkers(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n > 0 {
		// Whatever is there already is settled now, so that it is not taken for the new worker.
		listed, _ := c.sensors.Processes()
		c.withoutWorkers(listed)
	}
	c.workers += n
}

// Ignore keeps a waiting process that is known to hold the card from counting as another program. In a container its
// pid is not the one that NVML gives, and it is known only if it is the one process that computes there.
func (c *Card) Ignore(pid int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	listed, _ := c.sensors.Processes()
	listed = slices.DeleteFunc(listed, func(p cuda.Process) bool { return !p.Compute })
	for _, p := range listed {
		if p.PID == pid || len(listed) == 1 {
			c.isWorker = map[int]bool{p.PID: true}
			c.workers++
			return
		}
	}
}
