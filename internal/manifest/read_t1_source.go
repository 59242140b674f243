package manifest

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/manifest/t1"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

func (l *loader) readT1Source(n yamlnode.Node) {
	above := beside(n, filepath.Join("..", l.text(n)))
	l.kernel.main = l.sourceAt(t1.SourceFile(l.path(n), above), n)
}

func (l *loader) readT1Options(list yamlnode.Node) {
	var items []string
	for _, n := range list.Items() {
		items = append(items, l.text(n))
	}
	for _, option := range t1.Options(items) {
		l.addOption(option, list)
	}
}

// defineT1Macros adds what Kernel Tuner defines besides the parameters. Sources test kernel_tuner
// before they fall back on fixed values. Only the macros that the source mentions are defined, since
// the grid's would give every problem size cubins of its own.
func (l *loader) defineT1Macros(call launch, hasProblemSize bool) {
	k := l.kernel
	offer := func(macro string, value *expr.Expr) {
		isParameter := slices.ContainsFunc(k.defines, func(d define) bool { return d.macro == macro })
		isOption := slices.ContainsFunc(k.options, func(option string) bool { return strings.HasPrefix(option+"=", "-D"+macro+"=") })
		if k.code[k.main].Words[macro] && !isParameter && !isOption {
			l.addDefine(macro, formula{Expr: value, at: call.grid.at}, call.grid.at)
		}
	}
	offer("kernel_tuner", expr.Const(int64(1)))
	// Kernel Tuner needs ProblemSize. A file without one is KTT's, where these names may be variables.
	if !hasProblemSize {
		return
	}
	for i, axis := range []string{"x", "y", "z"} {
		index := expr.Const(int64(i))
		offer("grid_size_"+axis, expr.Apply("at", call.grid.Expr, index))
		offer("block_size_"+axis, expr.Apply("at", call.block.Expr, index))
	}
}

// t1Template reads KTT's KernelTypeNames, the kernel's template arguments.
func (l *loader) t1Template(list yamlnode.Node) []formula {
	var arguments []formula
	for _, n := range list.Items() {
		arguments = append(arguments, constant(l.text(n), n))
	}
	return arguments
}
