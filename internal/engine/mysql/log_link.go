package mysql

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"net"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/engine/watch"
)

const (
	firstOffset = 4
	// A buffer that one large event has stretched beyond this is not kept.
	mostKeptBytes = 8 << 20
	// mostIdling is how long a server may send only heartbeats while it owes us events.
	mostIdling = time.Minute
	// The server finds out that a reader has gone when a heartbeat fails.
	linkSetup = `SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', @mariadb_slave_capability = 4,
		@master_heartbeat_period = 2000000000, @source_heartbeat_period = 2000000000, net_write_timeout = 86400`
)

// logLink is a connection on which the server sends the events of its binary log.
// The library's own reader would queue events without regard to their size.
type logLink struct {
	client *client.Conn
	line   *watch.Line
	socket *endedSocket
	packet []byte
	// checksummed says whether the current file's events end in a checksum.
	checksummed bool
	// reached follows the last event, and began precedes it.
	began, reached mark
	event          logEvent
}

// logEvent is valid until the next is read.
type logEvent struct {
	replication.EventHeader
	body []byte
}

// endedSocket ends a read with its context. It is below the buffer because
// watching a context costs more than decoding a row.
type endedSocket struct {
	net.Conn
	ctx context.Context
}

func (s *endedSocket) Read(p []byte) (int, error) {
	defer context.AfterFunc(s.ctx, func() { _ = s.Close() })()
	return s.Conn.Read(p)
}

// link asks for the log from a mark on, and reads as far as the description of its file.
func (c *conn) link(ctx context.Context, meter *engine.Meter, stem string, from mark, flags uint16) (*logLink, error) {
	server := c.db.server()
	// The server sends heartbeats while it works or waits, so silence is always a stall.
	server.Working = func(string) string { return "SELECT 0" }
	config, k := c.db.config, &logLink{line: c.db.watch.Stream(server)}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := meter.Watch(k.line.Carry(new(net.Dialer).DialContext(ctx, network, address)))
		if err != nil {
			return nil, err
		}
		k.socket = &endedSocket{Conn: socket, ctx: ctx}
		return k.socket, nil
	}
	login, cancel := context.WithTimeout(ctx, c.db.connectTimeout)
	defer cancel()
	var err error
	k.client, err = client.ConnectWithDialer(login, config.Net, config.Addr, config.User, config.Passwd, "", dial, func(link *client.Conn) error {
		// The library cannot fall back to clear text, so it does as this connection did.
		if c.encrypted {
			link.SetTLSConfig(config.TLS)
		}
		name, program, _ := strings.Cut(config.ConnectionAttributes, ":")
		link.SetAttributes(map[string]string{name: program})
		if c.db.compress {
			if err := link.SetCapability(protocol.CLIENT_COMPRESS); err != nil {
				return err
			}
		}
		return link.SetCollation("utf8mb4_general_ci")
	})
	if err == nil {
		err = k.request(ctx, stem, from, flags)
	} else {
		err = k.failure(ctx, err)
	}
	if err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

// Texts implements engine.TextQuerier, for statements that give one field at most.
func (k *logLink) Texts(ctx context.Context, sql string) ([][]string, error) {
	k.socket.ctx = ctx
	result, err := k.client.Execute(sql)
	if err != nil {
		return nil, k.failure(ctx, err)
	}
	if !result.HasResultset() {
		return nil, nil
	}
	field, err := result.GetString(0, 0)
	return [][]string{{strings.Clone(field)}}, err
}

func (k *logLink) request(ctx context.Context, stem string, from mark, flags uint16) error {
	if err := k.line.Start(ctx, k); err != nil {
		return err
	}
	if _, err := k.Texts(ctx, linkSetup); err != nil {
		return err
	}
	if from.offset > math.MaxUint32 {
		// The request has no room for such an offset, so the reader has to skip.
		from.offset = firstOffset
	}
	request := binary.LittleEndian.AppendUint32([]byte{0, 0, 0, 0, protocol.COM_BINLOG_DUMP}, uint32(from.offset))
	request = binary.LittleEndian.AppendUint16(request, flags)
	// The server drops a replica when another comes with its ID. People choose small ones.
	request = binary.LittleEndian.AppendUint32(request, rand.Uint32()|1<<31)
	k.client.ResetSequence()
	if err := k.client.WritePacket(append(request, fileName(stem, from.file)...)); err != nil {
		return k.failure(ctx, err)
	}
	for {
		if event, err := k.read(ctx); err != nil || event.EventType == replication.FORMAT_DESCRIPTION_EVENT {
			return err
		}
	}
}

