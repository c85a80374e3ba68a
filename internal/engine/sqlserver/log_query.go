package sqlserver

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rowferry/rowferry/internal/engine"
)

// An instance's table is read directly. Its function for all changes leaves out
// __$command_id, without which a transaction's changes have no sure order. The one
// for net changes omits a row that came and went, which an overlapping first load
// may have copied, and takes keys that differ in case for one.

// netKey gives the columns by which all but a row's last change can be left on the server, or nil.
func netKey(table *source, i *instance, columns []logged) (key []logged) {
	for _, c := range columns {
		inKey := slices.Contains(i.key, nativeOf(c.column).number)
		if nativeOf(c.column).legacyLarge() || (c.old && !inKey) {
			return nil // The last change does not tell all that is needed.
		}
		if inKey {
			key = append(key, c)
		}
	}
	if !table.Net || !i.net || len(key) != len(i.key) {
		return nil
	}
	return key
}

// expression gives the column the source's type, which the instance's takes on
// only when the job comes to the ALTER.
func (c logged) expression() string {
	name, own := "c."+dialect{}.Quote(c.name), nativeOf(c.column)
	if own.assembly || own.is("rowversion", strings.ToLower(c.typeName)) {
		return name
	}
	return "CONVERT(" + own.declared() + ", " + name + ")"
}

// exactly spells a key's column so that only the same values are equal.
func (c logged) exactly() string {
	name := "c." + dialect{}.Quote(c.name)
	switch own := nativeOf(c.column); {
	case own.collates():
		return "CONVERT(" + own.carrier() + ", " + name + ") COLLATE " + exactCollation + ", DATALENGTH(" + name + ")"
	case own.is("varbinary"):
		return name + ", DATALENGTH(" + name + ")"
	default:
		return name
	}
}

// changesQuery reads a stretch in the order of its changes; with a key, only each one's last.
func (d dialect) changesQuery(part stretch, columns, key []logged) (engine.Statement, []engine.Column) {
	results := []engine.Column{
		lsnField:       native{name: "binary", length: len(lsn{})}.column("__$start_lsn", false),
		operationField: native{name: "int"}.column("__$operation", false),
		maskField:      native{name: "varbinary", length: 128}.column("__$update_mask", true),
		timeField:      native{name: "datetime"}.column("tran_end_time", true),
	}
	selected := []string{"c.[__$start_lsn]", "c.[__$operation]", "c.[__$update_mask]", "m.tran_end_time"}
	for _, c := range columns {
		results, selected = append(results, c.column), append(selected, d.Select(c.column, c.expression()))
	}
	order := []string{"c.[__$start_lsn]", "c.[__$command_id]", "c.[__$seqval]", "c.[__$operation]"}
	if !part.commands {
		order = slices.Delete(order, 1, 2)
	}
	args, bound := engine.NewArgs(dialect{}), results[lsnField]
	rows := part.table() + " c"
	condition := "c.[__$start_lsn] >= " + args.Field(&bound, part.from[:]) + " AND c.[__$start_lsn] < " + args.Field(&bound, part.before[:])
	if key != nil {
		rows = fmt.Sprintf("(SELECT c.*, ROW_NUMBER() OVER (PARTITION BY %s ORDER BY %s DESC) AS [__$age] FROM %s WHERE %s) c",
			engine.List(key, logged.exactly), strings.Join(order, " DESC, "), rows, condition)
		condition = "c.[__$age] = 1"
	}
	return args.Statement(fmt.Sprintf("SELECT %s FROM %s LEFT JOIN cdc.lsn_time_mapping m ON m.start_lsn = c.[__$start_lsn] WHERE %s ORDER BY %s",
		strings.Join(selected, ", "), rows, condition, strings.Join(order, ", "))), results
}
