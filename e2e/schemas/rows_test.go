package schemas

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// table is a schema in play.
type table struct {
	*schema
	random *rand.Rand
	size   int
	pools  []*pool
	// spans say how many values of its pool each of the key's parts uses.
	spans []int

	// keys and rows are what the source was given, by n. The judge does not go by them.
	keys map[int]key
	rows map[int][]cell
	// owners has the n of each key's identity on each side. No other row ever gets one that has been used.
	owners map[string]int
	lastN  int

	// read is what the judge last found on each side, and synced what it found in the source at the last sync.
	read   [2]contents
	synced contents
}

func newTable(s *schema) *table {
	tb := &table{schema: s, random: rand.New(rand.NewPCG(s.seed, 0)), keys: map[int]key{}, rows: map[int][]cell{}, owners: map[string]int{}}
	tb.size = 120 + tb.random.IntN(200)
	for _, c := range s.columns {
		size := 40
		if c.place != outsideKey {
			size = tb.size * 2
		}
		tb.pools = append(tb.pools, c.newPool(tb.random, size, c.place))
	}
	tb.chooseSpans()
	return tb
}

// chooseSpans lets one part tell most rows apart. The others have few values, each in many rows, which is when a server changes its plan.
func (tb *table) chooseSpans() {
	parts := tb.random.Perm(tb.keyParts)
	slices.SortStableFunc(parts, func(a, b int) int {
		return cmp.Compare(min(len(tb.pools[a].values), tb.size), min(len(tb.pools[b].values), tb.size))
	})
	tb.spans = make([]int, tb.keyParts)
	wanted, rest := 3*tb.size, 1
	for _, part := range parts {
		rest *= len(tb.pools[part].values)
	}
	for _, part := range parts {
		has := len(tb.pools[part].values)
		rest /= has
		tb.spans[part] = min(has, max(pick(tb.random, 1, 2, 3, 8, 20), (wanted+rest-1)/rest))
		wanted = (wanted + tb.spans[part] - 1) / tb.spans[part]
	}
}

// claim gives a key to a row, unless either side takes it for another row's.
func (tb *table) claim(k key, n int) bool {
	identities := []string{tb.identity(k, source), tb.identity(k, target)}
	if slices.ContainsFunc(identities, func(identity string) bool { return cmp.Or(tb.owners[identity], n) != n }) {
		return false
	}
	for _, identity := range identities {
		tb.owners[identity] = n
	}
	tb.keys[n] = k
	return true
}

func (tb *table) claimAny(n int) bool {
	for range 20 {
		k := make(key, tb.keyParts)
		for part, span := range tb.spans {
			k[part] = tb.random.IntN(span)
		}
		if !slices.Equal(k, tb.keys[n]) && tb.claim(k, n) {
			return true
		}
	}
	return false
}

// twins lists the keys that differ from one in a single part, and that a side takes for the same.
func (tb *table) twins(k key, side side) []key {
	var twins []key
	for part, index := range k {
		classes := tb.pools[part].classes[side]
		for other, class := range classes[:len(tb.pools[part].values)] {
			if other != index && class == classes[index] {
				twins = append(twins, slices.Replace(slices.Clone(k), part, part+1, other))
			}
		}
	}
	return twins
}

func (tb *table) newRow(k key) []cell {
	row := make([]cell, len(tb.columns))
	for i, c := range tb.columns {
		if i < len(k) {
			row[i] = tb.pools[i].values[k[i]]
		} else if !c.nullable || tb.random.IntN(8) != 0 {
			row[i] = pick(tb.random, tb.pools[i].values...)
		}
	}
	return row
}

// inserts adds up to so many rows to the source.
func (tb *table) inserts(count int) string {
	added := contents{}
	for range count {
		n := tb.lastN + 1
		if tb.claimAny(n) {
			tb.lastN, tb.rows[n] = n, tb.newRow(tb.keys[n])
			added[n] = tb.rows[n]
		}
	}
	return tb.insert(source, added)
}

// load leaves a third of the possible keys for later.
func (tb *table) load() string {
	possible := 1
	for _, span := range tb.spans {
		possible *= span
	}
	return tb.inserts(min(tb.size, max(possible*2/3, 1)))
}

func (tb *table) insert(side side, rows contents) string {
	if len(rows) == 0 {
		return ""
	}
	values := joinAs(rows.numbers(), func(n int) string { return fmt.Sprintf("(%d, %s)", n, joinAs(rows[n], tb.engines[side].literal)) })
	return fmt.Sprintf("INSERT INTO %s (n, %s) VALUES %s;\n", tb.table(), joinAs(tb.columns, func(c *column) string { return c.name }), values)
}

