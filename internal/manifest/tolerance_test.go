package manifest_test

import (
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

func withOutput(t *testing.T, fields, top string) files {
	return files{"kernel.yaml": edited(t, "buffers:", "buffers:\n  z: {shape: [n], "+fields+"}", "$", top)}
}

func TestTolerance(t *testing.T) {
	for _, c := range []struct {
		fields, top string
		want        float64
	}{
		{fields: "role: output, type: f32", want: 1e-5},
		{fields: "role: output, type: i32", want: 0},
		{fields: "role: inout, type: u8", want: 0},
		{fields: "role: output, type: i32", top: "tolerance: 0.01", want: 0.01},
		{fields: "role: output, type: i32, tolerance: 0", top: "tolerance: 0.01", want: 0},
		{fields: "role: output, type: f16, tolerance: 2 / n", top: "tolerance: 0.01", want: 0.002},
	} {
		setup, err := instance(t, withOutput(t, c.fields, c.top)).Setup()
		check(t, err)
		if got := setup.Buffer("z").Tolerance; got != c.want {
			t.Errorf("{%s} under %q has the tolerance %g, not %g", c.fields, c.top, got, c.want)
		}
	}
}

func TestTolerance_Mistakes(t *testing.T) {
	for fields, want := range map[string]string{
		"type: f32, tolerance: 0.1":                   "z has a tolerance, so its role must be output or inout",
		"role: output, type: f32, tolerance: -1":      "a tolerance cannot be negative",
		"role: output, type: f32, tolerance: THREADS": "THREADS",
	} {
		in, err := bind(folder(t, withOutput(t, fields, "")), rules.Values{"n": int64(8)})
		if err == nil {
			_, err = in.Setup()
		}
		wantMistake(t, err, want)
	}
}

func TestTolerance_OfABufferIsInTheHash(t *testing.T) {
	hash := func(fields string) string { return instance(t, withOutput(t, fields, "")).Kernel.Hash }
	if hash("role: output, type: f32") == hash("role: output, type: f32, tolerance: 1e-7") {
		t.Error("a stricter tolerance left the stored results fresh")
	}
}
