package expr

import (
	"fmt"
	"strconv"
	"strings"
)

// String returns text that parses to the same expression.
func (e *Expr) String() string { return e.text(anyLevel) }

// text spells e as an operand of an operator at the level `outer`, in parentheses if it needs them.
func (e *Expr) text(outer int) string {
	text := e.bareText()
	level := precedence[e.op]
	if e.op == opConst && strings.HasPrefix(text, "-") {
		level = negationLevel
	}
	if level != anyLevel && level < outer {
		return "(" + text + ")"
	}
	return text
}

func (e *Expr) bareText() string {
	args := e.args
	switch e.op {
	case opConst:
		return Literal(e.value)
	case opName:
		return e.value.(string)
	case opError:
		return "(1 // 0)" // any text that fails when it is evaluated would do
	case opList:
		return "[" + commaSeparated(args) + "]"
	case opIndex:
		return args[0].text(atomLevel) + "[" + args[1].String() + "]"
	case opFor:
		return fmt.Sprintf("[%s for %s in %s if %s]", args[0], e.value, args[1].text(orLevel), args[2].text(orLevel))
	case opIf:
		return args[1].text(orLevel) + " if " + args[0].text(orLevel) + " else " + args[2].text(conditionalLevel)
	case opNegate:
		return "-" + args[0].text(negationLevel)
	case "not":
		return "not " + args[0].text(notLevel)
	}
	level, isOperator := precedence[e.op]
	if !isOperator {
		return e.op + "(" + commaSeparated(args) + ")"
	}
	// Operators group from the left, but for **, and comparisons, which would form a chain.
	leftLevel := level
	if level == comparisonLevel || e.op == "**" {
		leftLevel++
	}
	return args[0].text(leftLevel) + " " + e.op + " " + args[1].text(level+1)
}

func commaSeparated(list []*Expr) string {
	parts := make([]string, len(list))
	for i, e := range list {
		parts[i] = e.String()
	}
	return strings.Join(parts, ", ")
}

// Literal spells a value as an expression.
func Literal(v any) string {
	switch v := v.(type) {
	case string:
		return strconv.Quote(v)
	case float64:
		text := strconv.FormatFloat(v, 'g', -1, 64)
		if !strings.ContainsAny(text, ".e") {
			text += ".0" // or it would be read back as an integer
		}
		return text
	case []any:
		parts := make([]string, len(v))
		for i, item := range v {
			parts[i] = Literal(item)
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	return fmt.Sprint(v)
}

// MarshalText implements encoding.TextMarshaler.
func (e *Expr) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *Expr) UnmarshalText(text []byte) error {
	parsed, err := Parse(string(text))
	if err == nil {
		*e = *parsed
	}
	return err
}
