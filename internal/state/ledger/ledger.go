package ledger

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/source/segment"
)

// A segment's layers are flattened into one when reading them would cost much
// more than reading that one.
const (
	mostLayers = 16
	// The layers may change one in this many of the segment's entries.
	layerShare = 3
)

// Ledger is one stream's state. Different segments may be worked on at once.
type Ledger struct {
	Header
	// Stored is the header as the last run left it.
	Stored Header
	// OverlappingIDs are the other streams whose rows this one may write.
	OverlappingIDs []int64

	layers   layerStore
	backlog  backlog
	mutex    sync.Mutex
	segments map[int64]*Segment
	lookups  []LookupRecord
}

// Load reads the segments' summaries, and checks that they cover every key.
func (l *Ledger) Load(ctx context.Context, conn engine.Conn) error {
	l.segments, l.lookups = map[int64]*Segment{}, nil
	newest, pending, damaged := map[int64]int64{}, map[int64]*Summary{}, false
	err := l.layers.summaries(ctx, conn, func(id, version int64, sealed []byte) error {
		summary, err := unseal[Summary](sealed)
		switch {
		case err != nil || version > l.Version+1:
			damaged = true
		case summary.LookupRules != "":
			l.lookups = append(l.lookups, LookupRecord{id: id, Basis: summary.Basis, Rules: summary.LookupRules})
		case version > l.Version:
			pending[id] = &summary
		case version >= newest[id]:
			l.segments[id], newest[id] = &Segment{ID: id, Summary: summary}, version
		}
		return nil
	})
	for id, s := range l.segments {
		s.Pending = pending[id]
	}
	if _, whole := l.Ranged(); err == nil && (damaged || !whole) {
		return ErrDamaged
	}
	return err
}

// Segments gives the segments, in no particular order.
func (l *Ledger) Segments() []*Segment {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return slices.Collect(maps.Values(l.segments))
}

// Ranged gives the segments that have a range, in key order, and whether they
// cover every key once.
func (l *Ledger) Ranged() (ordered []*Segment, whole bool) {
	segments := slices.DeleteFunc(l.Segments(), func(s *Segment) bool { return s.TargetOnly })
	ranges := make([]segment.Range, len(segments))
	for i, s := range segments {
		ranges[i] = s.Range
	}
	order, whole := segment.Chain(ranges)
	for _, i := range order {
		ordered = append(ordered, segments[i])
	}
	return ordered, whole
}

// InOrder gives the ranged segments in order, and then the target-only ones.
func (l *Ledger) InOrder() []*Segment {
	ranged, _ := l.Ranged()
	return append(ranged, slices.DeleteFunc(l.Segments(), func(s *Segment) bool { return !s.TargetOnly })...)
}

// Entries reads a segment's published entries into a reused buffer.
func (l *Ledger) Entries(ctx context.Context, target engine.Lender, s *Segment, into *Entries) error {
	into.Reset()
	if s.Rows == 0 {
		return nil
	}
	pile, left := stack{entries: into}, s.Layers+1
	err := target.With(ctx, func(conn engine.Conn) error {
		return l.layers.layers(ctx, conn, s.ID, l.Version, func(blob []byte) error {
			left--
			return pile.add(blob, left == 0)
		})
	})
	if err == nil && (left != 0 || into.Digest() != s.Digest) {
		return ErrDamaged
	}
	return err
}

func (l *Ledger) apply(ctx context.Context, target engine.Lender, change edit) error {
	change, due := l.backlog.join(change)
	if !due {
		return nil
	}
	return target.With(ctx, func(conn engine.Conn) error { return l.layers.apply(ctx, conn, change) })
}

// Fence fails if the stream has been taken over. A run that takes it over waits for the caller's transaction.
func (l *Ledger) Fence(ctx context.Context, conn engine.Conn) error {
	return l.layers.apply(ctx, conn, edit{})
}

// Fenced runs work in a transaction that begins with a Fence.
func (l *Ledger) Fenced(ctx context.Context, conn engine.Conn, work func() error) error {
	return conn.Transact(ctx, func() error {
		if err := l.Fence(ctx, conn); err != nil {
			return err
		}
		return work()
	})
}

// Save stores the header.
func (l *Ledger) Save(ctx context.Context, target engine.Lender) error {
	return l.apply(ctx, target, edit{header: &l.Header})
}

