package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/rowferry/rowferry/internal/engine"
)

// namingPath is the search_path under which values of regclass and the like are printed and parsed, so that
// a text means one object to every login. The session keeps its own path, by which the user's SQL is read.
const namingPath = "public"

const (
	enterNamingPath = "set_config('search_path', '" + namingPath + "', true)"
	leaveNamingPath = "set_config('search_path', NULL, true)"
)

func namesByPath(column engine.Column) bool { return nativeOf(column).namesByPath }

// onNamingPath has a cast made under that path, if it matters. The server works out a select list
// from left to right, and neither merges nor prunes one that calls a volatile function.
func (n native) onNamingPath(cast string) string {
	if !n.namesByPath {
		return cast
	}
	return fmt.Sprintf("(SELECT _rf_named FROM (SELECT %s, %s AS _rf_named, %s) _rf_path)", enterNamingPath, cast, leaveNamingPath)
}

// naming runs a load under that path, if it matters to any of its columns.
func (c *conn) naming(ctx context.Context, columns []engine.Column, load func() error) error {
	if !slices.ContainsFunc(columns, namesByPath) {
		return load()
	}
	return c.Transact(ctx, func() error {
		if err := c.run(ctx, "SELECT "+enterNamingPath); err != nil {
			return err
		}
		if err := load(); err != nil {
			return err
		}
		return c.run(ctx, "SELECT "+leaveNamingPath)
	})
}

// refuseOtherPath is for the result of a query that runs untouched, which has no select list of ours.
func (c *conn) refuseOtherPath(ctx context.Context, columns []engine.Column) error {
	at := slices.IndexFunc(columns, namesByPath)
	if at < 0 {
		return nil
	}
	var usual bool
	err := c.pgx.QueryRow(ctx, "SELECT array_remove(current_schemas(false), 'pg_catalog') = ARRAY[$1::name]", namingPath).Scan(&usual)
	if err != nil || usual {
		return classify(err)
	}
	return fmt.Errorf("column %s is of type %s, whose text depends on search_path; cast it to text, or start the query with SET search_path = %s",
		columns[at].Name, columns[at].Declared, namingPath)
}
