package export

import (
	"bytes"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/commands/stored"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/table"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

func init() {
	register(Format{Name: "csv", Summary: "a row for each winner", DefaultPath: "param_map.csv", Write: writeCSV, Loss: csvLoss})
}

// Between these columns come one for each key of a problem, and one for each parameter.
var (
	firstColumns = []string{"gpu", "kernel", "name", "count"}
	lastColumns  = []string{
		"time_us", "noise", "default_us", "cublas_us", "trials",
		"compute_capability", "sms", "source_hash", "nvrtc", "driver", "replayed", "stale", "provisional",
	}
)

func firstCells(e parammap.Entry) []string {
	return []string{e.GPU, e.Kernel, e.Name, strconv.FormatInt(e.Count, 10)}
}

func lastCells(e parammap.Entry) []string {
	return []string{
		figureCell(e.TimeUS), figureCell(e.Noise), figureCell(e.DefaultUS), figureCell(e.CublasUS), strconv.Itoa(e.Trials),
		e.Capability, strconv.Itoa(e.SMs), e.Source, e.NVRTC, e.Driver, strconv.FormatBool(e.Replayed), strconv.FormatBool(e.Stale),
		strconv.FormatBool(e.Provisional),
	}
}

func writeCSV(_ context.Context, w io.Writer, s Source) error {
	keys := namesIn(s.Map, func(e parammap.Entry) rules.Values { return e.Problem })
	parameters := namesIn(s.Map, func(e parammap.Entry) rules.Values { return e.Config })
	keyColumns := prefixTaken(keys, "problem.", slices.Concat(firstColumns, lastColumns))
	parameterColumns := prefixTaken(parameters, "config.", slices.Concat(firstColumns, keyColumns, lastColumns))

	rows := table.Table{slices.Concat(firstColumns, keyColumns, parameterColumns, lastColumns)}
	for _, e := range s.Map.Entries {
		problem := e.Problem
		if r := s.Map.Kernels[e.Kernel].Rules; r != nil {
			problem = r.Scope(problem, nil, nil).Values // with the attributes that are at their defaults
		}
		rows.Add(slices.Concat(firstCells(e), valueCells(problem, keys), valueCells(e.Config, parameters), lastCells(e))...)
	}
	return rows.CSV(w)
}

// csvLoss counts a row as lost if no problem of the store has its card, its kernel and its values.
func csvLoss(old []byte, store *stored.Selection) error {
	rows, err := csv.NewReader(bytes.NewReader(old)).ReadAll()
	if err != nil || len(rows) == 0 || !slices.Contains(rows[0], "source_hash") || rows[0][0] != firstColumns[0] {
		return ErrOtherKind
	}
	// Columns do not say whether they are keys or parameters, but the store knows its keys.
	keys := rules.Values{}
	for _, p := range store.All {
		maps.Copy(keys, stored.WithDefaults(p))
	}
	places, names := []int{0, 1}, []string{}
	for i, column := range rows[0] {
		name, prefixed := strings.CutPrefix(column, "problem.")
		if keys[name] != nil && (prefixed || !slices.Contains(firstColumns, name) && !slices.Contains(lastColumns, name)) {
			places, names = append(places, i), append(names, name)
		}
	}
	var held []string
	for _, row := range rows[1:] {
		var cells []string
		for _, i := range places {
			cells = append(cells, row[i])
		}
		held = append(held, fmt.Sprintf("%q", cells))
	}
	return lacking(held, store, func(p paramstore.Problem) string {
		cells := append([]string{p.Key.GPU, p.Key.Kernel}, valueCells(stored.WithDefaults(p), names)...)
		return fmt.Sprintf("%q", table.CSVCells(cells))
	})
}

// namesIn lists, sorted, every name in one part of any entry.
func namesIn(m *parammap.Map, part func(parammap.Entry) rules.Values) []string {
	all := rules.Values{}
	for _, e := range m.Entries {
		maps.Copy(all, part(e))
	}
	return slices.Sorted(maps.Keys(all))
}

// prefixTaken puts a prefix on the names that another column has.
func prefixTaken(names []string, prefix string, taken []string) []string {
	names = slices.Clone(names)
	for i, name := range names {
		if slices.Contains(taken, name) {
			names[i] = prefix + name
		}
	}
	return names
}

func valueCells(values rules.Values, names []string) []string {
	row := make([]string, len(names))
	for i, name := range names {
		switch v := values[name].(type) {
		case nil:
		case string:
			row[i] = v
		default:
			row[i] = rules.Spell(v)
		}
	}
	return row
}

// figureCell leaves an unknown figure empty.
func figureCell(v float64) string {
	if v == 0 {
		return ""
	}
	return rules.Spell(v)
}
