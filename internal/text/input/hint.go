package input

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Hint follows the news that word is unknown: it names the likely choice, or else all of them.
func Hint(word string, choices []string) string {
	if best := nearest(word, choices); best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	if len(choices) == 0 {
		return "there are none"
	}
	return "the choices are " + strings.Join(choices, ", ")
}

// nearest returns the choice that word is most likely a slip for, or "".
func nearest(word string, choices []string) string {
	best := ""
	least := 2 + len(word)/4 // one slip is allowed, and one more for every four letters
	for _, choice := range choices {
		distance := slips(word, choice)
		if distance >= max(len(word), len(choice)) { // they have nothing in common
			continue
		}
		// Between two that are as near, a word is more likely cut short than mistyped.
		cutShort := best != "" && distance == least && strings.HasPrefix(choice, word) && !strings.HasPrefix(best, word)
		if distance < least || cutShort {
			best = choice
			least = distance
		}
	}
	return best
}

// slips is the edit distance in any case, with two swapped letters counted as one.
func slips(a, b string) int {
	a = strings.ToLower(a)
	b = strings.ToLower(b)
	distance := levenshtein.ComputeDistance(a, b)
	if distance == 2 && slices.Equal(sortedLetters(a), sortedLetters(b)) {
		return 1
	}
	return distance
}

func sortedLetters(word string) []rune { return slices.Sorted(slices.Values([]rune(word))) }