// Clear drops every segment. The ledger is not used again until a header with a
// Definition is saved.
func (l *Ledger) Clear(ctx context.Context, target engine.Lender) error {
	l.GiveUpEntries()
	return l.DropSegments(ctx, target)
}

// DropSegments keeps the header's Definition. Until new segments cover every key, Load finds the ledger damaged.
func (l *Ledger) DropSegments(ctx context.Context, target engine.Lender) error {
	l.segments, l.lookups = map[int64]*Segment{}, nil
	return l.apply(ctx, target, edit{header: &l.Header, clear: true})
}

// Fact is a segment as the target holds it now.
type Fact struct {
	Summary
	Entries *Entries
}

// Replace puts other segments in the place of some, with immediate effect. It changes only how the
// ledger describes the target as it is. A change of the target's rows goes through Propose.
func (l *Ledger) Replace(ctx context.Context, target engine.Lender, old []*Segment, facts ...Fact) ([]*Segment, error) {
	change := edit{remove: []removal{{ids(old), 0, math.MaxInt64}}}
	made := make([]*Segment, len(facts))
	for i, fact := range facts {
		layer := &Layer{}
		if fact.Entries != nil {
			layer.Put, fact.Digest, fact.Absent = *fact.Entries, fact.Entries.Digest(), fact.Entries.absent()
		}
		made[i] = &Segment{ID: NewID(), Summary: fact.Summary}
		change.add = append(change.add, storedLayer{made[i].ID, l.Version, fact.Summary, layer.encode()})
	}
	if err := l.apply(ctx, target, change); err != nil {
		return nil, err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, s := range old {
		delete(l.segments, s.ID)
	}
	for _, s := range made {
		l.segments[s.ID] = s
	}
	return made, nil
}

// Propose marks a segment as staged, with the layer that publishing will put on
// its entries.
func (l *Ledger) Propose(ctx context.Context, target engine.Lender, s *Segment, next Summary, entries *Entries, layer *Layer) error {
	next.Layers, next.LayerEntries = s.Layers+1, s.LayerEntries+layer.Len()
	if next.Layers > mostLayers || layerShare*next.LayerEntries >= len(entries.Items) {
		next.Layers, next.LayerEntries, layer = 0, 0, layer.flatten(entries)
	}
	err := l.apply(ctx, target, edit{add: []storedLayer{{s.ID, l.Version + 1, next, layer.encode()}}})
	if err == nil {
		l.setPending(s, &next)
	}
	return err
}

func (l *Ledger) setPending(s *Segment, pending *Summary) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	s.Pending = pending
}

// LeadingTags gives the tags of the segments' pending work in key order, up to the first segment that has none. The others may be worked on meanwhile.
func (l *Ledger) LeadingTags() (tags []int64) {
	ordered, _ := l.Ranged()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, s := range ordered {
		if s.Pending == nil {
			break
		}
		tags = append(tags, s.Pending.Tag)
	}
	return tags
}

// Withdraw takes back the pending work of those segments that have any.
func (l *Ledger) Withdraw(ctx context.Context, target engine.Lender, segments ...*Segment) error {
	var pending []int64
	for _, s := range segments {
		if s.Pending != nil {
			pending = append(pending, s.ID)
			l.setPending(s, nil)
		}
	}
	if len(pending) == 0 {
		return nil
	}
	return l.apply(ctx, target, edit{remove: []removal{{pending, l.Version + 1, math.MaxInt64}}})
}

// Publish makes the pending layers count and stores the header, in the
// transaction that applies their rows.
func (l *Ledger) Publish(ctx context.Context, conn engine.Conn) error {
	var flattened, spent []int64
	for id, s := range l.segments {
		switch {
		case s.TargetOnly:
			spent = append(spent, id)
			delete(l.segments, id)
		case s.Pending != nil:
			s.Summary = *s.Pending
			s.Pending = nil
			if s.Layers == 0 {
				flattened = append(flattened, id)
			}
		}
	}
	l.Version++
	return l.apply(ctx, engine.Held{Conn: conn}, edit{header: &l.Header, remove: []removal{{flattened, 0, l.Version - 1}, {spent, 0, l.Version}}})
}

// Close frees what a dry run kept.
func (l *Ledger) Close() error { return l.layers.close() }

func ids(segments []*Segment) []int64 {
	list := make([]int64, len(segments))
	for i, s := range segments {
		list[i] = s.ID
	}
	return list
}
