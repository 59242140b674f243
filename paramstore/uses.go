package paramstore

import (
	"cmp"
	"slices"
)

// Model is a shapes file, at any batch size and in any format.
type Model struct {
	Name   string `json:"name"`
	Layers int    `json:"layers"`
	// Hash is of its layers. It keeps apart files of one name, such as a model's on two and on four ranks.
	Hash string `json:"hash"`
}

// Use is a layer of a model that runs a problem. Several layers and several models may share one.
type Use struct {
	Model Model  `json:"model"`
	Layer string `json:"layer"`
	Count int64  `json:"count"`
}

// joinUses returns the same list whichever comes first, as a merge needs.
func joinUses(a, b []Use) []Use {
	joined := slices.Concat(a, b)
	slices.SortFunc(joined, func(a, b Use) int {
		return cmp.Or(
			cmp.Compare(a.Model.Name, b.Model.Name),
			cmp.Compare(a.Model.Hash, b.Model.Hash),
			cmp.Compare(a.Layer, b.Layer),
			cmp.Compare(a.Count, b.Count),
		)
	})
	return slices.Compact(joined)
}
