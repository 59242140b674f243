package compile

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
)

// nvccJob is one compilation by nvcc, whose files are in a temporary folder.
type nvccJob struct {
	nvcc    *cuda.NVCC
	folder  string
	options []string
	log     strings.Builder
}

// errRefused means that nvcc ran and found fault with the source. Its log says why.
var errRefused = errors.New("nvcc refused the source")

// compileWithNVCC gives a rejected source as a Program without a cubin, as NVRTC does.
func compileWithNVCC(ctx context.Context, r request) (cuda.Program, error) {
	folder, err := os.MkdirTemp("", "tuna-nvcc-")
	if err != nil {
		return cuda.Program{}, err
	}
	defer os.RemoveAll(folder)
	defines, options := splitDefines(r.Options)
	job := &nvccJob{nvcc: r.NVCC, folder: folder, options: options}
	program, err := job.compile(ctx, r, defines)
	program.Log = strings.ReplaceAll(job.log.String(), folder+"/", "")
	if errors.Is(err, errRefused) {
		return program, nil
	}
	return program, err
}

// compile goes by way of PTX, which is where the symbols of template instances can be read.
func (j *nvccJob) compile(ctx context.Context, r request, defines string) (program cuda.Program, err error) {
	if err := j.writeSources(r, defines); err != nil {
		return program, err
	}
	ptxPath := j.path("tuna-unit.ptx")
	if err := j.run(ctx, "-ptx", "-x", "cu", j.path(r.Source.Name), "-o", ptxPath); err != nil {
		return program, err
	}
	ptx, err := os.ReadFile(ptxPath)
	if err != nil {
		return program, err
	}
	program.Lowered = loweredNames(ptx, r.Instances)
	if err := os.WriteFile(ptxPath, instanceMark.ReplaceAll(ptx, nil), 0o600); err != nil {
		return program, err
	}

	cubinPath := j.path("tuna-unit.cubin")
	args := []string{"-cubin", ptxPath, "-o", cubinPath}
	for _, instance := range r.Instances {
		// The file's host code may instantiate many other kernels, which need no machine code.
		if symbol := program.Lowered[instance]; symbol != "" {
			args = append(args, "--ptxas-options=--entry="+symbol)
		}
	}
	if err := j.run(ctx, args...); err != nil {
		return program, err
	}
	program.Cubin, err = os.ReadFile(cubinPath)
	return program, err
}

// flatName puts all files in one folder. Their #include lines name paths from the manifest, which
// nvcc would look up from the folder of each including file.
func flatName(name string) string { return url.QueryEscape(name) }

func (j *nvccJob) path(name string) string { return filepath.Join(j.folder, flatName(name)) }

var quotedInclude = regexp.MustCompile(`(?m)^([ \t]*#[ \t]*include[ \t]*)"([^"\n]+)"`)

func (j *nvccJob) writeSources(r request, defines string) error {
	for name, text := range r.Source.Files {
		text = quotedInclude.ReplaceAllStringFunc(text, func(line string) string {
			match := quotedInclude.FindStringSubmatch(line)
			if _, gathered := r.Source.Files[match[2]]; !gathered {
				return line
			}
			return match[1] + `"` + flatName(match[2]) + `"`
		})
		text = fmt.Sprintf("#line 1 %q\n%s\n", name, text)
		if name == r.Source.Name {
			text = defines + text + instanceMarks(r.Instances)
		}
		if err := os.WriteFile(j.path(name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// instanceMarks returns a variable for each instance, which holds its address. That makes nvcc
// compile the instance, and write its symbol where instanceMark finds it.
func instanceMarks(instances []string) string {
	var marks strings.Builder
	for i, instance := range instances {
		fmt.Fprintf(&marks, "__device__ void* tuna_instance_%d = (void*)%s;\n", i, instance)
	}
	return marks.String()
}

var instanceMark = regexp.MustCompile(`(?m)^.*\.u64 tuna_instance_(\d+) = ([\w$]+);`)

func loweredNames(ptx []byte, instances []string) map[string]string {
	symbols := map[string]string{}
	for _, match := range instanceMark.FindAllSubmatch(ptx, -1) {
		for i, instance := range instances {
			if string(match[1]) == fmt.Sprint(i) {
				symbols[instance] = string(match[2])
			}
		}
	}
	return symbols
}

// machineFault matches the failures that say nothing about the source, and so must not be stored.
var machineFault = regexp.MustCompile(`(?m)^(?:nvcc fatal.*|.*(?:died due to signal (?:9|15)\b|Killed|No space left on device|` +
	`unsupported GNU version|cannot execute .cc1plus).*)$`)

func (j *nvccJob) run(ctx context.Context, args ...string) error {
	output, err := j.nvcc.Run(ctx, j.folder, slices.Concat(j.options, args))
	j.log.WriteString(output)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case machineFault.MatchString(output):
		return fmt.Errorf("%s: %s", j.nvcc.Path, machineFault.FindString(output))
	case !strings.Contains(output, "error") && !strings.Contains(output, "fatal"):
		return fmt.Errorf("%s: %w: %.500s", j.nvcc.Path, err, output)
	}
	return errRefused
}
