package fakedriver

import (
	"context"
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tuna-autotuner/tuna/internal/gpu/clock"
)

// ClockVariable names the file that holds the virtual time. All processes that have it share that time, which
// passes only as the fake card works.
const ClockVariable = "FAKE_CUDA_CLOCK"

// NewClock returns a file for ClockVariable.
func NewClock(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "clock")
	if err := os.WriteFile(path, make([]byte, 8), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// UseClock has the worker's deadlines and the runner's timeouts go by the virtual time, whenever ClockVariable is set.
// Call it first in TestMain.
func UseClock() {
	clock.Now = now
	clock.WithTimeout = withTimeout
}

func now() time.Time {
	data, err := os.ReadFile(os.Getenv(ClockVariable))
	if err != nil {
		return time.Now()
	}
	us := math.Float64frombits(binary.NativeEndian.Uint64(data))
	return time.Unix(0, int64(us*1e3))
}

func withTimeout(parent context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	end := now().Add(timeout)
	go func() {
		for ctx.Err() == nil && now().Before(end) {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	return ctx, cancel
}

// Within returns a context whose deadline is in virtual time. Only the worker heeds that, so it never ends by itself.
func Within(parent context.Context, limit time.Duration) context.Context {
	return virtualDeadline{Context: parent, at: now().Add(limit)}
}

type virtualDeadline struct {
	context.Context
	at time.Time
}

func (v virtualDeadline) Deadline() (time.Time, bool) { return v.at, true }
