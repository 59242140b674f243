package python

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tuna-autotuner/tuna/internal/gpu/child"
)

// process is a Python child that answers requests one at a time. It starts at the first call, and
// again after it has died. A call that gets no reply ends in one of package child's errors.
type process struct {
	interpreter *interpreter
	role        string
	environment []string // besides tuna's own

	running *running
}

type running struct {
	cmd      *exec.Cmd
	requests *os.File
	replies  *os.File
	decoder  *json.Decoder
	output   *tail
	ended    chan struct{}
}

func (p *process) start() error {
	theirRequests, requests, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirRequests.Close()
	replies, theirReplies, err := os.Pipe()
	if err != nil {
		return errors.Join(err, requests.Close())
	}
	defer theirReplies.Close()

	r := &running{
		requests: requests,
		replies:  replies,
		decoder:  json.NewDecoder(replies),
		output:   &tail{},
		ended:    make(chan struct{}),
	}
	r.cmd = exec.Command(p.interpreter.path, "-u", p.interpreter.script, p.role)
	r.cmd.Env = append(os.Environ(), p.environment...)
	r.cmd.ExtraFiles = []*os.File{theirRequests, theirReplies}
	r.cmd.Stdout = r.output
	r.cmd.Stderr = r.output
	r.cmd.WaitDelay = 100 * time.Millisecond // for a grandchild that keeps the output open
	// In a group of its own it is spared Ctrl-C, and can be killed together with ptxas or gcc.
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go r.watch(started)
	if err := <-started; err != nil {
		return errors.Join(err, requests.Close(), replies.Close())
	}
	p.running = r
	return nil
}

// watch starts the child and waits for its end. Linux sends Pdeathsig when the thread that started
// a child ends, so this goroutine keeps its thread.
func (r *running) watch(started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := r.cmd.Start()
	started <- err
	if err != nil {
		return
	}
	_ = r.cmd.Wait() // its state tells
	r.killGroup()
	close(r.ended)
}

func (r *running) killGroup() {
	_ = syscall.Kill(-r.cmd.Process.Pid, syscall.SIGKILL) // it may have gone already
}

// call sends a request and waits for the reply. It kills the child if ctx ends or timeout passes.
func (p *process) call(ctx context.Context, timeout time.Duration, request any) (reply, error) {
	if err := ctx.Err(); err != nil {
		return reply{}, err
	}
	line, err := json.Marshal(request)
	if err != nil {
		return reply{}, err
	}
	if p.running == nil {
		if err := p.start(); err != nil {
			return reply{}, fmt.Errorf("starting %s: %w", p.interpreter.path, err)
		}
	}
	r := p.running
	r.output.clear()
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	spare := context.AfterFunc(limited, r.killGroup)
	var answer reply
	_, err = r.requests.Write(append(line, '\n'))
	if err == nil {
		err = r.decoder.Decode(&answer)
	}
	if spare() && err == nil {
		return answer, nil
	}
	return reply{}, p.explainEnd(ctx, limited, timeout)
}

// explainEnd waits for a child that gave no reply, and says why it gave none.
func (p *process) explainEnd(ctx, limited context.Context, timeout time.Duration) error {
	r := p.running
	const toExit = 5 * time.Second
	select {
	case <-r.ended:
	case <-limited.Done():
	case <-time.After(toExit):
	}
	p.stop()
	status := r.cmd.ProcessState.Sys().(syscall.WaitStatus)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case limited.Err() != nil:
		return fmt.Errorf("%w (%v)", child.ErrTimeout, timeout)
	case status.Signaled() && (status.Signal() == syscall.SIGKILL || status.Signal() == syscall.SIGTERM):
		return child.ErrKilled
	}
	return fmt.Errorf("%w: %v%s", child.ErrCrashed, r.cmd.ProcessState, lastWords(r.output.String()))
}

// stop ends the child, and waits until it has gone. It holds nothing that needs saving.
func (p *process) stop() {
	r := p.running
	if r == nil {
		return
	}
	p.running = nil
	select {
	case <-r.ended:
	default:
		r.killGroup()
		<-r.ended
	}
	_ = r.requests.Close()
	_ = r.replies.Close()
}

// lastWords picks from a dead child's output the lines that say why it died. After a fatal signal
// Python prints its stack, innermost frame first, and what led to the signal comes before that.
func lastWords(output string) string {
	const shown = 3
	before, stack, _ := strings.Cut(output, "Fatal Python error")
	lines := strings.FieldsFunc(before, func(r rune) bool { return r == '\n' })
	lines = lines[max(0, len(lines)-shown):]
	if _, frames, found := strings.Cut(stack, "Current thread"); found {
		innermost := strings.Split(frames, "\n")[1:]
		lines = append(lines, innermost[:min(len(innermost), shown)]...)
	}
	return strings.TrimRight("\n"+strings.Join(lines, "\n"), "\n")
}

// tail keeps the end of a child's output, however much a kernel prints.
type tail struct {
	mutex sync.Mutex
	text  []byte
}

func (t *tail) Write(data []byte) (int, error) {
	const kept = 32 << 10
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.text = append(t.text, data...)
	t.text = t.text[max(0, len(t.text)-kept):]
	return len(data), nil
}

func (t *tail) clear() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.text = nil
}

func (t *tail) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return string(t.text)
}
