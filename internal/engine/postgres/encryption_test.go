package postgres

import (
	"crypto/tls"
	"net"
	"testing"

	"github.com/jackc/pgx/v5"
)

// unconnected has an address and no socket.
type unconnected struct {
	net.Conn
	address net.Addr
}

func (u unconnected) RemoteAddr() net.Addr { return u.address }

func TestClearTextIsNoticedOnlyOffTheMachine(t *testing.T) {
	tcp := func(ip string) net.Conn { return unconnected{address: &net.TCPAddr{IP: net.ParseIP(ip)}} }
	for name, c := range map[string]struct {
		conn            net.Conn
		noticed, secure bool
	}{
		"loopback":      {conn: tcp("127.0.0.1")},
		"IPv6 loopback": {conn: tcp("::1")},
		"socket":        {conn: unconnected{address: &net.UnixAddr{}}},
		"network":       {conn: tcp("192.0.2.1"), noticed: true},
		"TLS":           {conn: tls.Client(tcp("192.0.2.1"), nil), secure: true},
	} {
		config, err := pgx.ParseConfig("postgres://127.0.0.1/test?sslmode=prefer")
		if err != nil {
			t.Fatal(err)
		}
		db := &database{config: config}
		db.settleEncryption(c.conn)
		if (len(db.Notices()) > 0) != c.noticed || (config.TLSConfig != nil) != c.secure || len(config.Fallbacks) > 0 {
			t.Errorf("%s: got the notices %q, TLS %t and %d fallbacks", name, db.Notices(), config.TLSConfig != nil, len(config.Fallbacks))
		}
	}
}
