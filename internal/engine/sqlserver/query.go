package sqlserver

import (
	"context"
	"fmt"
	"strings"

	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/engine/sqlconn"
	"github.com/rowferry/rowferry/internal/value"
)

// DescribeQuery implements engine.QueryRunner.
func (c *conn) DescribeQuery(ctx context.Context, table *engine.Table) error {
	shape := engine.Shape(c.dialect, table)
	columns, failure := c.Shape(ctx, shape, results{})
	switch {
	case failure == nil:
		table.Columns, table.NoSnapshot = columns, !c.facts.snapshots
		return c.describeCollations(ctx, table, shape)
	case hasNumber(failure, unnamedColumn, repeatedColumn):
		return fmt.Errorf("%w; give each column a name of its own with AS", failure)
	case hasNumber(failure, unknownObject, unknownColumn) || engine.ClassOf(failure) == engine.Transient || ctx.Err() != nil:
		return failure
	}
	// The server compiles a branch that it does not take.
	compiled := table.Query.Within("IF 1 = 0 BEGIN ", "END").Statement(c.dialect)
	if _, err := c.Session.Exec(ctx, compiled); err != nil {
		return err
	}
	return engine.NotSubquery(failure)
}

// Nothing tells whether a result has masked values, so any that this user cannot see count.
const collationsQuery = `
SELECT COALESCE(collation_name, N''), COALESCE(CONVERT(int, COLLATIONPROPERTY(collation_name, 'CodePage')), 0),
	CASE WHEN HAS_PERMS_BY_NAME(NULL, 'DATABASE', 'UNMASK') = 0 AND EXISTS (SELECT 1 FROM sys.columns c WHERE c.is_masked = 1) THEN 1 ELSE 0 END
FROM sys.dm_exec_describe_first_result_set(@p1, @p2, 0) WHERE is_hidden = 0 ORDER BY column_ordinal`

// describeCollations adds what a key's placeholder needs to find text in any code page.
func (c *conn) describeCollations(ctx context.Context, table *engine.Table, shape engine.Statement) error {
	if c.babelfish {
		return nil // It has no such function, and holds all text as Unicode.
	}
	var declared []string
	for i, arg := range shape.Args {
		own, _ := arg.Column.Native.(parameter)
		declared = append(declared, fmt.Sprintf("@p%d %s", i+1, own.declared))
	}
	found, err := sqlconn.Select(ctx, c.Session, func(n *native) []any { return []any{&n.collation, &n.codePage, &n.masked} },
		collationsQuery, shape.SQL, strings.Join(declared, ", "))
	if engine.ClassOf(err) == engine.Transient {
		return err
	}
	if err != nil || len(found) != len(table.Columns) {
		return engine.Unavailable("the server does not tell its collations")
	}
	for i, column := range table.Columns {
		own := nativeOf(column)
		own.collation, own.codePage, own.masked = found[i].collation, found[i].codePage, found[i].masked
		table.Columns[i] = own.column(column.Name, true)
	}
	return nil
}

// RunQuery implements engine.QueryRunner.
func (c *conn) RunQuery(ctx context.Context, statements []engine.Statement, describe func([]engine.Column) error, visit func(value.Row) error) error {
	// With an argument a batch has a scope of its own, at whose end its settings and
	// temporary tables go. With a line's end, the driver takes no word for a procedure.
	batch := statements[len(statements)-1]
	if batch.SQL += "\n"; len(batch.Args) == 0 {
		batch.Args = []engine.Arg{{Column: &engine.Column{}}}
	}
	return c.Run(ctx, batch, results{decoded: true}, describe, visit)
}
