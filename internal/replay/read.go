// Package replay reads recordings of earlier tuning runs, T4 results and Kernel Tuner caches, and
// lets them stand in for a GPU.
package replay

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tuna-autotuner/tuna/internal/input"
)

const maxBytes = 1 << 30 // of JSON, once it is unpacked

var errOtherJSON = errors.New(`not a recording: it has neither the "results" of T4 nor the "cache" of Kernel Tuner`)

// Load reads a recording, or a folder's .json and .gz files in the order of their names. In a
// folder, JSON of any other kind is passed over.
func Load(path string) ([]*Recording, error) {
	entries, err := os.ReadDir(path)
	if info, _ := os.Stat(path); info == nil || !info.IsDir() {
		r, err := read(path)
		return []*Recording{r}, err
	} else if err != nil {
		return nil, input.Errorf("%w", err)
	}
	var recordings []*Recording
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		if ext := filepath.Ext(name); entry.IsDir() || name[0] == '.' || ext != ".json" && ext != ".gz" {
			continue
		}
		if r, err := read(filepath.Join(path, entry.Name())); err == nil {
			recordings = append(recordings, r)
		} else if !errors.Is(err, errOtherJSON) {
			return nil, err
		}
	}
	if len(recordings) == 0 {
		return nil, input.Errorf("the folder %s holds no recording", path)
	}
	tellApart(recordings)
	return recordings, nil
}

func read(path string) (*Recording, error) {
	text, err := unpack(path)
	if err != nil {
		return nil, err
	}
	r := &Recording{Path: path}
	if text, r.CutShort, err = mend(text); err == nil {
		err = r.parse(gjson.Parse(string(text)))
	}
	if err != nil {
		return nil, input.Errorf("%s: %w", path, err)
	}
	return r, nil
}

// unpack returns as much of a file's text as there is, gzipped or not.
func unpack(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, input.Errorf("%w", err)
	}
	defer f.Close()
	buffered := bufio.NewReader(f)
	var source io.Reader = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		if source, err = gzip.NewReader(buffered); err != nil {
			return nil, input.Errorf("%s: %w", path, err)
		}
	}
	text, err := input.Text(source, path, maxBytes)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return text, err
}

var notFinite = regexp.MustCompile(`([:,\[]\s*)(NaN|-?Infinity)\b`)

// mend accepts two things that JSON does not: Python's NaN and Infinity, and an early end.
func mend(text []byte) (_ []byte, cutShort bool, _ error) {
	if json.Valid(text) {
		return text, false, nil
	}
	text = notFinite.ReplaceAll(bytes.TrimRight(text, "\x00"), []byte("${1}null"))
	err := json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage))
	if syntax := new(json.SyntaxError); errors.As(err, &syntax) {
		return nil, false, input.Errorf("line %d is not JSON: %w", 1+bytes.Count(text[:min(int(syntax.Offset), len(text))], []byte("\n")), err)
	} else if errors.Is(err, io.EOF) {
		return nil, false, errors.New("the file is empty")
	}
	return text, err != nil, nil
}

// stem is a file's name without the endings that name its format.
func stem(path string) string {
	name := filepath.Base(path)
	for _, ending := range []string{".gz", ".json", ".t4", ".cache"} {
		if cut := len(name) - len(ending); cut > 0 && strings.EqualFold(name[cut:], ending) {
			name = name[:cut]
		}
	}
	return name
}
