package input

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	groupedNumber = regexp.MustCompile(`^[1-9]\d{0,2}([.,' ]\d{3})+$`)
	nonDigits     = regexp.MustCompile(`\D`)
)

// CheckThousands refuses a whole number that is written in groups, since 4.000 would be read as 4.
func CheckThousands(text string) error {
	if !groupedNumber.MatchString(text) {
		return nil
	}
	return Errorf("%s seems to have a thousands separator; write %s", text, nonDigits.ReplaceAllString(text, ""))
}

// ListItem is one value of a list that commas separate.
type ListItem struct {
	Text   string
	Spaced bool // a space stands between it and the comma before it
}

// CheckListThousands finds a number that its own comma has cut in two, and returns the place of its
// second half. That half starts with a zero, as in 2,048. Or the list has spaces after its other
// commas, and would fall at this number, as in "1, 16, 8,192".
func CheckListThousands(items []ListItem) (int, error) {
	for i := 1; i < len(items); i++ {
		head, tail := items[i-1], items[i]
		err := CheckThousands(head.Text + "," + tail.Text)
		if err == nil || tail.Spaced {
			continue
		}
		if strings.HasPrefix(tail.Text, "0") || i > 1 && head.Spaced && number(head.Text) < number(items[i-2].Text) {
			return i, err
		}
	}
	return 0, nil
}

func number(text string) int {
	n, _ := strconv.Atoi(text) // a word is no number's neighbour in size
	return n
}
