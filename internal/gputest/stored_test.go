package gputest

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"

	"github.com/x448/float16"
	vectors "gonum.org/v1/gonum/floats"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// This file decodes the layouts of docs/formats.md in float64. It shares nothing with the CUDA.

var (
	e2m1 = [16]float64{0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6}
	nf4  = [16]float64{
		-1, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635, -0.18477343022823334,
		-0.09105003625154495, 0, 0.07958029955625534, 0.16093020141124725, 0.24611230194568634, 0.33791524171829224,
		0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1,
	}
)

// memory is the contents of buffers, by name.
type memory map[string][]byte

func element(data []byte, t plan.Type, i int) float64 {
	le := binary.LittleEndian
	switch t {
	case "f16":
		return float64(float16.Frombits(le.Uint16(data[2*i:])).Float32())
	case "bf16":
		return float64(math.Float32frombits(uint32(le.Uint16(data[2*i:])) << 16))
	case "f32":
		return float64(math.Float32frombits(le.Uint32(data[4*i:])))
	case "i32":
		return float64(int32(le.Uint32(data[4*i:])))
	}
	return math.Float64frombits(le.Uint64(data[8*i:]))
}

func floats(data []byte, t plan.Type) []float64 {
	values := make([]float64, len(data)/int(t.Size()))
	for i := range values {
		values[i] = element(data, t, i)
	}
	return values
}

func encode(t plan.Type, count int, value func(i int) float64) (data []byte) {
	for i := range count {
		if t == "i32" {
			data = binary.LittleEndian.AppendUint32(data, uint32(int32(value(i))))
		} else {
			data = t.AppendFloat(data, value(i))
		}
	}
	return data
}

// nibble counts from the low end of each byte.
func nibble(data []byte, i int) int { return int(data[i/2] >> (i % 2 * 4) & 15) }

func e4m3(b byte) float64 {
	exponent := int(b >> 3 & 15)
	fraction := float64(b&7) / 8
	size := math.Ldexp(1+fraction, exponent-7)
	if exponent == 0 {
		size = math.Ldexp(fraction, -6)
	}
	return math.Copysign(size, 127.5-float64(b))
}

func size(problem rules.Values, name string) int {
	v, _ := problem[name].(int64)
	return int(v)
}

// weights returns one expert's W[n,k].
func (m memory) weights(problem rules.Values, expert int) []float64 {
	n := size(problem, "n")
	k := size(problem, "k")
	format := problem["format"].(string)
	span := map[string]int{"mxfp4": 32, "nvfp4": 16}[format] + size(problem, "group")
	if span == 0 {
		span = k
	}
	groups := (k + span - 1) / span
	blockRows := max(size(problem, "block_rows"), 1)
	data := m["weight"]
	scales := m["scales"]
	table := nf4
	if given, ok := problem["table"].([]any); ok {
		for i, v := range given {
			table[i] = v.(float64)
		}
	}
	w := make([]float64, n*k)
	for i := range w {
		row := i / k
		col := i % k
		at := expert*n*k + i
		group := col / span
		if problem["act_order"] == true {
			group = int(element(m["g_idx"], "i32", expert*k+col))
		}
		scale := (expert*((n+blockRows-1)/blockRows)+row/blockRows)*groups + group
		switch format {
		case "fp4":
			w[i] = e2m1[nibble(data, at)] * element(scales, "f32", scale)
		case "mxfp4":
			w[i] = math.Ldexp(e2m1[nibble(data, at)], int(scales[scale])-127)
		case "nvfp4":
			w[i] = e2m1[nibble(data, at)] * e4m3(scales[scale]) * element(m["global_scale"], "f32", expert)
		case "nf4", "table4":
			w[i] = table[nibble(data, at^1)] * element(scales, "f32", scale)
		case "int8":
			w[i] = float64(int8(data[at]))
			if problem["zeros"] == true {
				w[i] -= float64(int8(m["zero_points"][scale]))
			}
			w[i] *= element(scales, "f32", scale)
		case "fp8":
			w[i] = e4m3(data[at]) * element(scales, "f32", scale)
		case "q4_0":
			block := data[at/32*18:]
			w[i] = float64(nibble(block[2:], col%16*2+col%32/16)-8) * element(block, "f16", 0)
		case "q8_0":
			block := data[at/32*34:]
			w[i] = float64(int8(block[2+col%32])) * element(block, "f16", 0)
		case "int4":
			zero := 8
			group += expert * groups
			if problem["zeros"] == true {
				zero = (nibble(m["zero_points"], group*((n+7)/8*8)+row) + 1) % 16
			}
			word := (expert*k/8+col/8)*n + row
			level, step := float64(nibble(data, 8*word+col%8)-zero), element(scales, "f16", group*n+row)
			w[i] = level * step
			if problem["fold_scales"] == true {
				largest := 0.0
				for g := range groups {
					largest = max(largest, math.Abs(element(scales, "f16", (expert*groups+g)*n+row)))
				}
				w[i] = folded(problem, level, step, largest)
			}
		}
	}
	return w
}

// folded is what fold_scales makes of a weight, in a row whose largest scale is given.
func folded(problem rules.Values, level, scale, largest float64) float64 {
	narrow := func(t plan.Type, v float64) float64 { return element(t.AppendFloat(nil, v), t, 0) }
	act := plan.Type("f16")
	if problem["act"] == "bf16" {
		act = "bf16"
	}
	gain, nearest := 7.875, math.RoundToEven
	switch {
	case problem["act_quant"] == "fp8":
		gain, nearest = 8, func(v float64) float64 { return nearestE4M3(narrow("f16", v)) }
	case problem["zeros"] == true:
		gain = 4
	}
	unit := math.Ldexp(1, math.Ilogb(largest))
	return nearest(level*narrow("f16", narrow(act, scale/unit)*gain)) * unit / gain
}

