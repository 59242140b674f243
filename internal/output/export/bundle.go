package export

import (
	"context"
	"io"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/commands/stored"
	"github.com/tuna-autotuner/tuna/internal/evaluate/cuda/runner"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/output/bundle"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

func init() {
	register(Format{
		Name:        "bundle",
		Summary:     "cubins and their launches, which need only the driver",
		DefaultPath: "tuna.bundle",
		Write:       writeBundle,
		Loss:        bundleLoss,
	})
}

func writeBundle(ctx context.Context, w io.Writer, s Source) error {
	var items []bundle.Item
	var archs []int
	var sources []*manifest.Kernel
	for _, p := range s.Problems {
		item, err := bundleItem(s, p)
		if err != nil {
			return err
		}
		items = append(items, item)
		archs = append(archs, item.GPU.Arch)
		sources = append(sources, item.Kernel)
	}
	slices.Sort(archs)
	backend, err := runner.OpenBackendFor(ctx, sources, 0, slices.Compact(archs)...)
	if err != nil {
		return err
	}
	defer backend.Close()
	warnOfOtherCompiler(s, sources, backend)
	return bundle.Write(ctx, w, backend.Pool, items)
}

func bundleLoss(old []byte, store *stored.Selection) error {
	keys, err := bundle.Winners(old)
	if err != nil {
		return ErrOtherKind
	}
	return lacking(keys, store, func(p paramstore.Problem) parammap.Key { return p.Key })
}

// bundleItem ships as machine code only a winner that was verified on a card, with the source as it is now.
func bundleItem(s Source, p paramstore.Problem) (bundle.Item, error) {
	if err := checkMeasured(p); err != nil {
		return bundle.Item{}, err
	}
	kernel, err := s.Kernels.Load(p)
	if err != nil {
		return bundle.Item{}, printable.Errorf("a bundle needs the source of %s: %w", p.Key.Kernel, err)
	}
	if kernel.Python != nil {
		return bundle.Item{}, input.Errorf("%s is a Python kernel, which a bundle cannot hold: "+
			"export it as JSON for tuna_bundle.ParamMap, and choose the others with --kernel", kernel.Name)
	}
	if p.Stale() || !kernel.HasHash(p.Winner.Build.Source) {
		return bundle.Item{}, printable.Errorf("the winner of %s is stale; tune it again, or leave it out with a filter", p.Key)
	}
	return bundle.Item{GPU: p.GPU, Kernel: kernel, Problem: p.Values, Config: p.Winner.Config, TimeUS: p.Winner.TimeUS}, nil
}

// warnOfOtherCompiler takes the kernel of each of the source's problems.
func warnOfOtherCompiler(s Source, sources []*manifest.Kernel, backend runner.Backend) {
	for i, p := range s.Problems {
		version := backend.Toolchain(sources[i])
		if p.Winner.Build.NVRTC == version {
			continue
		}
		compiler, variable := "NVRTC "+version, "TUNA_NVRTC"
		if sources[i].NeedsNVCC() {
			compiler, variable = version, "TUNA_NVCC"
		}
		s.Note("warning: compiling with %s, but %s was timed and verified with %s; %s chooses another",
			compiler, p.Key, p.Winner.Build.NVRTC, variable)
		return
	}
}
