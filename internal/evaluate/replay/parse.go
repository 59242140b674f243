package replay

import (
	"errors"
	"io"
	"math"
	"os"
	"strings"

	"github.com/tidwall/gjson"
)

var errOtherJSON = errors.New(`not a recording: it has neither the "results" of T4 nor the "cache" of Kernel Tuner`)

// format reads one kind of file.
type format interface {
	add(key string, result gjson.Result) error
	// finish fills in what the file's header says, and returns its results, or nil if there were none.
	finish(r *Recording, header map[string]gjson.Result) (*table, error)
}

// headerFields are those at the top of a file that a format needs besides its results. They may
// come before the results or after them.
var headerFields = map[string]bool{
	"schema_version": true, "metadata": true,
	"device_name": true, "kernel_name": true, "problem_size": true, "tune_params_keys": true,
}

// parser reads one file. It tells the formats apart by the field that holds their results.
type parser struct {
	budget       *budget
	header       map[string]gjson.Result
	format       format // nil until the results begin
	skippedCache bool   // it came before the names of its parameters, without which it cannot be read
}

func parse(file *os.File, b *budget) (*Recording, error) {
	if err := checkSize(file); err != nil {
		return nil, err
	}
	p := parser{budget: b, header: map[string]gjson.Result{}}
	cutShort, err := p.read(file)
	if err == nil && p.skippedCache {
		cutShort, err = p.readAgain(file)
	}
	switch {
	case err != nil:
		return nil, err
	case p.format == nil && cutShort:
		return nil, errors.New("it ends before its first result")
	case p.format == nil:
		return nil, errOtherJSON
	}
	r := &Recording{Path: file.Name(), CutShort: cutShort}
	results, err := p.format.finish(r, p.header)
	if err != nil {
		return nil, err
	}
	return r, r.finish(results)
}

func (p *parser) read(file io.Reader) (cutShort bool, _ error) {
	s, err := newStream(file)
	if err != nil {
		return false, err
	}
	if s.PeekKind() != '{' {
		return s.end(s.SkipValue())
	}
	return s.end(s.eachMember(func(name string) error { return p.readField(s, name) }))
}

// readAgain is for a cache whose fields were sorted by name, as `jq -S` does.
func (p *parser) readAgain(file io.ReadSeeker) (cutShort bool, _ error) {
	if !p.header["tune_params_keys"].Exists() {
		return false, errors.New("it has no tune_params_keys")
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return false, errors.New("its tune_params_keys come after its cache, so it must be a file and not a pipe")
	}
	return p.read(file)
}

func (p *parser) readField(s *stream, name string) (err error) {
	isCache := p.format == nil && name == "cache" && s.PeekKind() == '{'
	isT4 := p.format == nil && name == "results" && s.PeekKind() == '['
	switch {
	case headerFields[name]:
		p.header[name], err = s.value()
		return err
	case isCache && !p.header["tune_params_keys"].Exists():
		p.skippedCache = true
		return s.SkipValue()
	case isCache:
		p.format, err = newCacheReader(p.header, p.budget)
	case isT4:
		p.format, err = newT4Reader(p.header, p.budget)
	default:
		return s.SkipValue()
	}
	if err != nil {
		return err
	}
	return s.eachResult(p.format.add)
}

// valueOf returns a parameter's value. 2 and 2.0 have one form, and a list or a map is its text.
func valueOf(v gjson.Result) any {
	isNumber := v.Type == gjson.Number && !math.IsInf(v.Num, 0)
	switch {
	case isNumber && v.Num == math.Trunc(v.Num) && math.Abs(v.Num) < 1<<62:
		return v.Int()
	case isNumber, v.Type == gjson.String, v.IsBool():
		return v.Value()
	}
	return strings.Join(strings.Fields(v.Raw), "")
}
