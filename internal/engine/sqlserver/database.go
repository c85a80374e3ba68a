// Package sqlserver is the engine for SQL Server 2016 and later.
package sqlserver

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/engine/watch"
)

type database struct {
	dialect
	settings  settings
	watch     *watch.Watch
	origin    engine.Origin
	identity  string
	peer      net.Addr
	facts     facts
	babelfish bool

	// The control connection holds the locks. It runs nothing long, so the
	// server frees them the moment that the process ends.
	mutex   sync.Mutex
	control *conn
}

// facts are what holds for all of a database's connections.
type facts struct {
	// snapshots is set if the database allows them and the URL does not decline.
	snapshots bool
	// rowSecurity is set if the server has security policies and masks at all.
	rowSecurity bool
	// seesAll is set if the catalog hides none of the database's objects from this user.
	seesAll bool
	// unmasks is set if this user has UNMASK on the database, and copiesMasks if the URL takes masks for data.
	unmasks, copiesMasks bool
	user                 string
}

// Open implements engine.Opener.
func Open(ctx context.Context, url string, access engine.Access) (engine.Database, error) {
	wanted, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	db := &database{settings: wanted, watch: watch.Of(ctx)}
	if db.control, err = db.connectFirst(ctx); err != nil {
		return nil, err
	}
	db.peer = db.control.Peer()
	if err := db.identify(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if access != engine.Write {
		// Only a target takes locks, and connections to a source are counted.
		_ = db.control.Close()
	}
	return db, nil
}

// Azure's current servers call themselves version 12, so the version is told by
// a column that came with SQL Server 2016.
const versionProbe = "SELECT TOP (0) is_hidden FROM sys.columns"

const identityQuery = `
SELECT name, CONCAT(@@SERVERNAME, N' ', name, N' ', CONVERT(nvarchar(30), create_date, 121)), snapshot_isolation_state,
	CASE WHEN @@VERSION LIKE 'Babelfish%' THEN 1 ELSE 0 END, COALESCE(@@SERVERNAME, N''),
	CASE WHEN OBJECT_ID(N'sys.security_predicates') IS NULL THEN 0 ELSE 1 END,
	CASE WHEN HAS_PERMS_BY_NAME(QUOTENAME(name), 'DATABASE', 'VIEW DEFINITION') = 1 THEN 1 ELSE 0 END,
	CASE WHEN HAS_PERMS_BY_NAME(QUOTENAME(name), 'DATABASE', 'UNMASK') = 1 THEN 1 ELSE 0 END, USER_NAME()
FROM sys.databases WHERE name = DB_NAME()`

func (db *database) identify(ctx context.Context) error {
	err := engine.ExecAll(ctx, db.control, versionProbe)
	if hasNumber(err, unknownColumn) {
		return errors.New("the server is older than SQL Server 2016, the oldest that is supported")
	}
	if err != nil {
		return err
	}
	var state int
	err = db.control.Conn.QueryRowContext(ctx, identityQuery).Scan(
		&db.origin.Database, &db.identity, &state, &db.babelfish, &db.origin.Server, &db.facts.rowSecurity, &db.facts.seesAll, &db.facts.unmasks, &db.facts.user)
	db.facts.snapshots = state == 1 && db.settings.snapshots
	db.facts.copiesMasks = db.settings.copiesMasks
	// Babelfish stores UTF-8, so it has no halves of pairs and no UTF-16 to give.
	db.driverDecodes = db.settings.replacesSurrogates || db.babelfish
	return db.control.Classify(err)
}

func (db *database) Identity() string { return db.identity }

// Origin implements engine.Originator.
func (db *database) Origin() engine.Origin { return db.origin }

func (db *database) Writers() engine.Connector {
	return engine.Connector{Open: func(ctx context.Context) (engine.Conn, error) { return db.connect(ctx) }}
}

func (db *database) Close() error { return db.control.Close() }
