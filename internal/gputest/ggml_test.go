package gputest

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// ggmlVectors is what testdata/ggml/vectors.c printed.
type ggmlVectors struct {
	N, K    int
	Input   []float32
	Formats map[string]struct {
		Blocks  string
		Decoded []float32
	}
}

var ggmlFormats = []string{"q4_0", "q8_0", "mxfp4"}

func readVectors() (v ggmlVectors) {
	must(0, json.Unmarshal(must(testdata.ReadFile("testdata/ggml/vectors.json")), &v))
	return v
}

func widen(narrow []float32) (wide []float64) {
	for _, v := range narrow {
		wide = append(wide, float64(v))
	}
	return wide
}

// stored returns ggml's blocks as tuna takes them. Its MXFP4 block is a scale and 16 bytes that pair
// element j with j + 16; tuna takes scales apart, and pairs neighbours.
func (v ggmlVectors) stored(format string) memory {
	blocks := must(hex.DecodeString(v.Formats[format].Blocks))
	if format != "mxfp4" {
		return memory{"weight": blocks}
	}
	m := memory{}
	for block := range slices.Chunk(blocks, 17) {
		code := func(j int) int { return nibble(block[1:], j%16*2+j/16) }
		m["scales"] = append(m["scales"], block[0])
		for j := 0; j < 32; j += 2 {
			m["weight"] = append(m["weight"], byte(code(j)|code(j+1)<<4))
		}
	}
	return m
}

func TestGoDecodesAsGgmlDoes(t *testing.T) {
	v := readVectors()
	for _, format := range ggmlFormats {
		got := v.stored(format).weights(rules.Values{"format": format, "n": int64(v.N), "k": int64(v.K)}, 0)
		if want := widen(v.Formats[format].Decoded); len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s decodes to\n%v, and in ggml to\n%v", format, got, want)
		}
	}
	x := widen(v.Input)
	roundToQ8(x)
	if !slices.Equal(x, widen(v.Formats["q8_0"].Decoded)) {
		t.Error("activations are not rounded as ggml rounds them")
	}
}

// With the identity for X, the product is the decoded weights, transposed.
func TestGPUDecodesAsGgmlDoes(t *testing.T) {
	gpu := needGPU(t)
	v := readVectors()
	for _, format := range ggmlFormats {
		data := v.stored(format)
		want := make([]float64, v.N*v.K)
		data["x"] = identity(v.K)
		for i, w := range v.Formats[format].Decoded {
			want[i%v.K*v.N+i/v.K] = float64(w)
		}
		shape := fmt.Sprintf("m=%d n=%d k=%d", v.K, v.N, v.K)
		list := families("gemm", gpu, "format="+format)
		forEachFamily(t, list, shape, 3, func(t *testing.T, in *manifest.Instance, configs []rules.Values) {
			for _, config := range configs {
				expect(t, in, inspect(t, in, config, data), want)
			}
		})
	}
}
