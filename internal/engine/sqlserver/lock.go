package sqlserver

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/rowferry/rowferry/internal/engine"
)

const (
	takeLock    = "EXEC @status = sp_getapplock @Resource = @p1, @LockMode = 'Exclusive', @LockOwner = 'Session', @LockTimeout = 0"
	releaseLock = "EXEC sp_releaseapplock @Resource = @p1, @LockOwner = 'Session'"
)

func (db *database) TryLock(ctx context.Context, name string) (unlock func(), ok bool, err error) {
	db.mutex.Lock()
	defer db.mutex.Unlock()
	// Long names are cut short, and Babelfish has one set of locks for all databases.
	resource := fmt.Sprintf("rowferry %x", xxh3.HashString(db.origin.Database+" "+name))
	// A cancelled call could spoil the connection, and free the other locks early.
	ctx = context.WithoutCancel(ctx)
	var status int32
	if _, err := db.control.Conn.ExecContext(ctx, takeLock, resource, sql.Named("status", sql.Out{Dest: &status})); err != nil {
		return nil, false, db.control.Classify(err)
	}
	if status < 0 {
		if db.babelfish {
			// It stacks up refusals until an error clears them, and the fifth crashes the server.
			_ = engine.ExecAll(ctx, db.control, "SELECT 1 / 0")
		}
		return nil, false, nil
	}
	return func() {
		db.mutex.Lock()
		defer db.mutex.Unlock()
		// If this fails the connection is gone, and the lock with it.
		_, _ = db.control.Conn.ExecContext(ctx, releaseLock, resource)
	}, true, nil
}
