package oracle

import (
	"context"
	"reflect"
	"strings"

	"github.com/sijms/go-ora/v2/network"

	"github.com/rowferry/rowferry/internal/engine/sqlconn"
)

// The driver has no type for a failed negotiation of native encryption.
const failedNegotiation = "advanced negotiation error"

// A server may also refuse after the negotiation: it has no algorithm in common with the driver, or finds its version weak.
var weakEncryption = []int{12268, 12269, 12650, 12660}

// connectFirst settles how all the database's connections are encrypted. By default they ask for native
// encryption, and do without it if the server will not have this driver's.
func (db *database) connectFirst(ctx context.Context) (*conn, error) {
	c, err := db.connect(ctx)
	if err == nil || db.clearURL == "" || (!strings.Contains(err.Error(), failedNegotiation) && !hasCode(err, weakEncryption...)) {
		return c, err
	}
	db.driverURL = db.clearURL
	return db.connect(ctx)
}

// noteEncryption tells the user if a connection has neither TLS nor native encryption.
func (db *database) noteEncryption(c *conn) error {
	return c.Conn.Raw(func(driverConn any) error {
		// The driver keeps to itself what it has agreed with the server.
		field := reflect.ValueOf(driverConn).Elem().FieldByName("session")
		if !field.IsValid() || field.Type() != reflect.TypeFor[*network.Session]() {
			return errUnknownDriver
		}
		if session := (*network.Session)(field.UnsafePointer()); !c.config.SSL && session.Context.AdvancedService.CryptAlgo == nil {
			db.notices = append(db.notices, sqlconn.ClearText(c.Peer(), "use TLS with ssl=true, or have native encryption allowed in the URL and on the server")...)
		}
		return nil
	})
}

// Notices implements engine.Noticer.
func (db *database) Notices() []string { return db.notices }
