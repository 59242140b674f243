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

// How tightly operators bind, loosest first, as in Python.
const (
	anyLevel = iota // of what is not an operator
	conditionalLevel
	orLevel
	andLevel
	notLevel
	comparisonLevel
	bitOrLevel
	bitXorLevel
	bitAndLevel
	shiftLevel
	sumLevel
	productLevel
	negationLevel
	powerLevel
	atomLevel
)

var precedence = map[string]int{
	opIf: conditionalLevel, "or": orLevel, "and": andLevel, "not": notLevel,
	"==": comparisonLevel, "!=": comparisonLevel, "in": comparisonLevel,
	"<": comparisonLevel, "<=": comparisonLevel, ">": comparisonLevel, ">=": comparisonLevel,
	"|": bitOrLevel, "^": bitXorLevel, "&": bitAndLevel, "<<": shiftLevel, ">>": shiftLevel,
	"+": sumLevel, "-": sumLevel,
	"*": productLevel, "/": productLevel, "//": productLevel, "%": productLevel,
	opNegate: negationLevel, "**": powerLevel,
}

var tokenPattern = regexp.MustCompile(`^(?:` + strings.Join([]string{
	`0[xXbBoO]\w+`, // a number in another base
	`(?:\p{Nd}[\p{Nd}_]*\.?\p{Nd}*|\.\p{Nd}+)(?:[eE][-+]?\d+)?`, // a decimal number
	`[\pL_][\pL\pN\pM_]*`,       // a word
	`"(?:[^"\\]|\\.)*"|'[^']*'`, // a string
	`\*\*|//|<<|>>|[<>=!]=`,     // an operator of two characters
	`(?s:.)`,                    // any other character
}, "|") + `)`)

var (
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
	text  string
	token string // the current one, or "" at the end
	at    int    // the token's offset in text
	depth int
	err   error
}

// Parse reads an expression. Its error is a *SyntaxError.
func Parse(text string) (*Expr, error) {
	if len(text) > maxText {
		return nil, &SyntaxError{Column: 1, Reason: fmt.Sprintf("the expression is longer than %d bytes", maxText)}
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
	p.at = len(p.text) - len(rest)
	p.token = tokenPattern.FindString(rest)
}

func (p *parser) fail(format string, args ...any) *Expr {
	if p.err == nil {
		column := utf8.RuneCountInString(p.text[:p.at]) + 1
		p.err = &SyntaxError{Column: column, Reason: fmt.Sprintf(format, args...)}
	}
	p.at = len(p.text)
	p.token = ""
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
	e := p.binary(orLevel)
	if !p.accept("if") {
		return e
	}
	condition := p.binary(orLevel)
	p.expect("else")
	return Apply(opIf, condition, e, p.conditional())
}

// binary reads operands joined by operators of the level `least` or tighter.
func (p *parser) binary(least int) *Expr {
	p.depth++
	defer func() { p.depth-- }()
	if p.depth > maxDepth {
		return p.fail("the expression nests more than %d deep", maxDepth)
	}
	left := p.unary()
	for {
		level := p.operatorLevel()
		switch {
		case level < least:
			return left
		case level == comparisonLevel:
			left = p.comparisons(left)
		case level == powerLevel: // it groups from the right, and takes a sign: 2 ** -1
			p.next()
			left = Apply("**", left, p.binary(negationLevel))
		default:
			op := p.token
			p.next()
			left = Apply(op, left, p.binary(level+1))
		}
	}
}

// operatorLevel returns the level of the token as an operator between two operands, or anyLevel.
func (p *parser) operatorLevel() int {
	switch p.token {
	case "not": // after an operand it can only begin "not in"
		return comparisonLevel
	case opNegate: // a variable may be spelt so
		return anyLevel
	}
	return precedence[p.token]
}

// comparisons reads a chain, in which a < b < c means a < b and b < c.
func (p *parser) comparisons(left *Expr) *Expr {
	var chain *Expr
	for p.operatorLevel() == comparisonLevel {
		op := p.token
		p.next()
		negated := op == "not"
		if negated {
			op = "in"
			p.expect("in")
		}
		right := p.binary(comparisonLevel + 1)
		test := Apply(op, left, right)
		if negated {
			test = Apply("not", test)
		}
		if chain != nil {
			test = Apply("and", chain, test)
		}
		chain = test
		left = right
	}
	return chain
}

func (p *parser) unary() *Expr {
	switch {
	case p.accept("not"):
		return Apply("not", p.binary(notLevel))
	case p.accept("-"):
		return Apply(opNegate, p.binary(negationLevel))
	case p.accept("+"):
		return p.binary(negationLevel)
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
		return p.brackets()
	case p.accept("("):
		return p.parentheses()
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
	return p.call()
}

func (p *parser) brackets() *Expr {
	s := p.sequence("]")
	if s.isComprehension {
		return s.items[0]
	}
	return List(s.items...)
}

// parentheses only group, unless they hold a comma or nothing. Such a tuple is a list.
func (p *parser) parentheses() *Expr {
	s := p.sequence(")")
	if len(s.items) == 1 && !s.hasComma {
		return s.items[0]
	}
	return List(s.items...)
}

func (p *parser) call() *Expr {
	name := p.token
	if functions[name] == nil {
		known := strings.Join(slices.Sorted(maps.Keys(functions)), ", ")
		return p.fail("unknown function %s; the functions are %s", name, known)
	}
	p.next()
	p.expect("(")
	return Apply(name, p.sequence(")").items...)
}

// sequence is what stands between brackets: expressions between commas, or one comprehension.
type sequence struct {
	items           []*Expr
	hasComma        bool
	isComprehension bool
}

// sequence reads up to and including the token `end`.
func (p *parser) sequence(end string) sequence {
	var s sequence
	for p.token != end && p.err == nil {
		item := p.conditional()
		if len(s.items) == 0 && p.token == "for" {
			s = sequence{items: []*Expr{p.comprehension(item)}, isComprehension: true}
			break
		}
		s.items = append(s.items, item)
		if !p.accept(",") {
			break
		}
		s.hasComma = true
	}
	p.expect(end)
	return s
}

func (p *parser) comprehension(element *Expr) *Expr {
	p.expect("for")
	variable := p.token
	if !IsName(variable) {
		return p.unexpected()
	}
	p.next()
	p.expect("in")
	iterable := p.binary(orLevel)
	condition := Const(true)
	if p.accept("if") {
		condition = p.binary(orLevel)
	}
	return newComprehension(variable, element, iterable, condition)
}

func newComprehension(variable string, element, iterable, condition *Expr) *Expr {
	e := Apply(opFor, element, iterable, condition)
	if e.op == opFor { // and not the error that it is too large
		e.value = variable
	}
	return e
}
