package parammap_test

import (
	"fmt"
	"log"

	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

func Example() {
	m, err := parammap.Read("../testdata/v1.json")
	if err != nil {
		log.Fatal(err)
	}
	gpu := parammap.GPU{Name: "Test GPU Alpha", Arch: 90, SMs: 4, MaxShared: 1024} // as the driver reports it
	selector, err := m.Selector(gpu, "toy", parammap.Values{"format": "fp4"})
	if err != nil {
		log.Fatal(err)
	}
	r, err := selector.Lookup(24, 64, 128) // m, n, k
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(r.Match, r.Config["tile"], "from", r.Entry.Problem)
	// Output: nearest 64 from format=fp4 k=128 m=16 n=64
}
