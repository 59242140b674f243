package kernels

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// Starter returns the files of a small example by their paths, or with a name those of a built-in
// kernel. One that builds on another comes with it, each in a folder of its name.
func Starter(name string) (map[string][]byte, error) {
	folders, err := starterFolders(name)
	if err != nil {
		return nil, err
	}
	return filesIn(folders)
}

// TritonStarter returns the files of a small example in Triton, by their paths.
func TritonStarter() (map[string][]byte, error) { return filesIn([]string{"triton-starter"}) }

func filesIn(folders []string) (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, folder := range folders {
		err := fs.WalkDir(embedded, folder, func(file string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			copied := file
			if len(folders) == 1 {
				copied = strings.TrimPrefix(file, folder+"/")
			}
			files[copied], err = embedded.ReadFile(file)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

func starterFolders(name string) ([]string, error) {
	folder := strings.ToLower(name)
	switch {
	case name == "":
		return []string{"starter"}, nil
	case !slices.Contains(Builtins(), folder):
		return nil, input.Errorf("no built-in kernel is named %q; %s", name, input.Hint(name, Builtins()))
	case folder == "moe": // its manifest extends gemm's
		return []string{"moe", "gemm"}, nil
	case strings.HasSuffix(folder, "-moe"):
		return []string{folder, "engine-moe"}, nil
	}
	return []string{folder}, nil
}
