package oracle

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/engine/sqlconn"
)

// administrator is the user to whom no policy applies.
const administrator = "SYS"

// These list the objects that have a policy of Virtual Private Database, and of Label Security.
// A server that lacks the second option lacks its view.
var policyQueries = []string{
	"SELECT object_owner, object_name FROM all_policies WHERE enable = 'YES' AND sel = 'YES'",
	"SELECT schema_name, table_name FROM all_sa_table_policies WHERE status = 'ENABLED'",
}

// Only the users' objects are followed, since a few of Oracle's own lead to thousands.
const dependenciesQuery = `SELECT d.referenced_owner, d.referenced_name FROM all_dependencies d, all_users u
WHERE d.owner = :1 AND d.name = :2 AND u.username = d.referenced_owner AND u.oracle_maintained = 'N'
UNION SELECT referenced_owner, referenced_name FROM all_dependencies WHERE owner = :3 AND name = :4 AND referenced_owner = 'PUBLIC'
UNION SELECT table_owner, table_name FROM all_synonyms WHERE owner = :5 AND synonym_name = :6`

const namedQuery = `SELECT owner, object_name FROM all_objects
WHERE object_type IN ('TABLE', 'VIEW', 'SYNONYM', 'FUNCTION', 'PROCEDURE', 'PACKAGE') AND object_name IN `

func nameFields(name *engine.TableName) []*string { return []*string{&name.Schema, &name.Name} }

// exempt reports whether this user has a privilege that lifts some policies.
func (c *conn) exempt(ctx context.Context, privilege string) (bool, error) {
	if c.db.user == administrator {
		return true, nil
	}
	held, err := c.values(ctx, "SELECT privilege FROM session_privs WHERE privilege = :1", privilege)
	return len(held) > 0, err
}

// guarded gives the objects that have a policy which applies to this user.
func (c *conn) guarded(ctx context.Context) (objects []engine.TableName, err error) {
	for _, query := range policyQueries {
		found, err := selectTexts(ctx, c, nameFields, query)
		if err != nil && !hasCode(err, noSuchTable) {
			return nil, err
		}
		objects = append(objects, found...)
	}
	if len(objects) == 0 {
		return nil, nil
	}
	exempt, err := c.exempt(ctx, "EXEMPT ACCESS POLICY")
	if exempt || err != nil {
		return nil, err
	}
	return objects, nil
}

// underlying gives some objects, and those that they read through views, synonyms and procedures.
func (c *conn) underlying(ctx context.Context, objects []engine.TableName) ([]engine.TableName, error) {
	all, err := sqlconn.Reachable(objects, func(name engine.TableName) ([]engine.TableName, error) {
		return selectTexts(ctx, c, nameFields, dependenciesQuery, slices.Repeat([]string{name.Schema, name.Name}, 3)...)
	})
	return slices.Collect(maps.Keys(all)), err
}

func overlap(some, others []engine.TableName) bool {
	return slices.ContainsFunc(some, func(name engine.TableName) bool { return slices.Contains(others, name) })
}

// describePolicies passes over the tables that are missing, and over ours.
func (c *conn) describePolicies(ctx context.Context, tables []*engine.Table) error {
	tables = slices.DeleteFunc(slices.Clone(tables), func(table *engine.Table) bool { return table == nil || engine.IsOwn(table.Name) })
	if len(tables) == 0 {
		return nil
	}
	guarded, err := c.guarded(ctx)
	if err != nil {
		return err
	}
	for _, table := range tables {
		read := []engine.TableName{table.Name}
		if table.View && len(guarded) > 0 {
			if read, err = c.underlying(ctx, read); err != nil {
				return err
			}
		}
		table.Filtered = overlap(read, guarded)
	}
	return nil
}

// mentionedBy gives the objects that a user's SQL may use, going by its words.
func (c *conn) mentionedBy(ctx context.Context, sql string) (objects []engine.TableName, err error) {
	for names := range slices.Chunk(namesIn(sql), mostListed) {
		marks := make([]string, len(names))
		for i := range marks {
			marks[i] = ":" + strconv.Itoa(i+1)
		}
		found, err := selectTexts(ctx, c, nameFields, namedQuery+engine.Tuple(marks), names...)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

var namePattern = regexp.MustCompile(`"[^"]+"|\pL[\pL\pN_$#]*`)

// namesIn gives each word of some SQL as the dictionary would spell it. Strings count too, since a block may run them.
func namesIn(sql string) []string {
	names := engine.Map(namePattern.FindAllString(sql, -1), func(word string) string {
		if word[0] == '"' {
			return strings.Trim(word, `"`)
		}
		return strings.ToUpper(word)
	})
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// QueryIsFiltered reports whether a policy may hide rows from a user's query.
func (c *conn) QueryIsFiltered(ctx context.Context, sql engine.SQL) (bool, error) {
	guarded, err := c.guarded(ctx)
	if err != nil || len(guarded) == 0 {
		return false, err
	}
	mentioned, err := c.mentionedBy(ctx, sql.Statement(c.db).SQL)
	if err != nil {
		return false, err
	}
	read, err := c.underlying(ctx, mentioned)
	return overlap(read, guarded), err
}
