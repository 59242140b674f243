package worker

import (
	"fmt"
	"maps"
	"math"

	"github.com/tuna-autotuner/tuna/internal/plan"
)

// buffers are what a launch's arguments name.
type buffers map[string]block

// session is one problem on the device.
type session struct {
	*Worker
	key     string
	setup   *plan.Setup
	band    int64
	watched bool
	owned   blocks

	buffers  buffers
	outputs  []output
	checksum uint64    // of what no plan may write
	rotation []buffers // buffers, then the same with other copies of the cold ones

	cublasCall, floorCall *yardstick
}

// output is a buffer that is checked.
type output struct {
	name           string
	initial, right block
	energy, finite float64 // the right answer's sum of squares, and how many elements went into it
}

func (w *Worker) open(key string, o *Open) {
	s := &session{Worker: w, key: key, setup: o.Setup, band: guardBytes, watched: o.Watched, buffers: buffers{}}
	if o.Watched {
		s.band = 0
	}
	w.sessions = append(w.sessions, s)
	for _, b := range s.setup.Buffers {
		s.buffers[b.Name] = s.allocate(&s.owned, b)
	}
	s.once(s.setup.Draw)
	for name, data := range o.Data {
		if b, ok := s.buffers[name]; !ok || b.Bytes() != int64(len(data)) {
			check(fmt.Errorf("the problem has no buffer %s of %d bytes", name, len(data)))
		}
		check(s.stream.Upload(s.buffers[name].at, data))
	}
	for _, b := range s.setup.Buffers {
		if b.Role.Checked() {
			s.outputs = append(s.outputs, output{name: b.Name})
		}
		if b.Role == plan.InOut {
			s.outputs[len(s.outputs)-1].initial = s.duplicate(&s.owned, s.buffers[b.Name])
		}
	}
	s.once(s.setup.Prepare)
	s.reset(s.stream, s.buffers)
	s.once(s.setup.Reference)
	for i := range s.outputs {
		s.keepAnswer(&s.outputs[i])
	}
	if name := s.setup.BytesIn; name != "" {
		s.setup.Bytes = float64(s.figures(1, func() { check(s.stream.Copy(s.results, s.buffers[name].at, 8)) })[0])
	}
	if name := s.brokenGuard(s.owned); name != "" {
		check(fmt.Errorf("a setup, prepare or reference launch wrote outside %s", name))
	}
	s.checksum = s.sumInputs()
}

// once runs a plan that is not timed.
func (s *session) once(p plan.Plan) {
	c := &call{session: s, plan: p}
	defer c.free()
	c.load()
	c.enqueue(s.stream, s.buffers)
	check(s.stream.Wait())
}

func (s *session) keepAnswer(o *output) {
	b := s.buffers[o.name]
	if b.Expect == "" {
		o.right = s.duplicate(&s.owned, b)
	} else if o.right = s.buffers[b.Expect]; o.right.Count != b.Count {
		check(fmt.Errorf("%s has %d elements, and its right answer %s has %d", b.Name, b.Count, b.Expect, o.right.Count))
	}
	sums := s.figures(2, func() { s.sweep(s.stream, "energy", b.Count, o.right.at, typeNumber(o.right.Type), b.Count, s.results) })
	if o.energy, o.finite = math.Float64frombits(sums[0]), math.Float64frombits(sums[1]); o.finite == 0 && b.Count > 0 {
		check(fmt.Errorf("the reference left no finite value in %s", o.right.Name))
	}
}

func (s *session) sumInputs() uint64 {
	return s.figures(1, func() {
		for _, b := range s.buffers {
			if !b.Role.Checked() {
				s.sweep(s.stream, "checksum", b.Bytes()/8, b.at, b.Bytes(), s.results)
			}
		}
	})[0]
}

func (s *session) coldBytes() (total int64) {
	for _, b := range s.setup.Buffers {
		if b.Cold {
			total += b.Bytes()
		}
	}
	return total
}

// copies returns how many copies of some bytes must take turns for none to be found in L2.
func (w *Worker) copies(bytes int64) int {
	const most = 256
	if bytes == 0 {
		return 1
	}
	return int(min(max(2, (4*int64(w.device.L2)+bytes-1)/bytes), most))
}

// coldCopies counts only the bytes that a call reads, which for experts is a part of the weights.
func (s *session) coldCopies() int {
	if s.setup.Bytes > 0 {
		return s.copies(min(s.coldBytes(), int64(s.setup.Bytes)))
	}
	return s.copies(s.coldBytes())
}

// needs returns the bytes that it takes to time the problem.
func (s *session) needs() int64 {
	total := int64(s.coldCopies()-1) * s.coldBytes()
	for _, b := range s.setup.Buffers {
		total += b.Bytes()
	}
	return total
}

// rotate makes the copies of the cold buffers, which only timing needs.
func (s *session) rotate() {
	if s.rotation != nil {
		return
	}
	rotation := []buffers{s.buffers}
	for len(rotation) < s.coldCopies() {
		next := maps.Clone(s.buffers)
		for name, b := range s.buffers {
			if b.Cold {
				next[name] = s.duplicate(&s.owned, b)
			}
		}
		rotation = append(rotation, next)
	}
	s.rotation = rotation
}