// birthOf gives the second in which a mark's file was begun.
func (c *conn) birthOf(ctx context.Context, meter *engine.Meter, stem string, at mark) (uint32, error) {
	// Without the flag, the session would outlast the connection by some heartbeats.
	k, err := c.link(ctx, meter, stem, at, replication.BINLOG_DUMP_NON_BLOCK)
	if err != nil {
		return 0, err
	}
	k.close()
	return k.reached.born, nil
}

func (k *logLink) close() { k.line.Close() }

func (k *logLink) failure(ctx context.Context, err error) error {
	server, told := errors.AsType[*protocol.MyError](err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case !told:
		return &engine.Error{Class: engine.Transient, Err: fmt.Errorf("the connection for the binary log failed: %w", k.line.Explain(err))}
	case server.Code == logUnreadable:
		return engine.Lost("the binary log has been purged, reset or damaged: %s", server.Message)
	default:
		return fmt.Errorf("reading the binary log: %w", (&serverError{server.Code, server.Message}).classified())
	}
}

var errLogEnded = &engine.Error{Class: engine.Transient, Err: errors.New("the server has stopped sending its binary log")}

// read gives the next event other than a heartbeat. It is called only when one is due.
func (k *logLink) read(ctx context.Context) (*logEvent, error) {
	k.socket.ctx = ctx
	var idleSince time.Time
	for {
		packet, err := k.client.ReadPacketReuseMem(kept(k.packet))
		switch k.packet = packet; {
		case err != nil:
			return nil, k.failure(ctx, err)
		case len(packet) > 3 && packet[0] == protocol.ERR_HEADER:
			return nil, k.failure(ctx, k.client.HandleErrorPacket(packet))
		case len(packet) == 0 || packet[0] != protocol.OK_HEADER:
			return nil, errLogEnded
		}
		if err := k.event.Decode(packet[1:]); err != nil {
			return nil, k.damaged()
		}
		switch kind := k.event.EventType; {
		case kind != replication.HEARTBEAT_EVENT && kind != replication.HEARTBEAT_LOG_EVENT_V2:
			return &k.event, k.accept(packet[1:])
		case idleSince.IsZero():
			idleSince = time.Now()
		case time.Since(idleSince) > mostIdling:
			return nil, errLogEnded
		}
	}
}

// accept checks an event, and moves past it.
func (k *logLink) accept(whole []byte) error {
	event, end := &k.event, len(whole)-replication.BinlogChecksumLength
	switch {
	case event.EventType == replication.FORMAT_DESCRIPTION_EVENT:
		k.checksummed, k.reached.born = whole[end-1] == byte(replication.BINLOG_CHECKSUM_ALG_CRC32), event.Timestamp
	case !k.checksummed:
		end = len(whole)
	case event.EventType != replication.MARIADB_START_ENCRYPTION_EVENT && crc32.ChecksumIEEE(whole[:end]) != binary.LittleEndian.Uint32(whole[end:]):
		return k.damaged()
	}
	if end < replication.EventHeaderSize {
		return k.damaged()
	}
	event.body, k.began = whole[replication.EventHeaderSize:end], k.reached
	switch {
	case event.EventType == replication.ROTATE_EVENT:
		body := cursor{data: event.body}
		offset := body.number(8)
		_, next, err := markAt(string(body.data), "0")
		if err != nil {
			return k.damaged()
		}
		k.reached = mark{file: next.file, offset: offset}
	case event.LogPos != 0:
		// The header has only the low half of the offset.
		end := k.reached.offset + uint64(event.EventSize)
		k.reached.offset = max(k.reached.offset, end+uint64(int32(event.LogPos-uint32(end))))
		k.began.offset = k.reached.offset - uint64(event.EventSize)
	case event.EventType != replication.FORMAT_DESCRIPTION_EVENT && event.EventType != replication.MARIADB_START_ENCRYPTION_EVENT &&
		event.Flags&replication.LOG_EVENT_ARTIFICIAL_F == 0:
		// MariaDB 11.4 gives no offsets within a transaction.
		k.reached.offset += uint64(event.EventSize)
	}
	return nil
}

func (k *logLink) damaged() error {
	return engine.Lost("file %d of the binary log has an event that cannot be read, near offset %d", k.reached.file, k.reached.offset)
}
