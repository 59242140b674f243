// Package gpus describes kinds of card. A card that is present is always queried; the table serves
// for cards that are not.
package gpus

import (
	"fmt"
	"slices"
	"strings"
)

// Spec is a kind of card. Its name and SM count identify it.
type Spec struct {
	Name      string  `json:"name"`
	Arch      int     `json:"arch"` // compute capability times ten
	SMs       int     `json:"sms"`
	MaxShared int     `json:"max_shared"` // bytes of shared memory that a block can have
	PeakGBs   float64 `json:"peak_gb_s"`  // memory bandwidth
}

// Capability returns the compute capability, such as "9.0".
func (s Spec) Capability() string { return fmt.Sprintf("%d.%d", s.Arch/10, s.Arch%10) }

// Entry is a known card. Several may share a short name, which then means the first unless a
// card that is present says otherwise.
type Entry struct {
	Short string `json:"short"`
	Spec
}

// maxShared gives, for each architecture, the bytes of shared memory that a block can opt in to.
var maxShared = map[int]int{70: 98304, 75: 65536, 80: 166912, 86: 101376, 89: 101376, 90: 232448, 100: 232448, 120: 101376}

func entry(short, name string, arch, sms int, peakGBs float64) Entry {
	return Entry{Short: short, Spec: Spec{Name: name, Arch: arch, SMs: sms, MaxShared: maxShared[arch], PeakGBs: peakGBs}}
}

// Known lists the cards that can be named while absent.
var Known = []Entry{
	entry("v100", "Tesla V100-SXM2-32GB", 70, 80, 900),
	entry("v100", "Tesla V100-SXM2-16GB", 70, 80, 900),
	entry("v100", "Tesla V100-PCIE-32GB", 70, 80, 900),
	entry("v100", "Tesla V100-PCIE-16GB", 70, 80, 900),
	entry("t4", "Tesla T4", 75, 40, 320),
	entry("a100", "NVIDIA A100-SXM4-80GB", 80, 108, 2039),
	entry("a100", "NVIDIA A100 80GB PCIe", 80, 108, 1935),
	entry("a100", "NVIDIA A100-SXM4-40GB", 80, 108, 1555),
	entry("a100", "NVIDIA A100-PCIE-40GB", 80, 108, 1555),
	entry("a10", "NVIDIA A10", 86, 72, 600),
	entry("a6000", "NVIDIA RTX A6000", 86, 84, 768),
	entry("rtx3090", "NVIDIA GeForce RTX 3090", 86, 82, 936),
	entry("rtx6000-ada", "NVIDIA RTX 6000 Ada Generation", 89, 142, 960),
	entry("l4", "NVIDIA L4", 89, 58, 300),
	entry("l40s", "NVIDIA L40S", 89, 142, 864),
	entry("rtx4090", "NVIDIA GeForce RTX 4090", 89, 128, 1008),
	entry("h100", "NVIDIA H100 80GB HBM3", 90, 132, 3350),
	entry("h100-pcie", "NVIDIA H100 PCIe", 90, 114, 2000),
	entry("h200", "NVIDIA H200", 90, 132, 4800),
	entry("b200", "NVIDIA B200", 100, 148, 8000),
	entry("rtx5090", "NVIDIA GeForce RTX 5090", 120, 170, 1792),
	entry("rtx5060-ti", "NVIDIA GeForce RTX 5060 Ti", 120, 36, 448),
	entry("rtx5070-laptop", "NVIDIA GeForce RTX 5070 Laptop GPU", 120, 36, 384),
}

func words(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ' ' || r == '-' || r == '_' })
}

// squeeze drops the case and separators in which spellings of a name differ.
func squeeze(text string) string { return strings.Join(words(text), "") }

// Same reports whether query is the card's own name or its short name, in any case and spacing.
func Same(query, name string) bool {
	query = squeeze(query)
	if query == squeeze(name) {
		return true
	}
	return slices.ContainsFunc(Known, func(e Entry) bool { return e.Name == name && squeeze(e.Short) == query })
}

// Resembles reports whether query is a run of whole words of the card's name: "h100" resembles
// "NVIDIA H100 NVL", but "a10" does not resemble "NVIDIA A100".
func Resembles(query, name string) bool {
	parts := words(name)
	query = squeeze(query)
	for i := range parts {
		for j := i + 1; j <= len(parts); j++ {
			if strings.Join(parts[i:j], "") == query {
				return true
			}
		}
	}
	return false
}

// Select returns the items whose card is the Same as query or, if there are none, Resembles it.
func Select[T any](query string, items []T, name func(T) string) []T {
	for _, matches := range []func(string, string) bool{Same, Resembles} {
		var found []T
		for _, item := range items {
			if matches(query, name(item)) {
				found = append(found, item)
			}
		}
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

// Find looks a card up in the table. A query that fits cards of different short names finds none.
func Find(query string) (Spec, bool) {
	found := Select(query, Known, func(e Entry) string { return e.Name })
	if len(found) == 0 || found[0].Short != found[len(found)-1].Short {
		return Spec{}, false
	}
	return found[0].Spec, true
}

// chips gives the table's card for each data-centre chip that is sold under many names.
var chips = map[string]string{"a100": "a100", "h100": "h100", "h200": "h200", "gh200": "h200", "b200": "b200", "gb200": "b200"}

// Relative describes a card that the table lacks, such as an H100 NVL, by one that has the same chip. Its
// compute capability is right, and its SM count is a guess.
func Relative(name string) (Spec, bool) {
	for _, word := range words(name) {
		if short, isChip := chips[word]; isChip {
			spec, _ := Find(short)
			spec.Name = name
			return spec, true
		}
	}
	return Spec{}, false
}

// ShortNames lists the table's short names.
func ShortNames() []string {
	var names []string
	for _, e := range Known {
		names = append(names, e.Short)
	}
	return slices.Compact(names)
}
