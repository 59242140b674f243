package results

import (
	"cmp"
	"fmt"
	"io"

	"github.com/tuna-autotuner/tuna/internal/commands/tuning"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/internal/text/table"
)

// Machine is the output of gpus.
type Machine struct{ tuning.Machine }

// Text writes the cards that are present, the libraries that were found, and the known cards.
func (m Machine) Text(w io.Writer) error {
	if len(m.Devices) == 0 {
		fmt.Fprintln(w, "No GPU is present:", cmp.Or(m.DriverError, "the driver shows none"))
	} else {
		if err := m.presentTable().Text(w); err != nil {
			return err
		}
		m.writeRemarks(w)
		fmt.Fprintf(w, "\nDriver: %s\nCUDA: %s\n", m.Driver, m.CUDA)
	}
	fmt.Fprintf(w, "NVRTC: %s\n\n", cmp.Or(m.NVRTCError, m.NVRTC+" at "+m.NVRTCPath))

	known := table.Table{{"--gpu", "known", "arch", "SMs", "shared KiB", "GB/s"}}
	for _, entry := range m.Known {
		known.Add(cardCells(entry.Short, entry.Spec)...)
	}
	return known.Text(w)
}

func (m Machine) presentTable() table.Table {
	t := table.Table{{"index", "present", "arch", "SMs", "shared KiB", "GB/s", "UUID", "state"}}
	for _, d := range m.Devices {
		state := "idle"
		if d.Busy {
			state = "busy"
		} else if d.LoadUnknown {
			state = "unknown"
		}
		t.Add(append(cardCells(fmt.Sprint(d.Index), d.Spec), d.UUID, state)...)
	}
	return t
}

func (m Machine) writeRemarks(w io.Writer) {
	for _, d := range m.Devices {
		if d.SMIIndex != nil && *d.SMIIndex != d.Index {
			fmt.Fprintf(w, "Index %d, as CUDA and --gpu count, is GPU %d in nvidia-smi.\n", d.Index, *d.SMIIndex)
		}
		if d.Busy {
			fmt.Fprintf(w, "Index %d is busy with %s.\n", d.Index, printable.Line(d.BusyWith))
		}
	}
}

// cardCells begins a card's row with the word by which --gpu names it.
func cardCells(word string, s gpus.Spec) []string {
	return []string{
		word, s.Name, fmt.Sprint("sm_", s.Arch), fmt.Sprint(s.SMs), fmt.Sprint(s.MaxShared >> 10), table.Figure("%.0f", s.PeakGBs),
	}
}
