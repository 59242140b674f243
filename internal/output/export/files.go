package export

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

// CheckFilePath refuses a -o that cannot be a file, before any work is spent on it.
func CheckFilePath(path string) error {
	if path == Stdout {
		return nil
	}
	info, err := os.Stat(path)
	if path == "" || err == nil && info.IsDir() {
		return input.Errorf("-o needs the name of a file, not the folder %q", path)
	}
	folder, err := os.Stat(filepath.Dir(path))
	if err != nil || !folder.IsDir() {
		return input.Errorf("%s: its folder does not exist", path)
	}
	return nil
}

// ToFile replaces the file at path with what write produces, or on any error leaves it alone.
func ToFile(path string, write func(io.Writer) error) error {
	var data bytes.Buffer
	if err := write(&data); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, data.Bytes(), 0o666) // a pipe or a device is written to, not replaced
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	copyData := func(w io.Writer) error {
		_, err := data.WriteTo(w)
		return err
	}
	file := File{Name: filepath.Base(path), Write: copyData}
	if err := replaceFiles(context.Background(), filepath.Dir(path), []File{file}); err != nil {
		return printable.Errorf("writing %s: %w", path, err)
	}
	return nil
}

// toFolder creates the folder if need be. Other files in it stay.
func toFolder(ctx context.Context, folder string, files []File) error {
	info, err := os.Stat(folder)
	if err == nil && !info.IsDir() {
		return input.Errorf("%s is a file, and this format is a folder of files", folder)
	}
	if err != nil {
		defer func() { _ = os.Remove(folder) }() // which fails, as it should, once the files are in it
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	return replaceFiles(ctx, folder, files)
}

// replaceFiles puts no file in place until all are written. They are first made in memory, so that a kill
// during that slow part leaves nothing behind.
func replaceFiles(ctx context.Context, folder string, files []File) error {
	contents := make([]bytes.Buffer, len(files))
	for i, file := range files {
		if err := errors.Join(ctx.Err(), file.Write(&contents[i])); err != nil {
			return err
		}
	}
	var pending []*renameio.PendingFile
	for i, file := range files {
		path := filepath.Join(folder, file.Name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		draft, err := renameio.NewPendingFile(path,
			renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
		if err != nil {
			return err
		}
		defer func() { _ = draft.Cleanup() }()
		if _, err := contents[i].WriteTo(draft); err != nil {
			return err
		}
		pending = append(pending, draft)
	}
	for _, draft := range pending {
		if err := draft.CloseAtomicallyReplace(); err != nil {
			return err
		}
	}
	return nil
}
