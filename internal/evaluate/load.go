package evaluate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
)

// busyAbove is the share of a card above which other programs make it busy. An idle desktop takes
// a few percent, in bursts that a median ignores.
const busyAbove = 0.10

// sensors is what NVML tells of a device.
type sensors interface {
	Processes() ([]cuda.Process, bool)
	Utilization() (float64, bool)
	UtilizationByPID() (map[int]float64, bool)
	ClockShare() float64
}

// Load is what programs other than tuna are doing on a card.
type Load struct {
	Busy      bool
	Share     float64   // of the card; 0 if it could not be measured
	Processes []Process // the heaviest first
	Unknown   bool      // the driver tells nothing, so Busy is false whatever runs
}

// Process is another program on a card.
type Process struct {
	cuda.Process
	Share float64 // of the card; 0 if it is idle or could not be measured
}

// String names the programs that make a card busy, or all that are there if their shares are unknown.
func (l Load) String() string {
	const mostNamed = 5
	suspects := slices.DeleteFunc(slices.Clone(l.Processes), func(p Process) bool { return p.Share == 0 })
	if len(suspects) == 0 {
		suspects = l.Processes
	}
	if len(suspects) == 0 {
		return "a process that is not visible from here"
	}
	var names []string
	for _, p := range suspects[:min(len(suspects), mostNamed)] {
		names = append(names, p.String())
	}
	if len(suspects) > mostNamed {
		names = append(names, fmt.Sprint("and ", len(suspects)-mostNamed, " more"))
	}
	return strings.Join(names, ", ")
}

func (p Process) String() string {
	details := fmt.Sprint("pid ", p.PID)
	if p.Share > 0 {
		details += fmt.Sprintf(", %.0f%%", 100*p.Share)
	}
	return cmp.Or(p.Name(), "a process") + " (" + details + ")"
}

// Load measures the other programs on the card, in the best way that the driver allows:
//
//  1. the card's utilization, if tuna has been off it for long enough not to be part of that;
//  2. each process's utilization, leaving out tuna's workers;
//  3. with neither, the last measurement stands, and a compute context that is new since then counts as load.
func (c *Card) Load() Load {
	c.mu.Lock()
	defer c.mu.Unlock()
	listed, canList := c.sensors.Processes()
	load, measured := c.loadByProcess(listed)
	if c.quiet() {
		if utilization, known := c.sensors.Utilization(); known {
			load.Share = max(load.Share, utilization*c.speed())
			measured = true
		}
	}
	if measured {
		load.Busy = load.Share > busyAbove
		c.lastMeasured = load
		return load
	}
	load.Busy = c.lastMeasured.Busy || slices.ContainsFunc(load.Processes, c.computesUnmeasured)
	load.Unknown = !canList && !load.Busy
	return load
}

// Busy reports whether other programs are loading the card.
func (c *Card) Busy() bool { return c.Load().Busy }

// SettledLoad is Load for a card that tuna has not used yet. Utilization lags, so it waits to see
// whether a load is only the trace of a program that has just ended, or of a window being redrawn.
func (c *Card) SettledLoad(ctx context.Context) (Load, error) {
	const step = 250 * time.Millisecond
	for waited := time.Duration(0); ; waited += step {
		load := c.Load()
		if !load.Busy || load.Share == 0 || waited > cuda.UtilizationLag {
			return load, nil
		}
		select {
		case <-time.After(step):
		case <-ctx.Done():
			return load, ctx.Err()
		}
	}
}

// speed scales utilization, which is a share of time, to a share of what the card can do. An idle
// card drops to a tenth of its clock, where merely drawing a desktop keeps it a third occupied.
func (c *Card) speed() float64 { return min(cmp.Or(c.sensors.ClockShare(), 1), 1) }

func (c *Card) computesUnmeasured(p Process) bool {
	same := func(other Process) bool { return other.PID == p.PID }
	return p.Compute && !slices.ContainsFunc(c.lastMeasured.Processes, same)
}

// loadByProcess adds up the shares of the listed processes that are not tuna's.
func (c *Card) loadByProcess(listed []cuda.Process) (load Load, measured bool) {
	others, workersAmong := c.withoutWorkers(listed)
	if len(others) == 0 {
		// The driver may hide another container's processes, so a load that had no name may still be there.
		return Load{}, len(c.lastMeasured.Processes) > 0
	}
	utilization, measured := c.sensors.UtilizationByPID()
	speed := c.speed()
	for _, p := range others {
		load.Processes = append(load.Processes, Process{Process: p, Share: utilization[p.PID] * speed})
	}
	slices.SortStableFunc(load.Processes, func(a, b Process) int { return cmp.Compare(b.Share, a.Share) })

	// Where it is open which newcomers are tuna's, the lightest are. That errs towards marking a time busy.
	for i := len(load.Processes) - 1; i >= 0 && workersAmong > 0; i-- {
		if _, settled := c.isWorker[load.Processes[i].PID]; !settled {
			load.Processes = slices.Delete(load.Processes, i, i+1)
			workersAmong--
		}
	}
	for _, p := range load.Processes {
		load.Share += p.Share
	}
	return load, measured
}

// withoutWorkers drops tuna's workers from a list of processes. In a container their pids are not
// those that NVML gives, so they are known by when they came: a new compute context is a worker's
// if one has been started and not yet seen. If more came at once than were started, all of them
// are returned, with the number that are workers.
func (c *Card) withoutWorkers(listed []cuda.Process) (others []cuda.Process, workersAmong int) {
	stillThere := map[int]bool{}
	unseenWorkers := c.workers
	var newcomers []cuda.Process
	for _, p := range listed {
		worker, settled := c.isWorker[p.PID]
		if p.Compute && !settled {
			newcomers = append(newcomers, p)
			continue
		}
		stillThere[p.PID] = worker
		if worker && unseenWorkers > 0 {
			unseenWorkers--
		} else {
			others = append(others, p)
		}
	}
	c.isWorker = stillThere

	if unseenWorkers > 0 && len(newcomers) > unseenWorkers {
		return append(others, newcomers...), unseenWorkers
	}
	for _, p := range newcomers {
		c.isWorker[p.PID] = unseenWorkers > 0
		if unseenWorkers == 0 {
			others = append(others, p)
		}
	}
	return others, 0
}
