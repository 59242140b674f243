package replay

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var anyOrder = cmpopts.SortSlices(func(a, b string) bool { return a < b })

func TestLoad_FilesOfKTT(t *testing.T) {
	for name, gpu := range map[string]string{"objective-unit": "unknown", "device-name": "NVIDIA RTX A6000"} {
		r := load(t, "testdata/"+name+".t4.json")[0]
		if diff := cmp.Diff([]string{"threads=64: [40]", "threads=128: [25]"}, play(t, r)); diff != "" || r.GPU.Name != gpu {
			t.Errorf("%s is of the GPU %q: %s", name, r.GPU.Name, diff)
		}
	}
	if _, err := OnGPU(load(t, "testdata/device-name.t4.json"), "a6000"); err != nil {
		t.Error(err)
	}
}

func TestLoad_T4Variants(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"the unit follows the results, as Kernel Tuner writes it": {
			text: `{"results": [{"configuration": {"x": 1}, "times": {"runtimes": [3]}}], "metadata": {"timeunit": "seconds"}}`,
			want: []string{"x=1: [3e+06]"},
		},
		"an objective that is not a time is passed over": {
			text: `{"results": [{"configuration": {"x": 1}, "times": {"runtimes": [3]}, "objectives": ["rate"],
				"measurements": [{"name": "rate", "value": 9, "unit": ""}]}]}`,
			want: []string{"x=1: [3000]"},
		},
		"numbers are written as text": {
			text: `{"results": [
				{"configuration": {"x": "128", "y": "0.500000"}, "measurements": [{"name": "time", "value": "2.5"}]},
				{"configuration": {"x": "64", "y": "007"}, "times": {"runtimes": ["1", "2"]}},
				{"configuration": {"x": 64, "y": "0.5"}, "measurements": [{"name": "time", "value": "NaN"}]}]}`,
			want: []string{"x=64 y=0.5: runtime", `x=64 y="007": [1500]`, "x=128 y=0.5: [2500]"},
		},
		"text in tuna's own export stays text": {
			text: `{"metadata": {"source_hash": ""}, "results": [{"configuration": {"x": "1"}, "times": {"runtimes": [1]}}]}`,
			want: []string{`x="1": [1000]`},
		},
		"the later of two results counts": {
			text: `{"results": [{"configuration": {"x": 1}}, {"configuration": {"x": 1}, "times": {"runtimes": [2]}}]}`,
			want: []string{"x=1: [2000]"},
		},
	} {
		got := play(t, load(t, write(t, t.TempDir(), "r.json", c.text))[0])
		if diff := cmp.Diff(c.want, got, anyOrder); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
