package postgres_test

import (
	"testing"

	"github.com/rowferry/rowferry/internal/engine"
)

func TestRespell(t *testing.T) {
	f := newFixture(t, `CREATE DOMAIN tags AS text[] NOT NULL CHECK (cardinality(VALUE) < 3)`)
	respeller := f.conn.(engine.Respeller)
	const refused = "refused"
	check := func() error {
		for _, c := range []struct{ declared, text, want string }{
			{"interval", "1:02:03", "01:02:03"},
			{"macaddr", "AA-BB-CC-DD-EE-FF", "aa:bb:cc:dd:ee:ff"},
			{"inet", "10.0.0.1", "10.0.0.1/32"},
			{"tsvector", "", ""},
			{"tsvector", "'", refused},
			{"tags", "{a, b}", "{a,b}"},
			{"tags", "{a,b,c}", refused},
			{"numeric(5,2)[]", "{1.5}", "{1.50}"},
		} {
			column, err := respeller.DescribeType(t.Context(), c.declared)
			f.must(err)
			texts, err := respeller.Respell(t.Context(), column, [][]byte{[]byte(c.text)})
			if engine.ClassOf(err) == engine.Refused {
				texts, err = [][]byte{[]byte(refused)}, nil
			}
			f.must(err)
			same(t, c.declared+" "+c.text, texts, [][]byte{[]byte(c.want)})
		}
		return nil
	}
	f.must(check())
	f.must(f.conn.Transact(t.Context(), check))
}
