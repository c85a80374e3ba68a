package testdb

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// This file runs the engines' own programs on the databases of a server that this package started.

// Client prepares the command-line client. It runs the statements on its standard input, which are UTF-8, and
// stops at the first that fails. It prints each row as a line with tabs between the fields.
func (d *Database) Client(ctx context.Context) (*exec.Cmd, error) {
	if path, ok := strings.CutPrefix(d.URL, "sqlite:"); ok {
		return sqliteProgram(ctx, "-separator", "\t", path), nil
	}
	db, err := locate(d.URL)
	if err != nil {
		return nil, err
	}
	if db.Scheme == "postgres" {
		return db.postgresProgram(ctx, "psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--field-separator=\t", "--set=ON_ERROR_STOP=1")
	}
	return db.mysqlProgram(ctx, "mariadb", "mysql", "--batch", "--binary-mode", "--skip-column-names", "--default-character-set=utf8mb4"), nil
}

// Dump prepares the program that prints the definitions in a database. It leaves out rowferry's own tables.
func Dump(ctx context.Context, databaseURL string) (*exec.Cmd, error) {
	if path, ok := strings.CutPrefix(databaseURL, "sqlite:"); ok {
		return sqliteProgram(ctx, path, `SELECT sql FROM sqlite_schema WHERE name NOT LIKE '%rowferry%' AND name NOT LIKE 'sqlite%' ORDER BY name`), nil
	}
	db, err := locate(databaseURL)
	if err != nil {
		return nil, err
	}
	if db.Scheme == "postgres" {
		return db.postgresProgram(ctx, "pg_dump", "--schema-only", "--no-owner", "--exclude-table=_rowferry_*")
	}
	options := []string{"--no-data", "--compact", "--no-tablespaces", "--skip-lock-tables"}
	if db.Scheme == "mysql" {
		options = append(options, "--set-gtid-purged=OFF")
	}
	for _, own := range []string{"streams", "ledger", "runs", "rejects"} {
		options = append(options, "--ignore-table="+db.name+"._rowferry_"+own)
	}
	return db.mysqlProgram(ctx, "mariadb-dump", "mysqldump", options...), nil
}

func sqliteProgram(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "sqlite3", append([]string{"-init", os.DevNull, "-batch", "-bail"}, args...)...)
}

// located is a database on a server.
type located struct {
	*url.URL
	name, password string
}

func locate(databaseURL string) (located, error) {
	address, err := url.Parse(databaseURL)
	if err != nil {
		return located{}, fmt.Errorf("read the URL of a test database: %w", err)
	}
	password, _ := address.User.Password()
	return located{address, strings.TrimPrefix(address.Path, "/"), password}, nil
}

// login ends the arguments of every engine's programs.
func (db located) login() []string {
	return []string{"--host=" + db.Hostname(), "--port=" + db.Port(), "--user=" + db.User.Username(), db.name}
}

func (db located) postgresProgram(ctx context.Context, program string, options ...string) (*exec.Cmd, error) {
	binDir, err := postgresInstallation.binDir()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, filepath.Join(binDir, program), slices.Concat(options, db.login())...)
	cmd.Env = append(os.Environ(), "PGPASSWORD="+db.password, "PGCLIENTENCODING=UTF8", "PGSSLMODE=disable")
	return cmd, nil
}

func (db located) mysqlProgram(ctx context.Context, ofMariaDB, ofMySQL string, options ...string) *exec.Cmd {
	program, security := ofMariaDB, "--skip-ssl"
	if db.Scheme == "mysql" {
		// A mysql on PATH is often MariaDB's.
		program, security = filepath.Join(toolsDir(), "mysql-client", "bin", ofMySQL), "--get-server-public-key"
	}
	cmd := exec.CommandContext(ctx, program, slices.Concat([]string{"--no-defaults", security, "--protocol=tcp"}, options, db.login())...)
	cmd.Env = append(os.Environ(), "MYSQL_PWD="+db.password)
	return cmd
}
