package plan

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/x448/float16"
)

// Type is an element type: mostly a letter for its kind, then its width in bits.
type Type string

// Types lists the element types. The worker's kernels number them in this order.
var Types = []Type{"f16", "bf16", "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f8e4m3", "f8e5m2", Bool}

// Bool is a byte of 0 or 1.
const Bool Type = "bool"

// Valid reports whether t is one of Types.
func (t Type) Valid() bool { return slices.Contains(Types, t) }

// Size returns the bytes in one element.
func (t Type) Size() int64 {
	if t == Bool || t.IsFP8() {
		return 1
	}
	bits, _ := strconv.ParseInt(strings.TrimLeft(string(t), "bfiu"), 10, 64)
	return bits / 8
}

// IsFloat reports whether t is a floating-point type.
func (t Type) IsFloat() bool { return strings.Contains(string(t), "f") }

// AppendFloat appends v as an element of a floating-point type.
func (t Type) AppendFloat(data []byte, v float64) []byte {
	switch t {
	case "f8e4m3", "f8e5m2":
		return append(data, fp8Formats[t].encode(v))
	case "f16":
		return binary.LittleEndian.AppendUint16(data, float16.Fromfloat32(float32(v)).Bits())
	case "bf16":
		return binary.LittleEndian.AppendUint16(data, bfloat16Bits(float32(v)))
	case "f32":
		return binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(v)))
	}
	return binary.LittleEndian.AppendUint64(data, math.Float64bits(v))
}

// bfloat16Bits keeps a float32's upper half, rounding to the nearest and on a tie to even.
func bfloat16Bits(v float32) uint16 {
	bits := math.Float32bits(v)
	lastKept := (bits >> 16) & 1
	return uint16((bits + 0x7FFF + lastKept) >> 16)
}

// AppendInt appends v as an element of an integer type, if it fits.
func (t Type) AppendInt(data []byte, v int64) ([]byte, error) {
	if !t.fits(v) {
		return nil, fmt.Errorf("%d does not fit in %s", v, t)
	}
	wide := binary.LittleEndian.AppendUint64(nil, uint64(v))
	return append(data, wide[:t.Size()]...), nil
}

func (t Type) fits(v int64) bool {
	bits := 8 * t.Size()
	if t == Bool {
		return v == 0 || v == 1
	}
	switch t[0] {
	case 'u':
		return v >= 0 && v>>bits == 0
	case 'i':
		return v>>(bits-1) == v>>63 // the bits that are dropped only repeat the sign
	}
	return true
}
