package plan

import "math"

// fp8 describes one of the 8-bit floats. The top bit is the sign, and an exponent of 0 is subnormal.
type fp8 struct {
	mantissaBits int
	bias         int
	largest      byte // the code of the largest finite value
}

var fp8Formats = map[Type]fp8{
	"f8e4m3": {mantissaBits: 3, bias: 7, largest: 0x7E},  // 448; it has no infinity
	"f8e5m2": {mantissaBits: 2, bias: 15, largest: 0x7B}, // 57344
}

// IsFP8 reports whether t is one of the 8-bit floats.
func (t Type) IsFP8() bool {
	_, ok := fp8Formats[t]
	return ok
}

// encode rounds to the nearest value, and a tie to the even code. Like the hardware's conversion, it
// saturates at the largest finite value.
func (f fp8) encode(v float64) byte {
	const signBit, nan = 0x80, 0x7F
	if math.IsNaN(v) {
		return nan
	}
	size := math.Min(math.Abs(v), math.MaxFloat32)
	// Subnormals are as far apart as the values of the first normal exponent.
	exponent := max(math.Ilogb(size), 1-f.bias)
	// The steps include the leading one, which adds 1 to the exponent's field. So does rounding up.
	steps := int(math.RoundToEven(math.Ldexp(size, f.mantissaBits-exponent)))
	code := byte(min((exponent+f.bias-1)<<f.mantissaBits+steps, int(f.largest)))
	if math.Signbit(v) {
		return code | signBit
	}
	return code
}
