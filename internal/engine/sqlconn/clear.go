package sqlconn

import "net"

// ClearText gives the notice for a connection that is not encrypted, or none if it stays on this machine.
// The advice says how the user can have it encrypted.
func ClearText(peer net.Addr, advice string) []string {
	if tcp, ok := peer.(*net.TCPAddr); !ok || tcp.IP.IsLoopback() {
		return nil
	}
	return []string{"rows cross the network in clear text; " + advice}
}
