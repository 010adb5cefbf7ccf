package nodename

import (
	"cmp"
	"strings"
)

// LeadingDigits returns how many decimal digits s starts with.
func LeadingDigits(s string) (n int) {
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}

// Compare orders names as people do, with mlx5_2 before mlx5_10.
func Compare(a, b string) int {
	for x, y := a, b; x != "" && y != ""; {
		i, j := LeadingDigits(x), LeadingDigits(y)
		if i == 0 || j == 0 {
			i, j = 1, 1
		}
		p, q := x[:i], y[:j]
		if order := cmp.Or(cmp.Compare(len(p), len(q)), strings.Compare(p, q)); order != 0 {
			return order
		}
		x, y = x[i:], y[j:]
	}
	return cmp.Compare(len(a), len(b))
}
