package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	plain      fs.FileMode = 0o644
	executable fs.FileMode = 0o755
)

// wheel is a zip whose RECORD lists every other file with its hash. It keeps its errors for save.
type wheel struct {
	info   string // the .dist-info folder
	data   bytes.Buffer
	zip    *zip.Writer
	record bytes.Buffer
	err    error
}

func newWheel(info string) *wheel {
	w := &wheel{info: info}
	w.zip = zip.NewWriter(&w.data)
	return w
}

func (w *wheel) addFile(name, from string, mode fs.FileMode) {
	content, err := os.ReadFile(from)
	w.err = errors.Join(w.err, err)
	w.add(name, content, mode)
}

func (w *wheel) add(name string, content []byte, mode fs.FileMode) {
	sum := sha256.Sum256(content)
	fmt.Fprintf(&w.record, "%s,sha256=%s,%d\n", name, base64.RawURLEncoding.EncodeToString(sum[:]), len(content))
	w.store(name, content, mode)
}

func (w *wheel) store(name string, content []byte, mode fs.FileMode) {
	modified := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) // any fixed date, so that the bytes repeat
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: modified}
	header.SetMode(mode)
	file, err := w.zip.CreateHeader(header)
	if err == nil {
		_, err = file.Write(content)
	}
	w.err = errors.Join(w.err, err)
}

func (w *wheel) save(file string) error {
	record := w.info + "/RECORD"
	fmt.Fprintf(&w.record, "%s,,\n", record)
	w.store(record, w.record.Bytes(), plain)
	if err := errors.Join(w.err, w.zip.Close(), os.MkdirAll(filepath.Dir(file), 0o755)); err != nil {
		return err
	}
	return os.WriteFile(file, w.data.Bytes(), 0o644)
}
