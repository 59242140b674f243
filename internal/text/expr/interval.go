package expr

import "math"

// interval holds every value that an expression can have, while its variables stay within theirs.
// A boolean is 0 or 1.
type interval struct {
	low, high float64
	whole     bool // every value is an integer
	mayFail   bool // some choice of the variables may give an error, or a value that is no number
}

// Floats hold integers exactly up to 2⁵³, and give their quotients' floors exactly up to half of that.
const largestExact = 1 << 52

var unknown = interval{low: math.Inf(-1), high: math.Inf(1), mayFail: true}

func intervalOf(v any) interval {
	number, isNumber := Float(v)
	if !isNumber || math.IsNaN(number) {
		return unknown
	}
	_, isInteger := integer(v)
	return interval{low: number, high: number, whole: isInteger}.widened()
}

// widened gives up a bound that may have been rounded. Such a number may also overflow.
func (a interval) widened() interval {
	if a.high > largestExact {
		a = interval{low: min(a.low, largestExact), high: math.Inf(1), whole: a.whole, mayFail: true}
	}
	if a.low < -largestExact {
		a = interval{low: math.Inf(-1), high: max(a.high, -largestExact), whole: a.whole, mayFail: true}
	}
	return a
}

func (a interval) isPoint() bool    { return a.low == a.high }
func (a interval) canBeTrue() bool  { return a.low != 0 || a.high != 0 }
func (a interval) canBeFalse() bool { return a.low <= 0 && 0 <= a.high }

// between returns the interval of an operation on a and b whose result lies from low to high.
func between(low, high float64, a, b interval) interval {
	if math.IsNaN(low) || math.IsNaN(high) { // such as 0 times an open bound
		return unknown
	}
	return interval{low: low, high: high, whole: a.whole && b.whole, mayFail: a.mayFail || b.mayFail}.widened()
}

func union(a, b interval) interval { return between(min(a.low, b.low), max(a.high, b.high), a, b) }

// atCorners bounds a function that is monotonic in each argument, while the other is held still.
func atCorners(a, b interval, f func(x, y float64) float64) interval {
	p, q, r, s := f(a.low, b.low), f(a.low, b.high), f(a.high, b.low), f(a.high, b.high)
	return between(min(p, q, r, s), max(p, q, r, s), a, b)
}

// comparisonOf returns the interval of a test on a and b.
func comparisonOf(canBeFalse, canBeTrue bool, a, b interval) interval {
	result := interval{low: 0, high: 1, whole: true, mayFail: a.mayFail || b.mayFail}
	if !canBeFalse {
		result.low = 1
	}
	if !canBeTrue {
		result.high = 0
	}
	return result
}

// intervalOperators bounds the operators and functions of two numbers. Any other is unknown until
// its variables are fixed.
var intervalOperators = map[string]func(a, b interval) interval{
	"+":   func(a, b interval) interval { return between(a.low+b.low, a.high+b.high, a, b) },
	"-":   func(a, b interval) interval { return between(a.low-b.high, a.high-b.low, a, b) },
	"min": func(a, b interval) interval { return between(min(a.low, b.low), min(a.high, b.high), a, b) },
	"max": func(a, b interval) interval { return between(max(a.low, b.low), max(a.high, b.high), a, b) },

	"*":        product,
	"/":        quotient,
	"//":       func(a, b interval) interval { return roundedQuotient(a, b, math.Floor) },
	"ceil_div": func(a, b interval) interval { return roundedQuotient(a, b, math.Ceil) },
	"%":        remainder,
	"**":       raised,

	"<":  func(a, b interval) interval { return comparisonOf(a.high >= b.low, a.low < b.high, a, b) },
	"<=": func(a, b interval) interval { return comparisonOf(a.high > b.low, a.low <= b.high, a, b) },
	">":  func(a, b interval) interval { return comparisonOf(a.low <= b.high, a.high > b.low, a, b) },
	">=": func(a, b interval) interval { return comparisonOf(a.low < b.high, a.high >= b.low, a, b) },
	"==": func(a, b interval) interval { return comparisonOf(canDiffer(a, b), canMeet(a, b), a, b) },
	"!=": func(a, b interval) interval { return comparisonOf(canMeet(a, b), canDiffer(a, b), a, b) },
}

func canMeet(a, b interval) bool   { return a.low <= b.high && b.low <= a.high }
func canDiffer(a, b interval) bool { return !a.isPoint() || !b.isPoint() || a.low != b.low }

func product(a, b interval) interval {
	if a.low > 0 && b.low > 0 { // as most parameters are, and twice as quick
		return between(a.low*b.low, a.high*b.high, a, b)
	}
	return atCorners(a, b, func(x, y float64) float64 { return x * y })
}

func quotient(a, b interval) interval {
	if b.low <= 0 {
		return unknown
	}
	result := atCorners(a, b, func(x, y float64) float64 { return x / y })
	result.whole = false
	return result
}

func roundedQuotient(a, b interval, round func(float64) float64) interval {
	if b.low <= 0 || !a.whole || !b.whole {
		return unknown
	}
	return atCorners(a, b, func(x, y float64) float64 { return round(x / y) })
}

func remainder(a, b interval) interval {
	switch {
	case a.low < 0 || b.low <= 0 || !a.whole || !b.whole:
		return unknown
	case a.isPoint() && b.isPoint():
		exact := float64(int64(a.low) % int64(b.low))
		return between(exact, exact, a, b)
	case a.high < b.low:
		return between(a.low, a.high, a, b)
	}
	return between(0, b.high-1, a, b)
}

func raised(a, b interval) interval {
	if a.low < 0 || b.low < 0 || !a.whole || !b.whole {
		return unknown
	}
	return atCorners(a, b, math.Pow)
}
