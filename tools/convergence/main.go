// Command convergence measures the search on a folder of exhaustive recordings, through the real
// tuner. It makes the figures and the plot of docs/benchmarks.md. A score is the optimum's time over
// the best time found so far.
//
//	go run ./tools/convergence -plot docs/convergence.svg FOLDER
//	go run ./tools/convergence -transfer FOLDER
package main

import (
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/tuna-autotuner/tuna/internal/text/table"
)

func main() {
	log.SetFlags(0)
	seeds := flag.Uint64("seeds", 20, "how many seeds to average")
	plotPath := flag.String("plot", "", "also draw the strategies' convergence, in this SVG file")
	withTransfer := flag.Bool("transfer", false, "compare auto alone with auto after the folder's other recordings")
	flag.Parse()
	if flag.NArg() != 1 || *seeds == 0 {
		log.Fatal("usage: convergence [-seeds N] [-plot FILE | -transfer] FOLDER")
	}

	spaces, err := load(flag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}
	var scores table.Table
	if *withTransfer {
		scores, err = compareTransfer(spaces, *seeds)
	} else {
		scores, err = compareStrategies(spaces, *seeds, *plotPath)
	}
	if err != nil {
		log.Fatal(err)
	}
	if err := scores.Markdown(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// row returns a table's cells: the labels, then the scores.
func row(labels []string, scores ...float64) []string {
	cells := labels
	for _, score := range scores {
		cells = append(cells, fmt.Sprintf("%.3f", score))
	}
	return cells
}
