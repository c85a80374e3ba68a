package oracle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/rowferry/rowferry/internal/engine"
)

// locks are rows of a table, since DBMS_LOCK needs a grant. One idle connection
// holds them all, so the server frees them the moment that the process ends.
type locks struct {
	db    *database
	mutex sync.Mutex
	// keeper creates the table and its rows, which would commit the holder's locks away.
	keeper, holder *conn
	// held has an entry for each savepoint of the holder, true until it is unlocked.
	held []bool
	// schemas are those whose tables of locks have been used.
	schemas []string
}

const (
	lockTable = "locks"
	// tableLock starts the name of the lock on a table, and its schema and name follow.
	tableLock = "table "
)

const schemaQuery = `SELECT username FROM all_users WHERE SUBSTR(:1, 1, LENGTH(username) + 1) = username || '.' ORDER BY username`

// tableFor keeps a table's lock in that table's schema, where runs meet whichever user they log in as.
func (l *locks) tableFor(ctx context.Context, name string) (engine.TableName, error) {
	schema := l.db.currentSchema
	if table, ok := strings.CutPrefix(name, tableLock); ok && !strings.HasPrefix(table, schema+".") {
		owners, err := l.keeper.values(ctx, schemaQuery, table)
		if err != nil {
			return engine.TableName{}, err
		}
		// A schema that does not exist is refused later, with its own advice.
		if len(owners) > 0 {
			schema = owners[0]
		}
	}
	if !slices.Contains(l.schemas, schema) {
		l.schemas = append(l.schemas, schema)
	}
	return engine.OwnName(l.db, schema, lockTable), nil
}

func createLockTable(table engine.TableName) string {
	return "CREATE TABLE " + quoteTable(table) + " (id NUMBER(19) PRIMARY KEY)"
}

// unusable says what a user needs to keep locks in a table.
func (l *locks) unusable(table engine.TableName, err error) error {
	if !refused(err) {
		return err
	}
	return fmt.Errorf("keeping locks in %s: %w; have its schema's owner run %s, unless that exists, and GRANT SELECT, INSERT, UPDATE ON %s TO %s",
		table, err, createLockTable(table), quoteTable(table), quote(l.db.user))
}

func (l *locks) try(ctx context.Context, name string) (unlock func(), ok bool, err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if err := l.connect(ctx); err != nil {
		return nil, false, err
	}
	// A cancelled statement would close the connection, and free the other locks early.
	ctx = context.WithoutCancel(ctx)
	table, err := l.tableFor(ctx, name)
	if err != nil {
		return nil, false, err
	}
	id, at := xxh3.HashString(name)>>1, len(l.held)
	if err := l.holder.run(ctx, fmt.Sprint("SAVEPOINT rowferry_lock_", at)); err != nil {
		return nil, false, err
	}
	// The row may be missing, and a run that is ending may drop the table in between.
	var missing error
	for range 4 {
		rows, err := l.holder.values(ctx, fmt.Sprintf("SELECT id FROM %s WHERE id = %d FOR UPDATE NOWAIT", quoteTable(table), id))
		switch {
		case len(rows) > 0:
			l.held = append(l.held, true)
			return func() { l.release(ctx, at) }, true, nil
		case hasCode(err, resourceBusy):
			return nil, false, nil
		case err != nil && !hasCode(err, noSuchTable):
			return nil, false, l.unusable(table, err)
		}
		missing = err
		if err := l.addRow(ctx, table, id, missing != nil); err != nil {
			return nil, false, l.unusable(table, err)
		}
	}
	// A table that exists, and that this user may not see, is missing every time.
	return nil, false, l.unusable(table, missing)
}

func (l *locks) connect(ctx context.Context) (err error) {
	if l.keeper == nil {
		if l.keeper, err = l.db.connect(ctx, setDDLWait(0)); err != nil {
			return err
		}
	}
	if l.holder != nil {
		return nil
	}
	if l.holder, err = l.db.connect(ctx); err != nil {
		return err
	}
	return l.holder.hold()
}

func (l *locks) addRow(ctx context.Context, table engine.TableName, id uint64, create bool) error {
	if create {
		if err := l.keeper.run(ctx, createLockTable(table)); err != nil && !hasCode(err, nameTaken) {
			return err
		}
	}
	if err := l.keeper.run(ctx, fmt.Sprintf("INSERT INTO %s (id) VALUES (%d)", quoteTable(table), id)); !hasCode(err, uniqueViolated, noSuchTable) {
		return err
	}
	return nil
}

// release frees a lock once every later one is free, which is how runs use them.
func (l *locks) release(ctx context.Context, at int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if at >= len(l.held) {
		return
	}
	if l.held[at] = false; slices.Contains(l.held[at:], true) {
		return
	}
	for at > 0 && !l.held[at-1] {
		at--
	}
	l.held = l.held[:at]
	// If this fails the connection is gone, and the locks with it.
	_ = l.holder.run(ctx, fmt.Sprint("ROLLBACK TO SAVEPOINT rowferry_lock_", at))
}

// close drops each table of locks that is the last of ours in its schema, unless other users have been granted it.
func (l *locks) close() (err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.holder != nil {
		err = l.holder.Close()
	}
	keeper := l.keeper
	if l.keeper, l.holder, l.held = nil, nil, nil; keeper == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), l.db.connectTimeout)
	defer cancel()
	for _, schema := range l.schemas {
		table := engine.OwnName(l.db, schema, lockTable)
		ours, _ := keeper.values(ctx, fmt.Sprintf("SELECT table_name FROM all_tables WHERE owner = :1 AND SUBSTR(table_name, 1, %d) = :2 AND table_name <> :3", len(engine.OwnPrefix)),
			schema, engine.OwnName(l.db, "", "").Name, engine.OwnName(l.db, "", engine.RunsTable).Name)
		if len(ours) != 1 {
			continue
		}
		grantees, failure := keeper.values(ctx, "SELECT grantee FROM all_tab_privs WHERE table_schema = :1 AND table_name = :2", schema, table.Name)
		if len(grantees) == 0 && failure == nil {
			// The server refuses while another run holds a lock, and that run then drops it.
			_ = keeper.run(ctx, "DROP TABLE "+quoteTable(table)+" PURGE")
		}
	}
	return errors.Join(err, keeper.Close())
}
