package quantization

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2"

	"github.com/tuna-autotuner/tuna/internal/model/architecture"
	"github.com/tuna-autotuner/tuna/internal/model/config"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

// pattern is a regular expression over modules' names. Configs are written for Python, whose
// patterns can look ahead and behind; Go's own cannot.
type pattern struct {
	compiled *regexp2.Regexp // nil after a mistake
	at       yamlnode.Node
	owner    config.Section
}

// matchTimeout stops a pattern that backtracks without end. A name takes microseconds.
const matchTimeout = 2 * time.Second

// anywhere is Python's re.search.
func anywhere(s config.Section, text string, at yamlnode.Node) pattern {
	if !s.CountPattern(at) {
		return pattern{}
	}
	compiled, err := regexp2.Compile(text, regexp2.RE2)
	if err != nil {
		s.Keep(at.Errorf("%w", err))
		return pattern{}
	}
	compiled.MatchTimeout = matchTimeout
	return pattern{compiled: compiled, at: at, owner: s}
}

// fromStart is Python's re.match.
func fromStart(s config.Section, text string, at yamlnode.Node) pattern {
	return anywhere(s, "^(?:"+text+")", at)
}

var wildcardSyntax = strings.NewReplacer(`\*`, ".*", `\?`, ".", `\[!`, "[^", `\[`, "[", `\]`, "]")

// wildcard is Python's fnmatch, of a module or of one that holds it.
func wildcard(s config.Section, text string, at yamlnode.Node) pattern {
	if expression, isExpression := strings.CutPrefix(text, "re:"); isExpression {
		return fromStart(s, expression, at)
	}
	return fromStart(s, wildcardSyntax.Replace(regexp.QuoteMeta(text))+`(\.|$)`, at)
}

// pythonPattern reads an entry as transformers does, with re.match. No such pattern can begin with *, so that is a wildcard.
func pythonPattern(s config.Section, text string, at yamlnode.Node) pattern {
	if strings.HasPrefix(text, "*") || strings.HasPrefix(text, "re:") {
		return wildcard(s, text, at)
	}
	// A router's name, as in model.layers.*.mlp.gate, is not meant for gate_proj.
	if strings.HasSuffix(text, "gate") {
		text += `\b`
	}
	return fromStart(s, text, at)
}

func (p pattern) matches(names []string) bool {
	if p.compiled == nil || p.owner.Err() != nil {
		return false
	}
	for _, name := range names {
		found, err := p.compiled.MatchString(name)
		if err != nil {
			p.owner.Keep(p.at.Errorf("the pattern %.60q takes too long to match", p.compiled))
		}
		if found || err != nil {
			return found
		}
	}
	return false
}

func anyMatches(patterns []pattern, names []string) bool {
	return slices.ContainsFunc(patterns, func(p pattern) bool { return p.matches(names) })
}

func containsAny(names, fragments []string) bool {
	for _, name := range names {
		if slices.ContainsFunc(fragments, func(fragment string) bool { return strings.Contains(name, fragment) }) {
			return true
		}
	}
	return false
}

func isPlainName(text string) bool { return !strings.ContainsAny(text, `*+?^$()[]{}|\`) }

// moduleList is a list of modules, by patterns or by any run of whole parts of their names. So
// self_attn and model.layers.1 both stand for model.layers.1.self_attn.q_proj, but mlp.gate does not
// stand for mlp.gate_proj, nor layers.1 for layers.10.
type moduleList struct {
	plain    map[string]bool // a set, since real lists name tens of thousands of modules
	patterns []pattern
}

func readModuleList(s config.Section, key string, compile func(config.Section, string, yamlnode.Node) pattern) moduleList {
	list := moduleList{plain: map[string]bool{}}
	for _, text := range s.Texts(key) {
		if isPlainName(text) {
			list.plain[strings.Trim(text, ".")] = true
		} else {
			list.patterns = append(list.patterns, compile(s, text, s.Place(key)))
		}
	}
	return list
}

func (l moduleList) has(names []string) bool {
	for _, name := range names {
		for module := name; module != ""; module = architecture.Parent(module) {
			for ending := range endings(module) {
				if l.plain[ending] {
					return true
				}
			}
		}
	}
	return anyMatches(l.patterns, names)
}

// endings yields a dotted name, and then what follows each of its dots.
func endings(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := name; rest != "" && yield(rest); {
			_, rest, _ = strings.Cut(rest, ".")
		}
	}
}
