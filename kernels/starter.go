package kernels

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/input"
)

// Starter returns the files of a small example by their paths, or with a name those of a built-in
// kernel. One that builds on another comes with it, each in a folder of its name.
func Starter(name string) (map[string][]byte, error) {
	folders := []string{strings.ToLower(name)}
	switch {
	case name == "":
		folders = []string{"starter"}
	case !slices.Contains(Builtins(), folders[0]):
		return nil, input.Errorf("no built-in kernel is named %q; %s", name, input.Hint(name, Builtins()))
	case folders[0] == "moe":
		folders = append(folders, "gemm")
	}
	files := map[string][]byte{}
	for _, folder := range folders {
		paths, _ := fs.Glob(embedded, folder+"/*")
		for _, from := range paths {
			data, err := embedded.ReadFile(from)
			if err != nil {
				return nil, err
			} else if len(folders) == 1 {
				from = path.Base(from)
			}
			files[from] = data
		}
	}
	return files, nil
}
