package plan

import (
	"math"
	"testing"
)

func TestFP8_EveryValueAndEveryTie(t *testing.T) {
	for element, f := range fp8Formats {
		value := func(code byte) float64 {
			exponent, mantissa := int(code)>>f.mantissaBits, int(code)%(1<<f.mantissaBits)
			if exponent > 0 {
				mantissa += 1 << f.mantissaBits
			}
			return math.Ldexp(float64(mantissa), max(exponent, 1)-f.bias-f.mantissaBits)
		}
		expect := func(v float64, want byte) {
			t.Helper()
			if got := element.AppendFloat(nil, v); len(got) != int(element.Size()) || got[0] != want {
				t.Errorf("%g as %s is %#x, not %#x", v, element, got, want)
			}
		}
		for code := range f.largest {
			tie := (value(code) + value(code+1)) / 2
			expect(value(code), code)
			expect(-value(code), code|0x80)
			expect(math.Nextafter(tie, 0), code)
			expect(tie, code+code%2)
		}
		expect(math.Inf(1), f.largest)
		expect(math.NaN(), 0x7F)
		if largest := value(f.largest); largest != map[Type]float64{"f8e4m3": 448, "f8e5m2": 57344}[element] {
			t.Errorf("the largest %s is %g", element, largest)
		}
	}
}
