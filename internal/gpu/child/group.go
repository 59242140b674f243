package child

import (
	"errors"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// exitGrace is how long a child has to end by itself once its requests have ended.
const exitGrace = 5 * time.Second

// group is a running child, with whatever it starts, such as ptxas or gcc. In a process group of its own it is
// also spared Ctrl-C, on which the parent decides what to do.
type group struct {
	cmd      *exec.Cmd
	requests Encoder
	replies  Decoder
	output   output
	ended    chan struct{}

	requestPipe, replyPipe, lifeline pipe
}

type pipe struct{ reader, writer *os.File }

func (p *pipe) open() (err error) {
	p.reader, p.writer, err = os.Pipe()
	return err
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

func start(program Program) (*group, error) {
	g := &group{ended: make(chan struct{})}
	err := errors.Join(g.requestPipe.open(), g.replyPipe.open(), g.lifeline.open())
	theirs := []*os.File{g.requestPipe.reader, g.replyPipe.writer, g.lifeline.reader}
	defer closeAll(theirs...)
	g.cmd = &exec.Cmd{
		Path:        program.Path,
		Args:        program.Args,
		Env:         append(os.Environ(), program.Environment...),
		ExtraFiles:  theirs,
		Stdout:      &g.output,
		Stderr:      &g.output,
		WaitDelay:   time.Second, // for a grandchild that keeps the output open
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err == nil {
		err = g.cmd.Start()
	}
	if err != nil {
		closeAll(g.requestPipe.writer, g.replyPipe.reader, g.lifeline.writer)
		return nil, err
	}
	g.requests = program.NewEncoder(g.requestPipe.writer)
	g.replies = program.NewDecoder(g.replyPipe.reader)
	go g.watch()
	if err := g.tieToParent(); err != nil {
		g.stop()
		return nil, err
	}
	return g, nil
}

// tieToParent has Linux kill the whole group when the lifeline's other end closes, as it does even when the
// parent is killed. Pdeathsig would reach only the child itself.
func (g *group) tieToParent() error {
	end := g.lifeline.reader.Fd()
	_, ownerErr := unix.FcntlInt(end, unix.F_SETOWN, -g.cmd.Process.Pid)
	_, signalErr := unix.FcntlInt(end, unix.F_SETSIG, int(syscall.SIGKILL))
	_, modeErr := unix.FcntlInt(end, unix.F_SETFL, unix.O_ASYNC)
	if errors.Is(ownerErr, unix.ESRCH) { // it has ended already, and the first call will say how
		return nil
	}
	return errors.Join(ownerErr, signalErr, modeErr)
}

func (g *group) watch() {
	_ = g.cmd.Wait() // its state tells
	g.signalAll()
	close(g.ended)
}

func (g *group) signalAll() { _ = syscall.Kill(-g.cmd.Process.Pid, syscall.SIGKILL) }

// kill does nothing once the child has ended, since its number may then be another's.
func (g *group) kill() {
	select {
	case <-g.ended:
	default:
		g.signalAll()
	}
}

func (g *group) stop() {
	closeAll(g.requestPipe.writer, g.replyPipe.reader)
	killer := time.AfterFunc(exitGrace, g.kill)
	defer killer.Stop()
	<-g.ended
	closeAll(g.lifeline.writer)
}

// output keeps the end of what a child prints, however much that is.
type output struct {
	mutex sync.Mutex
	text  []byte
}

func (o *output) Write(data []byte) (int, error) {
	const kept = 64 << 10
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.text = append(o.text, data...)
	o.text = o.text[max(0, len(o.text)-kept):]
	return len(data), nil
}

func (o *output) clear() {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.text = nil
}

func (o *output) String() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return string(o.text)
}
