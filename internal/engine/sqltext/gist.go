package sqltext

import (
	"strings"
	"unicode"
)

// Gist gives the words, constants and operators of some code, without what a server may spell otherwise in the same
// definition after a restore, an upgrade or the change of a column's type: brackets, qualifiers, casts and character sets.
func (tokens Tokens) Gist() (gist []string) {
	// wantsType is set right after ::, and inType from then on until the type's name has ended.
	var wantsType, inType bool
	for i, token := range tokens {
		next := tokens.At(i + 1)
		switch {
		case token.Is("."), token.IsName() && next.Is(".") && !unicode.IsDigit(rune(token.Text[0])):
		case token.Is("::"):
			wantsType = true
		case wantsType:
			wantsType, inType = false, true
		case inType && token.Is("VARYING", "PRECISION", "WITH", "WITHOUT", "TIME", "ZONE"):
		case token.Is("(", ")", "[", "]"), strings.HasPrefix(token.Text, "_") && next.Kind == String:
			inType = false
		default:
			gist, inType = append(gist, token.Text), false
		}
	}
	return gist
}
