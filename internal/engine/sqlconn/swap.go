package sqlconn

import (
	"strings"

	"github.com/rowferry/rowferry/internal/engine"
)

// UnfiredTriggers gives the notice for a swap that moves a table's storage, if the table has triggers.
func UnfiredTriggers(table *engine.Table) []string {
	if len(table.Triggers) == 0 {
		return nil
	}
	return []string{"a swap does not fire " + strings.Join(table.Triggers, ", ") + "; use --mode merge if the changes have to pass through triggers"}
}
