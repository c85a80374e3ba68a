package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rowferry/rowferry/internal/testing/enginetest"
)

var invoiceLines = enginetest.NewTable("invoice_lines", 5,
	enginetest.Col("company", enginetest.Code), enginetest.Col("ledger", enginetest.Int), enginetest.Col("kind", enginetest.ShortText),
	enginetest.Col("invoice_no", enginetest.BigInt), enginetest.Col("line_no", enginetest.Int),
	enginetest.Col("invoice_date", enginetest.Date, "NOT NULL"), enginetest.Col("item", enginetest.LineText), enginetest.Col("amount", enginetest.Decimal))

const invoicesJob = `version: 1
connections: {erp: %q, etl: %q, production: %q}
streams:
  to_etl:
    from: {connection: erp, table: invoice_lines}
    key: [company, ledger, kind, invoice_no, line_no]
    where: company <> 'MX'
    window: {column: invoice_date, since: now-%dd/d}
    segment: {rows: 60}
    detect: hash
    to: {connection: etl, max_delete: 5%%, scope: "company <> 'MX'"}
  to_production:
    needs: to_etl
    from: {connection: etl, table: invoice_lines}
    to: {connection: production, mode: swap, %s}
`

// invoicing is the three databases of the recipe. Invoice n is 10n days old, and each window ends between two invoices,
// so a midnight during the test moves none across its edge.
type invoicing struct {
	*enginetest.Pair
	production *enginetest.DB
	today      time.Time
	// oldest is the last invoice within the window.
	oldest int
	// foreign are the ETL server's rows that the stream does not own: another company's, and those from before the window.
	foreign []row
}

func (v *invoicing) day(invoice int) string {
	return v.today.AddDate(0, 0, -10*invoice).Format(time.DateOnly)
}

// lines gives three for each invoice. The first columns of the key repeat, so that segments end within each of them.
func (v *invoicing) lines(company string, first, last int) (rows []row) {
	for n := first; n <= last; n++ {
		for line := 1; line <= 3; line++ {
			item := []string{"Bolt", "Crème brûlée", "東京"}[(n+line)%3]
			rows = append(rows, row{company, strconv.Itoa(n % 3), []string{"INV", "CRN"}[n%2], strconv.Itoa(9_000_000_000 + n), strconv.Itoa(line), v.day(n), item, fmt.Sprint(n*line, ".25")})
		}
	}
	return rows
}

func (v *invoicing) job() *enginetest.Pair {
	swap := "swap: {licensed: true}"
	if !swaps(v.Target.Engine) {
		swap = "fallback: merge"
	}
	return v.JobFile(fmt.Sprintf(invoicesJob, v.Source.URL, v.Target.URL, v.production.URL, 10*v.oldest+5, swap))
}

// wanted is what the ETL server should hold, by the test's own reading of the source.
func (v *invoicing) wanted() []row {
	const company, date = 0, 5
	outside := func(r row) bool { return r[company] == "MX" || r[date] < v.day(v.oldest) }
	return append(slices.DeleteFunc(v.Source.Rows(invoiceLines), outside), v.foreign...)
}

func (v *invoicing) agree() {
	v.Helper()
	for _, db := range []*enginetest.DB{v.Target, v.production} {
		db.Holds(invoiceLines, v.wanted()...)
		db.HasNoStaging()
	}
}

// syncThroughKills kills a run once it has a staging table, and further ones ever later, until one finishes. After each
// kill both targets must have all of their earlier rows or all of the new ones.
func (v *invoicing) syncThroughKills() {
	v.Helper()
	targets, after := []*enginetest.DB{v.Target, v.production}, v.wanted()
	before := [][]row{v.Target.Rows(invoiceLines), v.production.Rows(invoiceLines)}
	run := start(v, v.job().Args("sync"))
	run.await(v, "a staging table", func() bool { return len(v.Target.StagingTables()) > 0 })
	for kills, delay := 1, 200*time.Millisecond; run.stop(); kills, delay = kills+1, delay*8/5 {
		v.Logf("killed run %d", kills)
		for i, db := range targets {
			db.AwaitIdle()
			if rows := db.Rows(invoiceLines); !sameRows(rows, before[i]) {
				enginetest.SameRows(v, "a target that has changed", rows, after)
			}
		}
		run = start(v, v.job().Args("sync"))
		select {
		case <-run.done:
		case <-time.After(delay):
		}
	}
	run.wait().Succeeded(v)
	v.agree()
}

func sameRows(a, b []row) bool {
	sorted := func(rows []row) []row { return slices.SortedFunc(slices.Values(rows), slices.Compare) }
	return slices.EqualFunc(sorted(a), sorted(b), slices.Equal)
}

func TestServerRecipeInvoices(t *testing.T) {
	eachServerPair(t, func(t *testing.T, p *enginetest.Pair) {
		production := enginetest.Join(p.Source, enginetest.NewDB(t, p.Target.Engine)).Target
		v := &invoicing{Pair: p, production: production, today: time.Now().UTC(), oldest: 60}
		v.Source.Create(invoiceLines, slices.Concat(v.lines("US", 1, 80), v.lines("CA", 1, 80), v.lines("MX", 1, 5))...)
		v.foreign = slices.Concat(v.lines("MX", 4, 9), v.lines("US", 90, 91))
		v.Target.Create(invoiceLines, v.foreign...)
		production.Create(invoiceLines)

		t.Log("The first load")
		v.job().Run("check").Succeeded(t)
		v.syncThroughKills()
		v.job().Sync(counts{})

		t.Log("Corrections, a void, a new invoice and a changed key, and edits outside the window and the scope")
		const invoice = " company = 'US' AND invoice_no = 9000000000 + "
		v.Source.Exec("UPDATE invoice_lines SET amount = amount - 5 WHERE"+invoice+"20", "DELETE FROM invoice_lines WHERE"+invoice+"30",
			"UPDATE invoice_lines SET kind = 'VOID' WHERE line_no = 2 AND"+invoice+"40", "UPDATE invoice_lines SET amount = 0 WHERE"+invoice+"70",
			"UPDATE invoice_lines SET amount = 0 WHERE company = 'MX'")
		v.Source.Insert(invoiceLines, v.lines("CA", 0, 0)...)
		v.job().With("--stream", "to_etl").Diff(enginetest.Tally{OnlySource: 4, OnlyTarget: 4, Different: 3, Same: 353})
		results := v.job().Sync(counts{Inserted: 2 * 4, Updated: 2 * 3, Deleted: 2 * 4})
		if results[0].Detect != enginetest.Hash || results[1].Swapped != swaps(v.Target.Engine) {
			t.Errorf("want hashes and then a swap, where the server has one: %+v", results)
		}
		v.agree()

		t.Log("The window rolls on, and the rows that leave it stay as they are")
		v.oldest = 50
		v.foreign = slices.Concat(v.foreign, v.lines("US", 51, 60), v.lines("CA", 51, 60))
		v.Source.Exec("UPDATE invoice_lines SET amount = amount + 1 WHERE line_no < 3", "DELETE FROM invoice_lines WHERE"+invoice+"55",
			"DELETE FROM invoice_lines WHERE"+invoice+"10")
		v.syncThroughKills()
		v.job().Sync(counts{})
		v.job().Diff(enginetest.Tally{Same: 297 + len(v.wanted())})
	})
}
