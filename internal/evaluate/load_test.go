package evaluate

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
)

// program is a process, and the share of time for which it occupies a card.
type program struct {
	pid     int
	compute bool
	share   float64
	hidden  bool // in another container
}

var (
	desktop  = program{pid: 1, share: 0.02}
	browser  = program{pid: 2, compute: true}
	game     = program{pid: 3, share: 0.6}
	training = program{pid: 4, compute: true, share: 0.5}
	unlisted = program{pid: 5, compute: true, share: 0.5, hidden: true}
	// Its pid is the host's, and so none that this process could know.
	ownWorker = program{pid: 6, compute: true, share: 0.4}
)

// fakeSensors is a driver that may refuse some questions.
type fakeSensors struct {
	programs                   []program
	clock                      float64
	noList, noTotal, noDetails bool
}

func (s *fakeSensors) Processes() (listed []cuda.Process, known bool) {
	for _, p := range s.programs {
		if !p.hidden && !s.noList {
			listed = append(listed, cuda.Process{PID: p.pid, Compute: p.compute})
		}
	}
	return listed, !s.noList
}

func (s *fakeSensors) Utilization() (total float64, known bool) {
	for _, p := range s.programs {
		total += p.share
	}
	return total, !s.noTotal
}

func (s *fakeSensors) UtilizationByPID() (map[int]float64, bool) {
	shares := map[int]float64{}
	for _, p := range s.programs {
		if p.share > 0 && !p.hidden && !s.noDetails {
			shares[p.pid] = p.share
		}
	}
	return shares, len(shares) > 0
}

func (s *fakeSensors) ClockShare() float64 { return s.clock }

func cardWith(s sensors) *Card {
	card := NewCard(cuda.Device{})
	card.sensors = s
	return card
}

// startWorker starts a worker, as a runner does, and has it use the card.
func startWorker(t *testing.T, card *Card, s *fakeSensors, worker program) {
	t.Helper()
	if err := card.TakeTurn(t.Context()); err != nil {
		t.Fatal(err)
	}
	card.AddWorkers(1)
	s.programs = append(s.programs, worker)
	card.EndTurn()
}

func TestLoad(t *testing.T) {
	for name, c := range map[string]struct {
		fakeSensors
		comes                []program // along with tuna's worker
		busyBefore, busyThen bool
	}{
		"empty":                      {},
		"idle desktop":               {fakeSensors: fakeSensors{programs: []program{desktop, browser}}},
		"desktop at the idle clock":  {fakeSensors: fakeSensors{programs: []program{{pid: 1, share: 0.35}}, clock: 0.12}},
		"idle desktop, total only":   {fakeSensors: fakeSensors{programs: []program{desktop, browser}, noDetails: true}},
		"a browser opens":            {comes: []program{{pid: 2}}},
		"a game starts":              {comes: []program{game}, busyThen: true},
		"training starts":            {comes: []program{training}, busyThen: true},
		"training starts, no detail": {fakeSensors: fakeSensors{noDetails: true}, comes: []program{training}, busyThen: true},
		"a game":                     {fakeSensors: fakeSensors{programs: []program{game}}, busyBefore: true, busyThen: true},
		"training":                   {fakeSensors: fakeSensors{programs: []program{training}}, busyBefore: true, busyThen: true},
		"another container":          {fakeSensors: fakeSensors{programs: []program{unlisted}}, busyBefore: true, busyThen: true},
		"a context on MIG": {
			fakeSensors: fakeSensors{programs: []program{browser}, noTotal: true, noDetails: true}, busyBefore: true, busyThen: true,
		},
		"alone on MIG": {fakeSensors: fakeSensors{noTotal: true, noDetails: true}},
		"no NVML":      {fakeSensors: fakeSensors{programs: []program{game}, noList: true, noTotal: true, noDetails: true}},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &c.fakeSensors
			card := cardWith(s)
			before, err := card.SettledLoad(t.Context())
			if err != nil || before.Busy != c.busyBefore || before.Unknown != s.noList {
				t.Errorf("%s: at first %#v, with error %v", name, before, err)
			}
			startWorker(t, card, s, ownWorker)
			s.programs = append(s.programs, c.comes...)
			for range 2 {
				if then := card.Load(); then.Busy != c.busyThen {
					t.Errorf("%s: with tuna's worker %#v", name, then)
				}
			}
		})
	}
}

func TestLoad_FollowsWorkersAndOthersAsTheyComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &fakeSensors{programs: []program{desktop}}
		card := cardWith(s)
		want := func(busy bool, when string) {
			t.Helper()
			if load := card.Load(); load.Busy != busy {
				t.Errorf("%s: %#v", when, load)
			}
		}
		startWorker(t, card, s, ownWorker)
		want(false, "with one worker")
		s.programs = append(s.programs, browser)
		want(false, "with a new idle context")

		s.programs = []program{desktop, browser}
		card.AddWorkers(-1)
		startWorker(t, card, s, program{pid: 7, compute: true, share: 0.9})
		startWorker(t, card, s, program{pid: 8, compute: true, share: 0.9})
		want(false, "after a restart, with two workers")

		s.programs = append(s.programs, training)
		want(true, "during training")
		s.programs = s.programs[:len(s.programs)-1]
		want(false, "after training")

		s.programs = []program{{pid: 7, compute: true}, unlisted}
		time.Sleep(2 * cuda.UtilizationLag)
		want(true, "while tuna compiles and another container computes")
	})
}

// fading is a card whose last program has gone, and still shows in its utilization.
type fading struct {
	fakeSensors
	until time.Time
}

func (f *fading) Utilization() (float64, bool) {
	if time.Now().Before(f.until) {
		return 1, true
	}
	return 0, true
}

func TestSettledLoad_OutlastsAProgramThatHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		load, err := cardWith(&fading{until: time.Now().Add(cuda.UtilizationLag)}).SettledLoad(t.Context())
		if err != nil || load.Busy {
			t.Errorf("%#v, with error %v", load, err)
		}
	})
}