// update sets the columns in which two rows differ.
func (tb *table) update(side side, n int, old, row []cell) string {
	var assignments []string
	for i, c := range tb.columns {
		if row[i] != old[i] {
			assignments = append(assignments, c.name+" = "+tb.engines[side].literal(row[i]))
		}
	}
	if assignments == nil {
		return ""
	}
	return fmt.Sprintf("UPDATE %s SET %s WHERE n = %d;\n", tb.table(), strings.Join(assignments, ", "), n)
}

func (tb *table) delete(n int) string {
	return fmt.Sprintf("DELETE FROM %s WHERE n = %d;\n", tb.table(), n)
}

// changes inserts, updates and deletes rows of the source, and gives some another key or another spelling of theirs.
func (tb *table) changes() string {
	several := func() int { return pick(tb.random, 2, 3, 5, 8, 30) }
	var script strings.Builder
	untouched := shuffled(tb.random, slices.Sorted(maps.Keys(tb.rows)))
	// edit offers rows to a change until it has taken several, or a third of them.
	edit := func(change func(n int, row []cell) bool) {
		wanted := min(several(), (len(untouched)+2)/3)
		untouched = slices.DeleteFunc(untouched, func(n int) bool {
			row := slices.Clone(tb.rows[n])
			if wanted == 0 || !change(n, row) {
				return false
			}
			for part, index := range tb.keys[n] {
				row[part] = tb.pools[part].values[index]
			}
			script.WriteString(tb.update(source, n, tb.rows[n], row))
			tb.rows[n] = row
			wanted--
			return true
		})
	}
	edit(func(n int, row []cell) bool {
		at := tb.keyParts + tb.random.IntN(len(row)-tb.keyParts)
		row[at] = tb.newRow(tb.keys[n])[at]
		return row[at] != tb.rows[n][at]
	})
	edit(func(n int, row []cell) bool {
		copy(row, tb.newRow(tb.keys[n]))
		return true
	})
	edit(func(n int, _ []cell) bool { return tb.claimAny(n) })
	edit(func(n int, _ []cell) bool {
		twins := tb.twins(tb.keys[n], pick(tb.random, source, target))
		return len(twins) > 0 && tb.claim(pick(tb.random, twins...), n)
	})
	for _, n := range untouched[:min(several(), len(untouched)/2)] {
		delete(tb.rows, n)
		script.WriteString(tb.delete(n))
	}
	return script.String() + tb.inserts(several())
}

// meddling is another writer's work in the target: it puts some rows back as they once were. Half the time it keeps their number.
func (tb *table) meddling(once contents) string {
	var script strings.Builder
	now, inPlace := tb.read[target], tb.random.IntN(2) == 0
	for _, n := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(once.numbers(), now.numbers())))) {
		switch {
		case slices.Equal(once[n], now[n]) || tb.random.IntN(2) == 0:
		case once[n] != nil && now[n] != nil:
			script.WriteString(tb.update(target, n, now[n], once[n]))
		case inPlace:
		case now[n] != nil:
			script.WriteString(tb.delete(n))
		default:
			script.WriteString(tb.insert(target, contents{n: once[n]}))
		}
	}
	return script.String()
}

// obstacle is a row that the source holds, and that the target may refuse.
type obstacle struct {
	reason string
	// column has the value that does not fit, if that is the reason.
	column string
	row    []cell
}

// obstacle finds a row for n, if the table's types allow of one.
func (tb *table) obstacle(n int) (_ obstacle, ok bool) {
	finders := shuffled(tb.random, []func(int) (obstacle, bool){tb.collision, tb.misfit})
	if found, ok := finders[0](n); ok {
		return found, true
	}
	return finders[1](n)
}

func (tb *table) collision(int) (_ obstacle, ok bool) {
	for _, owner := range shuffled(tb.random, slices.Sorted(maps.Keys(tb.rows))) {
		for _, twin := range tb.twins(tb.keys[owner], target) {
			if tb.owners[tb.identity(twin, source)] == 0 {
				return obstacle{reason: "two keys that the target takes for one", row: tb.newRow(twin)}, true
			}
		}
	}
	return obstacle{}, false
}

func (tb *table) misfit(n int) (_ obstacle, ok bool) {
	for _, at := range tb.random.Perm(len(tb.columns)) {
		p, c := tb.pools[at], tb.columns[at]
		if len(p.misfits) == 0 {
			continue
		}
		chosen := tb.random.IntN(len(p.misfits))
		if (at < tb.keyParts && p.classes[source][len(p.values)+chosen] < len(p.values)) || !tb.claimAny(n) {
			continue
		}
		row := tb.newRow(tb.keys[n])
		row[at] = p.misfits[chosen]
		return obstacle{reason: "a value that the target's type does not hold", column: c.name, row: row}, true
	}
	return obstacle{}, false
}
