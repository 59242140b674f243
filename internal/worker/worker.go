package worker

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tuna-autotuner/tuna/internal/cuda"
)

// Worker answers requests, all on one goroutine. The zero value is ready.
type Worker struct {
	device   cuda.Device
	stream   cuda.Stream
	tools    cuda.Module
	results  cuda.Pointer // where the tools leave their figures
	events   []cuda.Event
	cublas   func() (*cuda.Cublas, error)
	sessions []*session // least recently used first
}

// abort carries a fault up to Answer. Nearly every line here calls the driver, and nothing between
// can do more with an error than pass it on.
type abort struct {
	fault Fault
	error
}

func check(err error) {
	if err != nil {
		panic(abort{Failed, err})
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// attempt returns the abort that ends f, if one does.
func attempt(f func()) (stop abort) {
	defer func() {
		caught := recover()
		var ours bool
		if stop, ours = caught.(abort); caught != nil && !ours {
			panic(caught)
		}
		if stop.fault == Failed && cuda.IsOutOfMemory(stop.error) {
			stop.fault = NoMemory
		}
	}()
	f()
	return stop
}

// Answer carries out a request.
func (w *Worker) Answer(r Request) (reply Reply) {
	stop := attempt(func() {
		switch {
		case r.Open != nil:
			w.attach(r.Open)
			w.drop(r.Key)
			w.open(r.Key, r.Open)
		case r.Run != nil:
			w.use(r.Key).run(r.Run, &reply)
		default:
			w.drop(r.Key)
		}
	})
	if stop.fault == None {
		return reply
	}
	if w.stream != 0 && cuda.Synchronize() != nil {
		stop.fault = Dead
	} else if r.Open != nil || stop.fault == Tainted || stop.fault == NoMemory {
		w.drop(r.Key)
	}
	return Reply{Fault: stop.fault, Detail: stop.Error()}
}

func (w *Worker) attach(o *Open) {
	if w.stream != 0 {
		return
	}
	w.device = must(cuda.Devices())[o.Device]
	check(w.device.Attach())
	w.tools, w.results = must(cuda.Load(o.Tools)), must(cuda.Allocate(resultBytes))
	w.stream = must(cuda.NewStream())
	w.cublas = sync.OnceValues(func() (*cuda.Cublas, error) { return cuda.OpenCublas(w.stream) })
}

func (w *Worker) take(key string) *session {
	i := slices.IndexFunc(w.sessions, func(s *session) bool { return s.key == key })
	if i < 0 {
		return nil
	}
	s := w.sessions[i]
	w.sessions = slices.Delete(w.sessions, i, i+1)
	return s
}

func (w *Worker) use(key string) *session {
	s := w.take(key)
	if s == nil {
		panic(abort{NotOpen, errors.New("the problem is not on the device")})
	}
	w.sessions = append(w.sessions, s)
	return s
}

func (w *Worker) drop(key string) {
	if s := w.take(key); s != nil {
		s.owned.free()
	}
}

// reserve allocates for the session in use, and drops others until there is room. It leaves some
// over, since the driver needs memory for modules and graphs.
func (w *Worker) reserve(bytes int64) cuda.Pointer {
	const headroom, large = 256 << 20, 16 << 20
	for {
		if others := len(w.sessions) > 1; !others || bytes < large || cuda.FreeMemory() >= bytes+headroom {
			p, err := cuda.Allocate(bytes)
			if !cuda.IsOutOfMemory(err) {
				return must(p, err)
			} else if !others {
				s := w.sessions[0]
				held := s.owned.bytes()
				panic(abort{NoMemory, fmt.Errorf("it needs %d bytes, and %d are free", max(s.needs(), held+bytes), cuda.FreeMemory()+held)})
			}
		}
		w.drop(w.sessions[0].key)
	}
}

// event returns the i-th of a pool of events.
func (w *Worker) event(i int) cuda.Event {
	for len(w.events) <= i {
		w.events = append(w.events, must(cuda.NewEvent()))
	}
	return w.events[i]
}
