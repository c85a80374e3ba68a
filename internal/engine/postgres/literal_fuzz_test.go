package postgres

import "testing"

// The text comes from any source, and is read here before the server has judged it.
func FuzzLiteral(f *testing.F) {
	for _, seed := range []string{`{"a\"",NULL,{ b }}`, `("a""",,)`, "{[1,2),empty}", `{"a": {"a": 1}}`, `a=>"b", c`, `{"\`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		fields, _ := fieldsOf(text, "(", ")")
		for _, parts := range [][][]byte{elementsOf(text, ','), fields, boundsOf(text)} {
			if len(parts) > len(text) {
				t.Errorf("%q has %d parts", text, len(parts))
			}
		}
		for _, check := range []rule{distinctMembers, distinctKeys, exactFloats(32), withinBits(3, true)} {
			_, _ = check(text) // It must only end, and not panic.
		}
	})
}
