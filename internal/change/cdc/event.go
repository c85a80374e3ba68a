package cdc

import (
	"encoding/binary"
	"errors"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/transform/convert"
)

// event is what a change means for one of the target's keys.
type event struct {
	place
	kind eventKind
	// arrives is set if the source had no row with the key, and inside if the row is within the window.
	arrives, inside bool
	key             value.Key
	content         uint64
	// row is the target's, or a rejection.
	row value.Packed
}

type eventKind byte

const (
	put eventKind = iota
	remove
	rejected
	// present only names a row that a truncation may remove.
	present
)

const (
	arrivesBit = 1 << (iota + 2)
	insideBit
)

func (e event) append(record value.Packed) value.Packed {
	flags := byte(e.kind)
	if e.arrives {
		flags |= arrivesBit
	}
	if e.inside {
		flags |= insideBit
	}
	record = binary.BigEndian.AppendUint64(e.place.append(append(record.Append(e.key), flags)), e.content)
	return append(record, e.row...)
}

func eventOf(record value.Packed) event {
	key, record := record.Cut()
	flags, record := record[0], record[1:]
	return event{
		place: placeOf(record), kind: eventKind(flags % arrivesBit), arrives: flags&arrivesBit != 0, inside: flags&insideBit != 0,
		key: key, content: binary.BigEndian.Uint64(record[placeSize:]), row: record[placeSize+8:],
	}
}

// rejection is a bad row, which counts only if no good one takes its place.
type rejection struct {
	bad   *convert.MisfitError
	row   string
	fatal bool
}

func (r rejection) pack() value.Packed {
	flag := func(set bool) []byte {
		if set {
			return []byte{}
		}
		return nil
	}
	return value.Packed(nil).AppendRow(value.Row{
		[]byte(r.bad.Key), []byte(r.bad.Column), []byte(r.bad.Declared), []byte(r.bad.Err.Error()), []byte(r.row), flag(r.bad.InStep), flag(r.fatal),
	})
}

func (p *Pipeline) setAside(packed value.Packed) error {
	texts := make(value.Row, packed.Fields())
	packed.Unpack(texts)
	bad := &convert.MisfitError{
		Tables: p.Mapping.Tables, Key: string(texts[0]), Column: string(texts[1]), Declared: string(texts[2]), Err: errors.New(string(texts[3])), InStep: texts[5] != nil,
	}
	if texts[6] != nil {
		return bad
	}
	return p.Rejects.Add(bad, string(texts[4]))
}
