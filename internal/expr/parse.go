package expr

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const comparison, atomic = 5, 14

var precedence = map[string]int{
	opIf: 1, "or": 2, "and": 3, "not": 4,
	"==": comparison, "!=": comparison, "<": comparison, "<=": comparison, ">": comparison, ">=": comparison, "in": comparison,
	"|": 6, "^": 7, "&": 8, "<<": 9, ">>": 9, "+": 10, "-": 10, "*": 11, "/": 11, "//": 11, "%": 11,
	opNegate: 12, "**": 13,
}

var (
	tokenPattern = regexp.MustCompile(`^(?:0[xXbBoO]\w+|(?:\p{Nd}[\p{Nd}_]*\.?\p{Nd}*|\.\p{Nd}+)(?:[eE][-+]?\d+)?|[\pL_][\pL\pN\pM_]*|` +
		`"(?:[^"\\]|\\.)*"|'[^']*'|\*\*|//|<<|>>|[<>=!]=|(?s:.))`)
	reserved = map[string]bool{"if": true, "else": true, "for": true, "in": true, "and": true, "or": true, "not": true}
	booleans = map[string]bool{"True": true, "true": true, "False": false, "false": false}
)

// SyntaxError says where, counting from 1, an expression stops making sense.
type SyntaxError struct {
	Column int
	Reason string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("column %d: %s", e.Column, e.Reason) }

// parser keeps the first error and then sees only the end of the text, so that every loop stops.
type parser struct {
	text, token string
	at, depth   int
	err         error
}

// Parse reads an expression. Its error is a *SyntaxError.
func Parse(text string) (*Expr, error) {
	if len(text) > maxText {
		return nil, &SyntaxError{1, fmt.Sprintf("the expression is longer than %d bytes", maxText)}
	}
	p := &parser{text: text}
	p.next()
	e := p.conditional()
	if p.token != "" {
		p.unexpected()
	}
	if e.op == opError {
		p.fail("%v", e.value)
	}
	if p.err != nil {
		return nil, p.err
	}
	return e, nil
}

// IsName reports whether text can be a variable.
func IsName(text string) bool {
	e, err := Parse(text)
	return err == nil && e.op == opName && e.value == text
}

func (p *parser) next() {
	rest := strings.TrimLeftFunc(p.text[p.at+len(p.token):], unicode.IsSpace)
	p.at, p.token = len(p.text)-len(rest), tokenPattern.FindString(rest)
}

func (p *parser) fail(format string, args ...any) *Expr {
	if p.err == nil {
		p.err = &SyntaxError{utf8.RuneCountInString(p.text[:p.at]) + 1, fmt.Sprintf(format, args...)}
	}
	p.at, p.token = len(p.text), ""
	return Const(false)
}

func (p *parser) unexpected() *Expr {
	switch p.token {
	case "":
		return p.fail("the expression ends too soon")
	case "=":
		return p.fail(`unexpected "=": compare with ==`)
	case "&", "|", "!":
		return p.fail("unexpected %q: write and, or and not as words", p.token)
	}
	return p.fail("unexpected %q", p.token)
}

func (p *parser) accept(token string) bool {
	if p.token != token {
		return false
	}
	p.next()
	return true
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.fail("expected %q", token)
	}
}

func (p *parser) conditional() *Expr {
	e := p.binary(2)
	if !p.accept("if") {
		return e
	}
	condition := p.binary(2)
	p.expect("else")
	return Apply(opIf, condition, e, p.conditional())
}

func (p *parser) binary(least int) *Expr {
	if p.depth++; p.depth > maxDepth {
		return p.fail("the expression nests more than %d deep", maxDepth)
	}
	defer func() { p.depth-- }()
	left := p.unary()
	var compared *Expr // the right side of the last comparison, which a chain goes on from
	for {
		op, negated := p.token, p.token == "not"
		if negated {
			op = "in"
		}
		level := precedence[op]
		if level < least || op == opNegate {
			return left
		}
		if p.next(); negated {
			p.expect("in")
		}
		if op == "**" {
			level = precedence[opNegate] - 1
		}
		right := p.binary(level + 1)
		if level != comparison {
			left, compared = Apply(op, left, right), nil
			continue
		}
		test := Apply(op, left, right)
		if compared != nil {
			test = Apply(op, compared, right)
		}
		if negated {
			test = Apply("not", test)
		}
		if compared != nil {
			test = Apply("and", left, test)
		}
		left, compared = test, right
	}
}

