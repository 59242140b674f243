package export

import (
	"context"
	"io"

	"github.com/tuna-autotuner/tuna/internal/commands/stored"
	"github.com/tuna-autotuner/tuna/internal/output/export/cheader"
	"github.com/tuna-autotuner/tuna/paramstore"
)

func init() {
	register(Format{
		Name:        "header",
		Summary:     "a C and C++ table, with the same lookup as 'tuna lookup'",
		DefaultPath: "param_map.h",
		Write:       func(_ context.Context, w io.Writer, s Source) error { return cheader.Write(w, s.Map) },
		Loss:        headerLoss,
	})
}

func headerLoss(old []byte, store *stored.Selection) error {
	held := cheader.Winners(old)
	if len(held) == 0 {
		return ErrOtherKind
	}
	return lacking(held, store, func(p paramstore.Problem) string { return cheader.Winner(p.Key) })
}
