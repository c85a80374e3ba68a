package sqltext

import (
	"slices"
	"testing"
)

func TestTheGistOutlastsARewording(t *testing.T) {
	gist := func(text string) []string {
		tokens, err := Syntax{}.Scan(text)
		if err != nil {
			t.Fatal(err)
		}
		return tokens.Code().Gist()
	}
	for _, c := range []struct {
		one, other string
		same       bool
	}{
		{"(a < b)", "((a)::numeric < b)", true},
		{"(b)::text = ANY ((ARRAY['x'::character varying])::text[])", "(b)::text = ANY (ARRAY[('x'::character varying)::text])", true},
		{"SELECT t.id FROM public.t WHERE t.at > '2020-01-01'::timestamp with time zone", "SELECT id FROM t WHERE at > '2020-01-01'::my.moment", true},
		{"a <> _utf8mb4'x'", "a <> _latin1'x'", true},
		{"a > 0 AND b < 9", "a > 0 AND b < 9 AND b > 0", false},
		{"SELECT a, b FROM t WHERE a > 1", "SELECT a, b FROM t WHERE b > 1", false},
		{"a > 1.5", "a > 2.5", false},
		{"a::text <> zone", "a::text <> time", false},
	} {
		if one, other := gist(c.one), gist(c.other); slices.Equal(one, other) != c.same {
			t.Errorf("%s and %s have the gists %q and %q", c.one, c.other, one, other)
		}
	}
}