func (p *parser) unary() *Expr {
	switch {
	case p.accept("not"):
		return Apply("not", p.binary(precedence["not"]))
	case p.accept("-"):
		return Apply(opNegate, p.binary(precedence[opNegate]))
	case p.accept("+"):
		return p.binary(precedence[opNegate])
	}
	e := p.atom()
	for p.accept("[") {
		e = Apply(opIndex, e, p.conditional())
		p.expect("]")
	}
	return e
}

func (p *parser) atom() *Expr {
	token := p.token
	first, _ := utf8.DecodeRuneInString(token)
	truth, isBoolean := booleans[token]
	switch {
	case p.accept("["):
		items, _, loop := p.items("]")
		if loop {
			return items[0]
		}
		return List(items...)
	case p.accept("("):
		items, comma, _ := p.items(")")
		if len(items) == 1 && !comma {
			return items[0]
		}
		return List(items...)
	case isBoolean:
		p.next()
		return Const(truth)
	case first == '\'' && len(token) > 1:
		p.next()
		return Const(token[1 : len(token)-1])
	case first == '"':
		text, err := strconv.Unquote(token)
		if err != nil {
			return p.fail("the string is not closed, or has a bad escape")
		}
		p.next()
		return Const(text)
	case unicode.IsDigit(first) || first == '.' && len(token) > 1:
		v, ok := Number(token)
		if !ok {
			return p.fail("%s is not a number in range", token)
		}
		p.next()
		return Const(v)
	case reserved[token] || first != '_' && !unicode.IsLetter(first):
		return p.unexpected()
	}
	if !strings.HasPrefix(strings.TrimSpace(p.text[p.at+len(token):]), "(") {
		p.next()
		return Name(token)
	}
	if functions[token] == nil {
		return p.fail("unknown function %s; the functions are %s", token, strings.Join(slices.Sorted(maps.Keys(functions)), ", "))
	}
	p.next()
	p.expect("(")
	args, _, _ := p.items(")")
	return Apply(token, args...)
}

// items reads up to and including end: expressions between commas, or one comprehension.
func (p *parser) items(end string) (items []*Expr, comma, loop bool) {
	for p.token != end && p.err == nil {
		item := p.conditional()
		if loop = len(items) == 0 && p.token == "for"; loop {
			items = append(items, p.comprehension(item))
			break
		}
		items = append(items, item)
		if !p.accept(",") {
			break
		}
		comma = true
	}
	p.expect(end)
	return items, comma, loop
}

func (p *parser) comprehension(element *Expr) *Expr {
	p.expect("for")
	variable := p.token
	if !IsName(variable) {
		return p.unexpected()
	}
	p.next()
	p.expect("in")
	iterable, condition := p.binary(2), Const(true)
	if p.accept("if") {
		condition = p.binary(2)
	}
	return loopOver(variable, element, iterable, condition)
}

func loopOver(variable string, element, iterable, condition *Expr) *Expr {
	e := Apply(opFor, element, iterable, condition)
	if e.op == opFor {
		e.value = variable
	}
	return e
}

// Number reads an integer (with any of 0x, 0b, 0o and underscores) or a finite float. A leading
// zero does not mean octal, and the digits may be of any script.
func Number(text string) (any, bool) {
	if text = strings.Map(asciiDigit, text); !strings.ContainsAny(text, "0123456789") {
		return nil, false
	}
	text = strings.ReplaceAll(text, "_", "")
	base := 10
	if strings.ContainsAny(text, "xXbBoO") {
		base = 0
	}
	if i, err := strconv.ParseInt(text, base, 64); err == nil {
		return i, true
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil
}

func asciiDigit(r rune) rune {
	if r < utf8.RuneSelf || !unicode.IsDigit(r) {
		return r
	}
	first := r // Unicode keeps digits in runs of ten, from zero
	for unicode.IsDigit(first - 1) {
		first--
	}
	return '0' + (r-first)%10
}
