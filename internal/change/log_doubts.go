package change

import (
	"cmp"
	"context"
	"time"

	"github.com/rowferry/rowferry/internal/state/ledger"
)

// verdict says whether the log alone leads from a target's rows to its source's.
type verdict struct {
	// doubt says why the tables have to be compared. It is empty if they do not.
	doubt string
	// resumable is set if the log can be read from the checkpoint, which may be so in spite of a doubt.
	resumable bool
	// gap is the doubt as a history or a changelog records it. It is empty if only the target's rows are in doubt, and no change is missing.
	gap string
	// retries is set if the stored rejects are tried again by their keys.
	retries bool
}

// compares reports whether the stream is left to the Survey.
func (s *logStream) compares() bool { return s.verdict.doubt != "" }

func (s *logStream) judgeCheckpoint(ctx context.Context) (err error) {
	s.verdict, err = s.judge(ctx)
	return err
}

func (s *logStream) judge(ctx context.Context) (v verdict, err error) {
	header := s.header()
	// Where DDL commits, a run can be killed between giving a new table its name and settling its ledger.
	unsettled := header.Phase == ledger.Building && s.Table.Loading() == nil
	if s.Table.Published() == nil || (header.Phase != ledger.Settled && !unsettled) || header.Checkpoint.Position == "" {
		return verdict{doubt: "it has no position in the change log yet"}, nil
	}
	if lost := cmp.Or(s.coverage.Lost, s.Group.Unusable.reason(s.Subject)); lost != "" {
		// What was found while reading the log may quote a value, so it is not stored.
		v = verdict{doubt: lost, gap: cmp.Or(s.coverage.Lost, "the logged changes could not be applied")}
		if s.Style().Repeats() {
			v.doubt += "; of a row's changes since then, only the outcome is recorded"
		}
		s.sayAboutComparison("the change log does not continue from position " + string(header.Checkpoint.Position) + ": " + v.doubt)
		return v, nil
	}
	v = verdict{resumable: true, gap: cmp.Or(s.doubtTable(), s.coverage.Stale, s.doubtRules())}
	if unsettled {
		v.gap = "its first load did not finish"
	}
	v.doubt = cmp.Or(v.gap, s.doubtRejects())
	if v.doubt == "" {
		v.doubt, v.retries, err = s.doubtTarget(ctx)
	}
	if v.doubt != "" && !s.Group.Repair {
		s.sayAboutComparison(v.doubt)
	}
	return v, err
}

func (s *logStream) sayAboutComparison(doubt string) {
	s.Env.Notices.Sayf("%s: comparing with the source's rows, because %s", s.Subject.Table, doubt)
}

// inspectionIsDue is always true for a run that does not follow the log.
func (s *logStream) inspectionIsDue() bool {
	return s.round.Follower == nil || s.round.Follower.inspectionIsDue(s.Pairing)
}

// doubtTarget does what a comparison would do besides finding changes: it notices another writer, and has the rejects tried again.
func (s *logStream) doubtTarget(ctx context.Context) (doubt string, retries bool, err error) {
	header, due := s.header(), s.inspectionIsDue()
	vouched := !s.Verifies() || !header.Checksum.IsZero()
	if header.Window.Equal(s.Plan.Reader.Window.Bounds) && vouched && !due {
		return "", false, nil
	}
	start := time.Now()
	found, err := s.Table.Inspect(ctx, true)
	if err != nil {
		return "", false, err
	}
	if follower := s.round.Follower; follower != nil && due {
		follower.noteInspection(s.Pairing, time.Since(start))
	}
	if !vouched && !s.until.IsZero() && !found.Grown && found.FormerRows == header.Rows {
		// A comparison is with the source as it is now, and would take the table past the time that was asked for.
		s.Env.Notices.Sayf("%s: its rows are verified from now on; to check the present ones, run with --repair, which does not stop at until", s.Subject.Table)
	} else if doubt := s.doubtRows(found); doubt != "" {
		return doubt, false, nil
	}
	header.Rows, header.Checksum = found.Rows, found.Checksum
	if !due || header.Rejects == "" {
		return "", false, nil
	}
	return s.doubtRetrying(ctx)
}

// doubtRetrying asks whether the stored rejects can be tried again by their keys. A log brings a rejected row only if that changes.
func (s *logStream) doubtRetrying(ctx context.Context) (doubt string, retries bool, err error) {
	stored := s.header().Rejects
	pipeline, err := s.logPipeline(ctx, false)
	if err != nil {
		return "", false, err
	}
	defer pipeline.Standing.Close()
	if !pipeline.Standing.IsWhole(stored) {
		return "its list of rejected rows is not the one that the last run left", false, nil
	}
	if !pipeline.Standing.AnyInside() {
		return "", false, nil
	}
	found, err := pipeline.FindsRejects()
	if err != nil {
		return "", false, err
	}
	// Only a reject with the kind of values that this run would store can show that its row is still the same.
	if !found || !s.Table.Rejects().Resembles(stored) {
		return "its rejected rows have to be tried again, and cannot be found in the source by their keys", false, nil
	}
	return "", true, nil
}
