package runner

import (
	"bytes"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

func TestInspect_ReplacesAndReturnsBuffers(t *testing.T) {
	f := newFixture(t, "n=1")
	const f32 = plan.Type("f32")
	options := InspectOptions{Data: map[string][]byte{"x": f32.AppendFloat(nil, 21)}, Read: []string{"y", "absent"}}
	reading, buffers, err := f.Inspect(t.Context(), f.in, f.configs("good")[0], options)
	if err != nil || reading.Failure != "" || len(buffers) != 1 || !bytes.Equal(buffers["y"], f32.AppendFloat(nil, 42)) {
		t.Errorf("got %+v, %v and the error %v", reading, buffers, err)
	}
}

func TestInspect_RepeatsMustAgreeToTheBit(t *testing.T) {
	f := newFixture(t, "")
	for habit, want := range map[string]plan.Failure{"good": "", "rare": plan.FailWrong} {
		reading, _, err := f.Inspect(t.Context(), f.in, f.configs(habit)[0], InspectOptions{Repeats: 10})
		if err != nil || reading.Failure != want {
			t.Errorf("%s gave %+v and the error %v", habit, reading, err)
		}
	}
}

func TestOnce_LaunchesOnceInThisProcess(t *testing.T) {
	f := newFixture(t, "")
	reading := must(f.backend.Once(t.Context(), f.card.Device, f.in, f.configs("good")[0]))
	wantFailure(t, reading, "", "")
	if got := f.count("launch"); got != 2 {
		t.Errorf("there were %d launches, not the reference's and one more", got)
	}
	reading = must(f.backend.Once(t.Context(), f.card.Device, f.in, f.configs("wrong")[0]))
	wantFailure(t, reading, plan.FailWrong, "index 500")
}
