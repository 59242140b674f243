package export

import (
	"context"
	"io"

	"github.com/tuna-autotuner/tuna/internal/output/export/cheader"
)

func init() {
	register(Format{
		Name:        "header",
		Summary:     "a C and C++ table, with the same lookup as 'tuna lookup'",
		DefaultPath: "param_map.h",
		Write:       func(_ context.Context, w io.Writer, s Source) error { return cheader.Write(w, s.Map) },
	})
}
