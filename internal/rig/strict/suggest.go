package strict

import (
	"fmt"
	"strings"
)

// Suggest returns the end of a message about a word that is not among the known
// ones: the nearest of them, or else a list.
func Suggest(word string, known []string) string {
	if best := nearest(word, known); best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	const most = 40
	switch {
	case len(known) == 0:
		return "there are none"
	case len(known) > most:
		return fmt.Sprintf("choose from %s and %d more", listed(known[:most]), len(known)-most)
	}
	return "choose from " + listed(known)
}

func listed(words []string) string {
	quoted := fmt.Sprintf("%+q", strings.Join(words, ", "))
	return quoted[1 : len(quoted)-1]
}

func nearest(word string, known []string) string {
	const longest = 128
	if len(word) > longest {
		return ""
	}
	word = strings.ToLower(word)
	best, least := "", len(word)/3+2
	for _, candidate := range known {
		if len(candidate) > longest {
			continue
		}
		lower := strings.ToLower(candidate)
		d := distance(word, lower)
		// A key with a unit too few or too many, as "hfov" for "hfov_deg", and a word cut short.
		if strings.HasPrefix(word, lower+"_") || len(word) >= 3 && strings.Contains(lower, word) {
			d = min(d, 2)
		}
		if d < least && d < len(word) {
			best, least = candidate, d
		}
	}
	return best
}

// distance counts the insertions, deletions, changes and swaps that turn a into b.
func distance(a, b string) int {
	rows := make([][]int, len(a)+1)
	for i := range rows {
		rows[i] = make([]int, len(b)+1)
		for j := range rows[i] {
			if i == 0 || j == 0 {
				rows[i][j] = i + j
				continue
			}
			change := rows[i-1][j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			rows[i][j] = min(change, rows[i-1][j]+1, rows[i][j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				rows[i][j] = min(rows[i][j], rows[i-2][j-2]+1)
			}
		}
	}
	return rows[len(a)][len(b)]
}
