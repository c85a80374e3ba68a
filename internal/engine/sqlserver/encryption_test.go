package sqlserver

import (
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestEncryptionIsAskedForAndDoneWithoutOnlyByDefault(t *testing.T) {
	// The mirror has no encryption. A connection that insists on it therefore ends before its login.
	for options, want := range map[string]struct {
		connections int64
		opens       bool
	}{
		"": {2, true}, "&encrypt=false": {1, true}, "&encrypt=true": {1, false}, "&TrustServerCertificate=false": {1, false},
	} {
		var connections atomic.Int64
		url := listen(t, func(client net.Conn) {
			connections.Add(1)
			new(mirror).serve(client)
		})
		config, err := parseURL(strings.TrimSuffix(url, "&encrypt=disable") + options)
		must(t, err)
		c, err := (&database{settings: config}).connectFirst(t.Context())
		if err == nil {
			must(t, c.Close())
		}
		if (err == nil) != want.opens || connections.Load() != want.connections {
			t.Errorf("%q: got %v after %d connections, want %+v", options, err, connections.Load(), want)
		}
	}
}

// Nothing is dialled here.
func TestClearTextIsToldOnlyBeyondThisMachine(t *testing.T) {
	var told []string
	for _, options := range []string{"", "encrypt=true", "encrypt=false", "encrypt=disable"} {
		for _, address := range []string{"192.0.2.1", "127.0.0.1", "::1"} {
			config, err := parseURL("sqlserver://db.example?" + options)
			must(t, err)
			if db := (&database{settings: config, peer: &net.TCPAddr{IP: net.ParseIP(address)}}); len(db.Notices()) > 0 {
				told = append(told, options+" to "+address)
			}
		}
	}
	if want := []string{"encrypt=false to 192.0.2.1", "encrypt=disable to 192.0.2.1"}; !slices.Equal(told, want) {
		t.Errorf("got notices for %q, want %q", told, want)
	}
}
