package bundle

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/gpu/compile"
	"github.com/tuna-autotuner/tuna/kernels"
)

// written returns a bundle of the items, unzipped, and its description.
func written(t *testing.T, pool *compile.Pool, items ...Item) (file []byte, files fs.FS, d description) {
	t.Helper()
	var buffer bytes.Buffer
	must(0, Write(t.Context(), &buffer, pool, items))
	files = must(zip.NewReader(bytes.NewReader(buffer.Bytes()), int64(buffer.Len())))
	var head struct {
		description
		Families any `json:"families"`
	}
	must(0, json.Unmarshal(must(fs.ReadFile(files, "bundle.json")), &head))
	return buffer.Bytes(), files, head.description
}

func structsWinner() Item {
	return winner(must(kernels.Load("testdata/structs")), "h100", "m=16", "threads=32")
}

func TestWrite_GivesItsVersionAndOnlyTheCompilersThatItUsed(t *testing.T) {
	if _, _, d := written(t, newPool(t), structsWinner()); d.Version != 2 || d.NVCC != "" {
		t.Errorf("the bundle has %+v", d)
	}
}

func TestWrite_WithNVCC(t *testing.T) {
	pool := newPool(t)
	if err := pool.UseNVCC(t.Context(), 0, 90); err != nil {
		t.Skip(err)
	}
	folder := t.TempDir()
	must(0, os.CopyFS(folder, os.DirFS("testdata/structs")))
	manifest := filepath.Join(folder, "nvcc.yaml")
	must(0, os.WriteFile(manifest, []byte("extends: kernel.yaml\ncompiler: nvcc\n"), 0o644))
	_, files, d := written(t, pool, winner(must(kernels.Load(manifest)), "h100", "m=16", "threads=32"))
	cubins := must(fs.Glob(files, "cubins/*"))
	if d.NVCC != pool.NVCC.Version.String() || d.MinDriver < pool.NVCC.Version/1000*1000 || len(cubins) != 1 {
		t.Errorf("got %+v, with the cubins %v", d, cubins)
	}
}

func TestRunners_PassStructs(t *testing.T) {
	pool := newPool(t)
	if pool.NVRTC.Includes == nil {
		t.Skip("the C++ example needs the toolkit's cuda.h")
	}
	folder := t.TempDir()
	in := func(name string) string { return filepath.Join(folder, name) }
	include := "-I" + pool.NVRTC.Includes[0]
	item := structsWinner()
	file, files, _ := written(t, pool, item)
	must(0, os.WriteFile(in("structs.bundle"), file, 0o644))
	must(0, os.CopyFS(in("unzipped"), files))
	for name, size := range map[string]int{"x": 3, "mask": 6, "padded": 480} {
		must(0, os.WriteFile(in(name+".bin"), make([]byte, size), 0o644))
	}
	driver := useFakeDriver(t, in("log"))

	// The fake shows an address as the size of its buffer.
	params := " 013c0000feff0000 0300000000000000 @3 @6 @12"
	tiles := " 0300000000000000" + strings.Repeat(" 0000000000000000", 15) + " @480[3 64][8 64][160]"
	want := params + tiles + " 00\n"
	check := func(t *testing.T, runner *exec.Cmd) {
		must(0, os.WriteFile(in("log"), nil, 0o644))
		output(t, runner)
		if got := string(must(os.ReadFile(in("log")))); !strings.HasSuffix(got, want) {
			t.Errorf("the driver got\n%swhich does not end in\n%s", got, want)
		}
	}
	t.Run("python", func(t *testing.T) {
		check(t, python("testdata/launch.py", in("structs.bundle"), folder, "structs", `{"m": 3}`))
	})
	t.Run("cpp", func(t *testing.T) {
		if exec.Command("c++", include, "-E", "-include", "nlohmann/json_fwd.hpp", "-xc++", os.DevNull).Run() != nil {
			t.Skip("the example needs a C++ compiler and nlohmann/json.hpp")
		}
		output(t, exec.Command("c++", "-std=c++17", include, "../../../examples/cpp/run_bundle.cpp", driver.Library(), "-o", in("run")))
		check(t, exec.Command(in("run"), in("unzipped"), folder, "structs", "m=3"))
	})
}
