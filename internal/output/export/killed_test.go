package export

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
)

// TestHalfAnExport is the child of the test below. It stops in the middle of a file.
func TestHalfAnExport(t *testing.T) {
	folder := os.Getenv("FOLDER_TO_EXPORT_TO")
	if folder == "" {
		return
	}
	stall := func(io.Writer) error {
		fmt.Println("writing")
		_, err := io.ReadAll(os.Stdin)
		return err
	}
	must(t, toFolder(t.Context(), folder, []File{{Name: "first", Write: writing("1", nil)}, {Name: "second", Write: stall}}))
}

func namesInFolder(folder string) (names []string) {
	for _, entry := range ok(os.ReadDir(folder)) {
		names = append(names, entry.Name())
	}
	return names
}

func TestAKilledExportLeavesNothing(t *testing.T) {
	folder := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestHalfAnExport$")
	child.Env = append(os.Environ(), "FOLDER_TO_EXPORT_TO="+folder)
	defer ok(child.StdinPipe()).Close()
	said := bufio.NewScanner(ok(child.StdoutPipe()))
	must(t, child.Start())
	said.Scan()
	must(t, child.Process.Kill())
	_ = child.Wait()
	if names := namesInFolder(folder); len(names) > 0 {
		t.Errorf("the folder holds %v", names)
	}
}
