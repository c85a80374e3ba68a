package schemas

import (
	"math/rand/v2"
	"slices"
	"strings"
	"unicode"
)

// charset is a character set or an encoding.
type charset struct {
	name string
	// has is those of the candidates that the server stores and gives back.
	has map[rune]bool
}

func (c *charset) holds(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !c.has[r] })
}

// newCharset compares the candidates with what came back for them.
func newCharset(name string, returned []rune) *charset {
	c := &charset{name: name, has: map[rune]bool{}}
	for i, r := range candidates {
		c.has[r] = returned[i] == r
	}
	return c
}

type collation struct {
	name string
	// charset is nil if the database's encoding applies.
	charset *charset
	// only, if set, has the encodings of the databases that have the collation.
	only map[string]bool
}

// awkwardTexts are those that collations confuse, and those that quoting, loading or parsing might.
var awkwardTexts = []string{
	"Müller", "müller", "MÜLLER", "Muller", "Mueller", "straße", "strasse", "STRASSE", "Åse", "Aase", "æ", "ae", "ÿ", "€5",
	"é", "e\u0301", "ı", "İ", "i", "I", "ch", "Ch", "cz", "ll", "ǆ", "ς", "σ", "Σ", "ё", "е", "Ё", "שלום", "سلام", "เก", "กเ",
	"日本", "にほん", "ニホン", "ﾆﾎﾝ", "表", "ソ", "功", "한글", "Ａ", "😀", "😁", "𠮷", "\ufeffa", "\ufffd", "\uffff", "a\u200db", "\u00ad",
	"", " ", "  ", "a", "A", "a ", "a  ", " a", "a\t", "a\n", "a\r\n", "a\x00", "a\x00b", "\x01", "a\x1a", "\x7f", "a\u00a0", "a\u3000",
	"?", "??", "'", `"`, `\`, `a\`, `\\`, "%", "_", ",", "a,b", "¥", "~", "NULL", `\N`, `\.`, `\x41`, "0", "00", "007", "1", "1.0", "1e3", "-1", "10", "9",
}

// candidates are the characters that the servers are asked about. Every text of the test is made of them.
var candidates = func() []rune {
	all := []rune(strings.Join(awkwardTexts, ""))
	for _, span := range [][2]rune{
		{0, 0x17f}, {0x386, 0x3ce}, {0x401, 0x45f}, {0x531, 0x556}, {0x5d0, 0x5ea}, {0x621, 0x64a}, {0xe01, 0xe3a}, {0x10d0, 0x10f0},
		{0x2013, 0x2026}, {0x3041, 0x3060}, {0x30a1, 0x30c0}, {0x4e00, 0x4e5f}, {0xac00, 0xac20}, {0x1f600, 0x1f610},
	} {
		for r := span[0]; r <= span[1]; r++ {
			all = append(all, r)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}()

// alphabet is the printable characters beyond ASCII that a column's values may have.
type alphabet []rune

func alphabetOf(charsets ...*charset) alphabet {
	return slices.DeleteFunc(slices.Clone(candidates), func(r rune) bool {
		return r <= unicode.MaxASCII || !unicode.IsPrint(r) || slices.ContainsFunc(charsets, func(c *charset) bool { return !c.has[r] })
	})
}

// word has from one to so many characters, about half of them beyond ASCII.
func (a alphabet) word(random *rand.Rand, longest int) string {
	word := make([]rune, 1+random.IntN(longest))
	for i := range word {
		word[i] = pick(random, []rune("abcehlszABCHZ")...)
		if len(a) > 0 && random.IntN(2) == 0 {
			word[i] = pick(random, a...)
		}
	}
	return string(word)
}

// lookAlike gives a text that some collations take for the same.
func lookAlike(random *rand.Rand, text string) string {
	return pick(random, strings.ToUpper(text), strings.ToLower(text), text+" ", strings.NewReplacer("a", "ä", "e", "é", "A", "Å").Replace(text))
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func either[T any](test bool, yes, no T) T {
	if test {
		return yes
	}
	return no
}

func shuffled[T any](random *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

// quote spells text as standard SQL does.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// joinAs spells each item, with commas between.
func joinAs[T any](items []T, spell func(T) string) string {
	spelled := make([]string, len(items))
	for i, item := range items {
		spelled[i] = spell(item)
	}
	return strings.Join(spelled, ", ")
}
