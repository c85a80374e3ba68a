package postgres

import (
	"crypto/tls"
	"net"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
)

const clearTextNotice = "it is not encrypted, so rows cross the network in clear text; turn ssl on in the server, and add sslmode=verify-full to the URL"

// settleEncryption has later connections follow the first. The default, sslmode=prefer, tries TLS and then clear text.
// After TLS none may fall back, and a lone server without it is spared the offer, which costs a process each time.
func (db *database) settleEncryption(first net.Conn) {
	config := db.config
	if _, secure := first.(*tls.Conn); secure {
		ways := append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
		ways = slices.DeleteFunc(ways, func(way *pgconn.FallbackConfig) bool { return way.TLSConfig == nil })
		config.Host, config.Port, config.TLSConfig, config.Fallbacks = ways[0].Host, ways[0].Port, ways[0].TLSConfig, ways[1:]
		return
	}
	if address, ok := first.RemoteAddr().(*net.TCPAddr); ok && !address.IP.IsLoopback() {
		db.notices = append(db.notices, clearTextNotice)
	}
	if len(config.Fallbacks) != 1 {
		return
	}
	if other := config.Fallbacks[0]; other.TLSConfig == nil && other.Host == config.Host && other.Port == config.Port {
		config.TLSConfig, config.Fallbacks = nil, nil
	}
}

// Notices implements engine.Noticer.
func (db *database) Notices() []string { return db.notices }
