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

// Type is an element type: a letter for its kind, then its width in bits.
type Type string

// Types lists the element types. The worker's kernels number them in this order.
var Types = []Type{"f16", "bf16", "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"}

// Valid reports whether t is one of Types.
func (t Type) Valid() bool { return slices.Contains(Types, t) }

// Size returns the bytes in one element.
func (t Type) Size() int64 {
	bits, _ := strconv.ParseInt(strings.TrimLeft(string(t), "bfiu"), 10, 64)
	return bits / 8
}

// IsFloat reports whether t is a floating-point type.
func (t Type) IsFloat() bool { return strings.Contains(string(t), "f") }

// AppendFloat appends v as an element of a floating-point type.
func (t Type) AppendFloat(data []byte, v float64) []byte {
	switch t {
	case "f16":
		return binary.LittleEndian.AppendUint16(data, float16.Fromfloat32(float32(v)).Bits())
	case "bf16":
		bits := math.Float32bits(float32(v))
		return binary.LittleEndian.AppendUint16(data, uint16((bits+0x7FFF+bits>>16&1)>>16))
	case "f32":
		return binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(v)))
	}
	return binary.LittleEndian.AppendUint64(data, math.Float64bits(v))
}

// AppendInt appends v as an element of an integer type, if it fits.
func (t Type) AppendInt(data []byte, v int64) ([]byte, error) {
	bits := 8 * t.Size()
	if t[0] == 'u' && (v < 0 || v>>bits != 0) || t[0] == 'i' && v>>(bits-1) != v>>63 {
		return nil, fmt.Errorf("%d does not fit in %s", v, t)
	}
	return append(data, binary.LittleEndian.AppendUint64(nil, uint64(v))[:t.Size()]...), nil
}
