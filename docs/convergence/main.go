// Command convergence measures the search on a folder of exhaustive recordings, through the real
// tuner. It makes the figures and the plot of docs/search.md.
//
//	go run ./docs/convergence -plot docs/convergence.svg FOLDER
//	go run ./docs/convergence -transfer FOLDER
package main

import (
	"flag"
	"fmt"
	"log"
	"os"

	"gonum.org/v1/gonum/floats"

	"github.com/tuna-autotuner/tuna/internal/table"
)

func main() {
	seeds := flag.Uint64("seeds", 20, "how many seeds to average")
	plotPath := flag.String("plot", "", "also draw the strategies' convergence, in this SVG file")
	withTransfer := flag.Bool("transfer", false, "compare auto alone with auto after the folder's other recordings")
	flag.Parse()
	if log.SetFlags(0); flag.NArg() != 1 || *seeds == 0 {
		log.Fatal("usage: convergence [-seeds N] [-plot FILE | -transfer] FOLDER")
	}
	spaces, err := load(flag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}
	var scores table.Table
	if *withTransfer {
		scores, err = transfer(spaces, *seeds)
	} else {
		scores, err = compare(spaces, *seeds, *plotPath)
	}
	if err == nil {
		err = scores.Markdown(os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}

var strategies = []string{"auto", "evolve", "grid", "random"}

// compare gives each strategy's mean share of the optimum as its trials go by.
func compare(spaces []*space, seeds uint64, plotPath string) (table.Table, error) {
	const trials = 200
	scores := table.Table{{"strategy", "50 trials", "100 trials", "200 trials"}}
	var curves [][]float64
	for _, strategy := range strategies {
		mean := make([]float64, trials)
		for _, s := range spaces {
			for seed := range seeds {
				run, err := s.tune(strategy, seed+1, trials)
				if err != nil {
					return nil, err
				}
				floats.AddScaled(mean, 1/float64(seeds)/float64(len(spaces)), s.shares(run, trials))
			}
		}
		scores.Add(row(strategy, mean[49], mean[99], mean[199])...)
		curves = append(curves, mean)
	}
	if plotPath == "" {
		return scores, nil
	}
	return scores, draw(plotPath, curves)
}

// transfer tunes each recording alone, and then briefly in a store that holds the others' results.
func transfer(spaces []*space, seeds uint64) (table.Table, error) {
	const long, brief = 100, 30
	sums := make([][3]float64, len(spaces))
	for seed := range seeds {
		alone := make([]outcome, len(spaces))
		for i, s := range spaces {
			var err error
			if alone[i], err = s.tune("auto", seed+1, long); err != nil {
				return nil, err
			}
		}
		for i, s := range spaces {
			helped, err := s.tune("auto", seed+1, brief, append(alone[:i:i], alone[i+1:]...)...)
			if err != nil {
				return nil, err
			}
			own := s.shares(alone[i], long)
			floats.AddScaled(sums[i][:], 1/float64(seeds), []float64{own[brief-1], own[long-1], s.shares(helped, brief)[brief-1]})
		}
	}
	scores, mean := table.Table{{"recording", "configs", "30 trials alone", "100 trials alone", "30 trials with transfer"}}, make([]float64, 3)
	for i, s := range spaces {
		scores.Add(append([]string{s.Name}, row(fmt.Sprint(s.configs), sums[i][:]...)...)...)
		floats.AddScaled(mean, 1/float64(len(spaces)), sums[i][:])
	}
	scores.Add(append([]string{"mean"}, row("", mean...)...)...)
	return scores, nil
}

func row(label string, shares ...float64) []string {
	cells := []string{label}
	for _, share := range shares {
		cells = append(cells, fmt.Sprintf("%.3f", share))
	}
	return cells
}
