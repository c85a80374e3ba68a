package compare

import (
	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/state/ledger"
	"github.com/rowferry/rowferry/internal/target/stage"
	"github.com/rowferry/rowferry/internal/transform/convert"
)

// refusals are a segment's rows that the target's server would not load. That
// shows only after they have been counted and given entries.
type refusals struct {
	*Pair
	keys value.Keys
	ops  []stage.Op
}

func (p *Pair) allowRefusals(writer *stage.Writer) *refusals {
	r := &refusals{Pair: p}
	if p.Rejects.Max == 0 {
		return r
	}
	writer.Refuse = func(op stage.Op, row value.Row, bad *convert.MisfitError) error {
		if op == stage.Delete {
			return bad
		}
		r.keys.Add(value.Key(nil).AppendColumns(row, p.Mapping.Key))
		r.ops = append(r.ops, op)
		return p.Rejects.Add(bad, p.SpellRefused(row))
	}
	return r
}

// amend makes a segment's next state that of rows which were rejected.
func (r *refusals) amend(next *ledger.Summary, layer *ledger.Layer) {
	if len(r.ops) == 0 {
		return
	}
	next.Provisional = true
	for _, op := range r.ops {
		if op == stage.Insert {
			next.Found.Inserted--
			next.Absent++
		} else {
			next.Found.Updated--
		}
	}
	if len(r.Mapping.Key) == 0 {
		next.Sum = unmatchable
		return
	}
	converter, amended := r.Mapping.Converter(), 0
	for i := range layer.Put.Items {
		key, err := converter.TargetKey(layer.Put.Keys.At(i))
		at := r.keys.Find(key)
		if err != nil || at < 0 {
			continue
		}
		entry := &layer.Put.Items[i]
		next.Sum -= entry.Fingerprint
		entry.Fingerprint, entry.Content = unmatchable, ledger.Unknown
		if r.ops[at] == stage.Insert {
			entry.Content = ledger.Absent
		}
		amended++
	}
	if amended < len(r.ops) {
		r.incomplete.Store(true)
	}
}
