package child

import (
	"context"
	"errors"
	"os"
	"syscall"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	Serve("echo", func(request string) int {
		switch request {
		case "hang":
			time.Sleep(time.Hour)
		case "crash":
			panic("asked to")
		case "die":
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			time.Sleep(time.Hour)
		}
		return os.Getpid()
	})
	os.Exit(m.Run())
}

func TestCall_NamesHowTheChildEndedAndStartsAnother(t *testing.T) {
	p := &Process[string, int]{Role: "echo"}
	defer p.Stop()
	for _, c := range []struct {
		request           string
		timeout, deadline time.Duration
		want              error
	}{
		{request: "hang", timeout: 50 * time.Millisecond, deadline: time.Minute, want: ErrTimeout},
		{request: "hang", timeout: time.Minute, deadline: 50 * time.Millisecond, want: context.DeadlineExceeded},
		{request: "crash", timeout: time.Minute, deadline: time.Minute, want: ErrCrashed},
		{request: "die", timeout: time.Minute, deadline: time.Minute, want: ErrKilled},
	} {
		pid, err := p.Call(t.Context(), time.Minute, "")
		again, _ := p.Call(t.Context(), time.Minute, "")
		if err != nil || again != pid {
			t.Fatalf("two calls were answered by %d and %d (%v)", pid, again, err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
		_, err = p.Call(ctx, c.timeout, c.request)
		cancel()
		if !errors.Is(err, c.want) {
			t.Errorf("%s gave %v, not %v", c.request, err, c.want)
		}
		if p.Running() || !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			t.Errorf("the child outlived %s", c.request)
		}
	}
}
