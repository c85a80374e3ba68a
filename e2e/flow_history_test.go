package e2e

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rowferry/rowferry/internal/testing/enginetest"
)

// flowModel knows what the job of TestRandomFlows must leave in a target.
type flowModel struct {
	// source has each id's amount, size and year.
	source map[int][3]string
	labels map[string]string
	keeps  bool
	target map[int]row
}

// step brings the model's target up to date.
func (m *flowModel) step() (want counts, rejected int) {
	next := map[int]row{}
	if m.keeps {
		next = maps.Clone(m.target)
	}
	for id, fields := range m.source {
		amount, err := strconv.Atoi(fields[0])
		label, found := m.labels[fields[1]]
		switch {
		case err == nil && amount == 0:
		case err != nil || !found:
			rejected++
			if m.target[id] != nil {
				next[id] = m.target[id]
			}
		default:
			next[id] = row{strconv.Itoa(id), strconv.Itoa(amount), label, fields[2]}
		}
	}
	for id, fields := range next {
		if old := m.target[id]; old == nil {
			want.Inserted++
		} else if !slices.Equal(old, fields) {
			want.Updated++
		}
	}
	want.Deleted, m.target = len(m.target)+want.Inserted-len(next), next
	return want, rejected
}

func (m *flowModel) edit(random *rand.Rand, db *enginetest.DB) {
	share, statements := []float64{0.02, 0.2, 0.8}[random.IntN(3)], "BEGIN;"
	for id := range 80 {
		if random.Float64() > share {
			continue
		}
		delete(m.source, id)
		statements += fmt.Sprintf("DELETE FROM sales WHERE id = %d;", id)
		if random.IntN(4) > 0 {
			fields := [3]string{[]string{"0", "1", "2", "3", "oops"}[random.IntN(5)], strconv.Itoa(random.IntN(4)), strconv.Itoa(2020 + random.IntN(3))}
			m.source[id], statements = fields, statements+fmt.Sprintf("INSERT INTO sales VALUES (%d, '%s', %s, %s);", id, fields[0], fields[1], fields[2])
		}
	}
	if size := strconv.Itoa(random.IntN(8)); size < "4" {
		delete(m.labels, size)
		statements += "DELETE FROM sizes WHERE code = " + size + ";"
		if random.IntN(4) > 0 {
			m.labels[size] = "label " + strconv.Itoa(random.IntN(2))
			statements += fmt.Sprintf("INSERT INTO sizes VALUES (%s, '%s');", size, m.labels[size])
		}
	}
	db.Exec(statements + "COMMIT")
}

// Rows wander between being kept, dropped and rejected, while runs are stopped at random.
func TestRandomFlows(t *testing.T) {
	ways := map[string]string{
		"by key": "segment: {rows: 7}", "by scan": "segment: {rows: 7}\n    detect: scan", "by year": "segment: {column: year, every: 1}",
		"spooled": "segment: {rows: 7}", "keeping": "segment: {rows: 7}",
	}
	each(t, slices.Sorted(maps.Keys(ways)), func(t *testing.T, way string) {
		p := newPair(t, postgres, sqlite)
		random, second := enginetest.Random(t), enginetest.NewDB(t, postgres)
		p.Source.Exec("CREATE TABLE sales (id int PRIMARY KEY, amount text, size int, year int)", "CREATE TABLE sizes (code int, label text)",
			"INSERT INTO sizes VALUES (0, 'a'), (1, 'b'), (2, 'c')")
		m := &flowModel{source: map[int][3]string{}, labels: map[string]string{"0": "a", "1": "b", "2": "c"}, target: map[int]row{}, keeps: way == "keeping"}
		casts, deletes := "amount: int", "hard"
		if way == "spooled" {
			casts += ", id: decimal(9)"
		} else if m.keeps {
			deletes = "keep"
		}
		p = p.JobFile(fmt.Sprintf(`
connections: {src: %q, dst: %q, second: %q}
streams:
  sales:
    from: {connection: src, table: sales}
    %s
    steps:
      - cast: {%s}
      - filter: amount <> 0
      - lookup: {connection: src, table: sizes, match: {size: code}, take: {label: label}, missing: reject}
      - select: [id, amount, label, year]
    rejects: {max: 100}
    to: [{connection: dst, deletes: %s, max_delete: 100%%}, {connection: second, deletes: %[6]s, max_delete: 100%%}]`,
			p.Source.URL, p.Target.URL, second.URL, ways[way], casts, deletes))
		lastRun := 50 * time.Millisecond
		steps := 8
		if enginetest.Exhaustive {
			steps = 15
		}
		for step := 0; step < steps && !t.Failed(); step++ {
			m.edit(random, p.Source)
			want, rejected := m.step()
			q, stopped := p, random.IntN(3) == 0
			if random.IntN(5) == 0 {
				q = p.With("--repair")
			}
			if stopped {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.Float64()*float64(lastRun)))
				enginetest.Command(ctx, q.Args("sync")...)
				cancel()
				second.AwaitIdle()
			}
			start := time.Now()
			for _, result := range q.Run("sync").Succeeded(t) {
				// A stopped run may have got as far as publishing.
				if (result.Counts != want && (!stopped || result.Counts != counts{})) || result.Rejected != rejected {
					t.Errorf("step %d reports %+v; want %+v and %d rejected", step, result, want, rejected)
				}
			}
			lastRun = time.Since(start)
			for _, target := range []*enginetest.DB{p.Target, second} {
				target.Yields("SELECT id, amount, label, year FROM sales", slices.Collect(maps.Values(m.target))...)
				if listed := len(target.RejectedRows()); listed != rejected {
					t.Errorf("step %d lists %d rejects in %s; want %d", step, listed, target.Engine.Name, rejected)
				}
			}
		}
	})
}
