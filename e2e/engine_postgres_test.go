package e2e

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rowferry/rowferry/internal/testing/enginetest"
	"github.com/rowferry/rowferry/internal/testing/testdb"
)

var postgres = register(testdb.OpenPostgres, &enginetest.Engine{
	Name:         "postgres",
	Turn:         enginetest.FirstTurn,
	Methods:      []enginetest.Method{enginetest.Version, enginetest.Hash, enginetest.Scan},
	Capabilities: []enginetest.Capability{enginetest.StrictTypes, enginetest.EmptyText, enginetest.Snapshots},
	Placeholder:  func(n int) string { return "$" + strconv.Itoa(n) },
	Quote:        doubleQuote,
	Types: map[enginetest.Type]string{
		enginetest.Int:            "integer",
		enginetest.BigInt:         "bigint",
		enginetest.Identity:       "integer GENERATED ALWAYS AS IDENTITY",
		enginetest.Bool:           "boolean",
		enginetest.Float:          "double precision",
		enginetest.Decimal:        "numeric(9,2)",
		enginetest.WideDecimal:    "numeric(38,10)",
		enginetest.Text:           "text",
		enginetest.ShortText:      "varchar(7)",
		enginetest.LineText:       "varchar(40)",
		enginetest.Code:           `text COLLATE "C"`,
		enginetest.CaseBlindCode:  "text COLLATE case_blind",
		enginetest.Bytes:          "bytea",
		enginetest.UUID:           "uuid",
		enginetest.Date:           "date",
		enginetest.Timestamp:      "timestamp",
		enginetest.MilliTimestamp: "timestamp(3)",
		enginetest.Instant:        "timestamptz",
	},
	Prerequisites: map[enginetest.Type]string{
		enginetest.CaseBlindCode: "CREATE COLLATION IF NOT EXISTS case_blind (provider = icu, locale = '@colStrength=secondary', deterministic = false)",
	},
	Catalog: enginetest.Catalog{
		Tables: "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()",
		ColumnTypes: `SELECT format_type(atttypid, atttypmod) FROM pg_attribute
			WHERE attrelid = quote_ident($1)::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,
		Indexes: `SELECT (SELECT string_agg(pg_get_indexdef(indexrelid, n, true), ',' ORDER BY n) FROM generate_series(1, indnatts) n)
			FROM pg_index WHERE indrelid = quote_ident($1)::regclass AND NOT indisprimary`,
		OpenTransactions: `SELECT pid FROM pg_stat_activity
			WHERE datname = current_database() AND backend_type = 'client backend' AND xact_start IS NOT NULL AND pid <> pg_backend_pid()`,
	},
	Audit: func(table, event string) []string {
		return []string{
			`CREATE OR REPLACE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql
				AS 'BEGIN INSERT INTO audit_log VALUES (TG_OP); RETURN NULL; END'`,
			fmt.Sprintf("CREATE TRIGGER audit_%[2]s AFTER %[2]s ON %[1]s FOR EACH ROW EXECUTE FUNCTION audit()", table, event),
		}
	},
})

func doubleQuote(name string) string {
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}
