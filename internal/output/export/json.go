package export

import (
	"context"
	"io"
)

func init() {
	register(Format{
		Name:        DefaultFormat,
		Summary:     "the param map: winners, with each kernel's rules",
		DefaultPath: "param_map.json",
		Write:       func(_ context.Context, w io.Writer, s Source) error { return s.Map.Write(w) },
	})
}
