package evaluate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// ErrNoGPU means that there is no driver, or that it shows no device.
var ErrNoGPU = errors.New("no GPU is present")

const dryRunHint = "`tuna tune --dry-run --gpu NAME` compiles for a card without it"

// Spec returns the kind of card that a device is.
func Spec(d cuda.Device) gpus.Spec {
	return gpus.Spec{Name: d.Name, Arch: d.Arch, SMs: d.SMs, MaxShared: d.MaxShared, PeakGBs: d.PeakGBs}
}

// PresentCards returns the kind of each card of this machine, which may have none.
func PresentCards() (cards []gpus.Spec) {
	devices, _ := cuda.Devices()
	for _, d := range devices {
		cards = append(cards, Spec(d))
	}
	return cards
}

// Choose returns the devices that --gpu names: "all", or a list of names, indexes and UUIDs. A
// name takes one card, an idle one first. No query takes the first device.
func Choose(query string) ([]cuda.Device, error) {
	devices, err := cuda.Devices()
	if err == nil && len(devices) == 0 {
		err = errors.New("the driver shows no device")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w; %s", ErrNoGPU, err, dryRunHint)
	}
	return choose(query, devices, func(d cuda.Device) bool { return NewCard(d).Busy() })
}

func choose(query string, devices []cuda.Device, busy func(cuda.Device) bool) ([]cuda.Device, error) {
	if query = strings.TrimSpace(query); strings.EqualFold(query, "all") {
		return devices, nil
	}
	var chosen []cuda.Device
	for word := range strings.SplitSeq(cmp.Or(query, "0"), ",") {
		found := matching(strings.TrimSpace(word), devices)
		if len(found) == 0 {
			return nil, absent(strings.TrimSpace(word), devices)
		}
		found = slices.DeleteFunc(found, func(d cuda.Device) bool { return slices.Contains(chosen, d) })
		if len(found) > 0 {
			firstIdle := slices.IndexFunc(found, func(d cuda.Device) bool { return !busy(d) })
			chosen = append(chosen, found[max(firstIdle, 0)])
		}
	}
	return chosen, nil
}

func matching(word string, devices []cuda.Device) []cuda.Device {
	for _, d := range devices {
		if word == strconv.Itoa(d.Index) || d.HasUUID(word) {
			return []cuda.Device{d}
		}
	}
	return gpus.Select(word, devices, func(d cuda.Device) string { return d.Name })
}

func absent(word string, devices []cuda.Device) error {
	var present []string
	for _, d := range devices {
		present = append(present, fmt.Sprintf("%d: %s", d.Index, d.Name))
	}
	describe := input.Errorf
	if _, known := gpus.Find(word); known {
		describe = fmt.Errorf
	}
	return describe("GPU %q is not present (there is %s); %s", word, strings.Join(present, ", "), dryRunHint)
}
