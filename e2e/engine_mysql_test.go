package e2e

import (
	"fmt"
	"strings"

	"github.com/rowferry/rowferry/internal/testing/enginetest"
	"github.com/rowferry/rowferry/internal/testing/testdb"
)

var (
	mariadb = register(testdb.OpenMariaDB, mysqlFamily("mariadb", "utf8mb4_nopad_bin"))
	mysql   = register(testdb.OpenMySQL, mysqlFamily("mysql", "utf8mb4_0900_bin"))
)

func mysqlFamily(name, exactCollation string) *enginetest.Engine {
	var turn enginetest.Turn
	if name == "mariadb" {
		turn = enginetest.SecondTurn
	}
	return &enginetest.Engine{
		Name:         name,
		Sibling:      name == "mysql",
		Turn:         turn,
		Methods:      []enginetest.Method{enginetest.Hash, enginetest.Scan},
		Capabilities: []enginetest.Capability{enginetest.StrictTypes, enginetest.EmptyText, enginetest.Snapshots},
		Placeholder:  func(int) string { return "?" },
		Quote:        func(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" },
		Types: map[enginetest.Type]string{
			enginetest.Int:            "int",
			enginetest.BigInt:         "bigint",
			enginetest.Identity:       "int AUTO_INCREMENT",
			enginetest.Bool:           "boolean",
			enginetest.Float:          "double",
			enginetest.Decimal:        "decimal(9,2)",
			enginetest.WideDecimal:    "decimal(38,10)",
			enginetest.Text:           "mediumtext",
			enginetest.ShortText:      "varchar(7)",
			enginetest.LineText:       "varchar(40)",
			enginetest.Code:           "varchar(200) COLLATE " + exactCollation,
			enginetest.CaseBlindCode:  "varchar(200) COLLATE utf8mb4_general_ci",
			enginetest.Bytes:          "blob",
			enginetest.UUID:           "char(36)", // MariaDB's own type refuses some
			enginetest.Date:           "date",
			enginetest.Timestamp:      "datetime(6)",
			enginetest.MilliTimestamp: "datetime(3)",
			enginetest.Instant:        "timestamp(6)",
		},
		KeyTypes: map[enginetest.Type]string{enginetest.Bytes: "varbinary(200)", enginetest.Text: "varchar(200) COLLATE " + exactCollation},
		Holds: func(typ enginetest.Type, sample string) bool {
			return typ != enginetest.Instant || (sample >= "1970-01-01 00:00:01" && sample < "2038-01-19 03:14:08")
		},
		Literal: func(typ enginetest.Type, text string) string {
			if typ == enginetest.Instant {
				return strings.TrimSuffix(text, "+00:00")
			}
			return text
		},
		Catalog: enginetest.Catalog{
			Tables: "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE'",
			ColumnTypes: `SELECT CONCAT_WS(' ', column_type, collation_name) FROM information_schema.columns
				WHERE table_schema = DATABASE() AND table_name = ? ORDER BY ordinal_position`,
			Indexes: `SELECT GROUP_CONCAT(column_name ORDER BY seq_in_index) FROM information_schema.statistics
				WHERE table_schema = DATABASE() AND table_name = ? AND index_name <> 'PRIMARY' GROUP BY index_name`,
			// The server's list of transactions is cached, so this counts every running statement as a transaction.
			OpenTransactions: "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND command <> 'Sleep' AND id <> CONNECTION_ID()",
		},
		Audit: func(table, event string) []string {
			return []string{fmt.Sprintf("CREATE TRIGGER audit_%[1]s_%[2]s AFTER %[2]s ON %[1]s FOR EACH ROW INSERT INTO audit_log VALUES ('%[2]s')", table, event)}
		},
	}
}
