package worker

import (
	"errors"
	"slices"
	"sync"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
)

// Worker answers requests, all on one goroutine. The zero value is ready.
type Worker struct {
	device   cuda.Device
	method   evaluate.Method
	stream   cuda.Stream // zero until the first problem is opened
	tools    cuda.Module
	results  cuda.Pointer // where the tools leave their figures
	events   []cuda.Event
	cublas   func() (*cuda.Cublas, error)
	problems []*problem // least recently used first, so the one in use is last
}

// Answer carries out a request.
func (w *Worker) Answer(r Request) Reply {
	var reply Reply
	stop := attempt(func() { reply = w.carryOut(r) })
	if stop.fault == None {
		return reply
	}
	if err := w.contextError(); err != nil {
		// Whichever call came next saw the crash, so its own error would only mislead.
		return Reply{Fault: Dead, Detail: "the kernel crashed: " + err.Error()}
	}
	// A problem that is half made, damaged or too large is of no more use.
	if r.Open != nil || stop.fault == Tainted || stop.fault == NoMemory {
		w.drop(r.Key)
	}
	return Reply{Fault: stop.fault, Detail: stop.err.Error()}
}

// contextError returns what killed the context, or nil.
func (w *Worker) contextError() error {
	if w.stream == 0 {
		return nil
	}
	return cuda.Synchronize()
}

func (w *Worker) carryOut(r Request) Reply {
	if r.Run != nil {
		return w.use(r.Key).run(r.Run)
	}
	w.drop(r.Key)
	if r.Open != nil {
		w.attach(r.Open)
		w.open(r.Key, r.Open)
	}
	return Reply{}
}

// attach creates the context, unless there is one.
func (w *Worker) attach(o *Open) {
	if w.stream != 0 {
		return
	}
	w.method = o.Method
	w.device = must(cuda.Devices())[o.Device]
	check(w.device.Attach())
	w.tools = must(cuda.Load(o.Tools))
	w.results = must(cuda.Allocate(resultWords * wordBytes))
	w.stream = must(cuda.NewStream())
	w.cublas = sync.OnceValues(func() (*cuda.Cublas, error) { return cuda.OpenCublas(w.stream) })
}

// remove takes a problem off the list and returns it, or nil if it is not there.
func (w *Worker) remove(key string) *problem {
	i := slices.IndexFunc(w.problems, func(p *problem) bool { return p.key == key })
	if i < 0 {
		return nil
	}
	p := w.problems[i]
	w.problems = slices.Delete(w.problems, i, i+1)
	return p
}

// use returns a problem, and makes it the last to be dropped.
func (w *Worker) use(key string) *problem {
	p := w.remove(key)
	if p == nil {
		fail(NotOpen, errors.New("the problem is not on the device"))
	}
	w.problems = append(w.problems, p)
	return p
}

func (w *Worker) drop(key string) {
	if p := w.remove(key); p != nil {
		p.owned.free()
	}
}

// event returns the i-th of a pool of events.
func (w *Worker) event(i int) cuda.Event {
	for len(w.events) <= i {
		w.events = append(w.events, must(cuda.NewEvent()))
	}
	return w.events[i]
}

// stopwatch records events round what enqueue puts on the stream. Once the stream has been waited for,
// the function returned gives the microseconds between them. That includes the delay of launching,
// so it is only an estimate of a short kernel's time.
func (w *Worker) stopwatch(enqueue func()) (elapsed func() float64) {
	start := w.event(0)
	end := w.event(1)
	check(w.stream.Record(start))
	enqueue()
	check(w.stream.Record(end))
	return func() float64 { return must(end.Since(start)) }
}
