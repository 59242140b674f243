package child

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	Serve("echo", func(request string) int {
		switch request {
		case "hang":
			time.Sleep(time.Hour)
		case "spawn":
			sleeper := exec.Command("sleep", "3600")
			sleeper.Stdout = must(os.OpenFile(os.Getenv("WITNESS"), os.O_WRONLY, 0))
			must(0, sleeper.Start())
		case "crash":
			panic("asked to")
		case "die":
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			time.Sleep(time.Hour)
		}
		return os.Getpid()
	})
	if os.Getenv("WITNESS") != "" { // this is the parent that is killed
		p := &Process[string, int]{Program: Copy("echo")}
		must(p.Call(context.Background(), time.Hour, "spawn"))
		must(0, syscall.Kill(os.Getpid(), syscall.SIGKILL))
		time.Sleep(time.Hour)
	}
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// The grandchild holds a FIFO open, so reading that ends only when the grandchild does.
func TestAKilledParentTakesItsChildrensChildrenAlong(t *testing.T) {
	witness := filepath.Join(t.TempDir(), "witness")
	must(0, syscall.Mkfifo(witness, 0o600))
	parent := exec.Command(os.Args[0])
	parent.Env = append(os.Environ(), "WITNESS="+witness)
	must(0, parent.Start())
	must(os.ReadFile(witness))
	if err := parent.Wait(); err == nil || !strings.Contains(err.Error(), "killed") {
		t.Errorf("the parent ended with %v", err)
	}
}

func TestCall_NamesHowTheChildEndedAndStartsAnother(t *testing.T) {
	p := &Process[string, int]{Program: Copy("echo")}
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