// roundToQ8 replaces each block of 32 by what ggml's 8-bit formats keep of it.
func roundToQ8(x []float64) {
	for ; len(x) > 0; x = x[32:] {
		var largest float32
		for _, v := range x[:32] {
			largest = max(largest, float32(math.Abs(v)))
		}
		d := largest / 127
		for i := 0; i < 32 && d != 0; i++ {
			x[i] = math.Round(float64(float32(x[i])*(1/d))) * float64(float16.Fromfloat32(d).Float32())
		}
	}
}

// nearestE4M3 searches the finite codes. A tie goes to the even one.
func nearestE4M3(v float64) float64 {
	const largest = 126
	above := sort.Search(largest, func(code int) bool { return e4m3(byte(code)) >= math.Abs(v) })
	best := max(above-1, 0)
	if middle := (e4m3(byte(best)) + e4m3(byte(above))) / 2; math.Abs(v) > middle || math.Abs(v) == middle && above%2 == 0 {
		best = above
	}
	return math.Copysign(e4m3(byte(best)), v)
}

// roundToBytes replaces X by what act_quant keeps of it.
func roundToBytes(x []float64, problem rules.Values) {
	nearest, limit := math.RoundToEven, float32(127)
	if problem["act_quant"] == "fp8" {
		nearest, limit = nearestE4M3, 448
	}
	span := size(problem, "k")
	if problem["format"] == "fp8" && problem["group"] != nil {
		span = size(problem, "group")
	}
	for token := range slices.Chunk(x, size(problem, "k")) {
		for shared := range slices.Chunk(token, span) {
			largest := float32(max(slices.Max(shared), -slices.Min(shared)))
			for i := 0; i < len(shared) && largest != 0; i++ {
				shared[i] = nearest(float64(float32(shared[i])*(limit/largest))) * float64(largest/limit)
			}
		}
	}
}

var gates = map[any]func(gate, up float64) float64{
	"silu": func(gate, up float64) float64 { return gate / (1 + math.Exp(-gate)) * up },
	"gelu_tanh": func(gate, up float64) float64 {
		return gate / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(gate+0.044715*gate*gate*gate))) * up
	},
	"swiglu_oai": func(gate, up float64) float64 {
		gate = min(gate, 7)
		return gate / (1 + math.Exp(-1.702*gate)) * (max(-7, min(up, 7)) + 1)
	},
}

// layer returns what one expert makes of one token.
func (m memory) layer(problem rules.Values, expert int, w, token []float64) (y []float64) {
	n := size(problem, "n")
	for row := range slices.Chunk(w, len(token)) {
		sum := vectors.Dot(row, token)
		if problem["bias"] == true {
			sum += element(m["biases"], "f32", expert*n+len(y))
		}
		y = append(y, sum)
	}
	gate := gates[problem["gate"]]
	if gate == nil {
		return y
	}
	for i := range n / 2 {
		y[i] = gate(y[i], y[n/2+i])
	}
	return y[:n/2]
}

// quantisedProduct is the answer to a gemm problem, or to a moe one. A gemm is one expert that
// every token goes to.
func (m memory) quantisedProduct(problem rules.Values, act plan.Type) []float64 {
	tokens := size(problem, "m")
	n := size(problem, "n")
	if problem["gate"] != nil {
		n /= 2
	}
	k := size(problem, "k")
	topK := max(size(problem, "top_k"), 1)
	x := floats(m["x"], act)
	y := make([]float64, tokens*n)
	if problem["act"] == "q8_1" {
		roundToQ8(x)
	}
	if problem["act_quant"] != nil {
		roundToBytes(x, problem)
	}
	if problem["mode"] == "up" {
		y = make([]float64, tokens*topK*n)
	}
	for expert := range max(size(problem, "experts"), 1) {
		w := m.weights(problem, expert)
		for pair := range tokens * topK {
			if m["ids"] != nil && element(m["ids"], "i32", pair) != float64(expert) {
				continue
			}
			from := pair / topK
			to := pair / topK
			gate := 1.0
			if problem["mode"] == "down" {
				from = pair
			}
			if problem["mode"] == "up" {
				to = pair
			} else if m["gates"] != nil {
				gate = element(m["gates"], "f32", pair)
			}
			vectors.AddScaled(y[to*n:][:n], gate, m.layer(problem, expert, w, x[from*k:][:k]))
		}
	}
	return y
}

// linearPass is the answer to an mlp problem.
func (m memory) linearPass(problem rules.Values) []float64 {
	batch := size(problem, "m")
	n := size(problem, "n")
	k := size(problem, "k")
	x := floats(m["x"], "f32")
	w := floats(m["w"], "f32")
	dy := floats(m["dy"], "f32")
	bias := floats(m["bias"], "f32")
	pass := problem["pass"].(string)
	out := make([]float64, map[string]int{"forward": batch * n, "backward_input": batch * k, "backward_weight": n * k}[pass])
	for i := range batch * n * k {
		token := i / (n * k)
		row := i / k % n
		col := i % k
		switch pass {
		case "forward":
			out[token*n+row] += x[token*k+col] * w[row*k+col]
			if col == 0 {
				out[token*n+row] += bias[row]
			}
		case "backward_input":
			out[token*k+col] += dy[token*n+row] * w[row*k+col]
		case "backward_weight":
			out[row*k+col] += dy[token*n+row] * x[token*k+col]
		}
	}
	return out
}
