package step

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rowferry/rowferry/internal/base/digest"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/job"
)

// Ledgers hold the basis, so the bytes that go into it must not change. If they
// did, each user's next run would read every row again. A new setting should add
// to them only when it is used.

// Load loads the lookups and gives the plan's basis. That is a digest which changes whenever the
// same input row could give another result, apart from audit columns. Without steps it is empty.
func (p *Plan) Load(ctx context.Context) (basis string, err error) { return p.basis(ctx, nil) }

// basis leaves out the rows of some lookups.
func (p *Plan) basis(ctx context.Context, without []*lookupStep) (string, error) {
	if p.definition == "" {
		return "", nil
	}
	lines := []string{p.definition + " " + p.env.Zone.String()}
	if p.dependsOnDate {
		lines = append(lines, p.env.Started.In(p.env.Zone).Format(time.DateOnly))
	}
	if p.dependsOnStart {
		lines = append(lines, strconv.FormatInt(p.env.Started.UnixNano(), 10))
	}
	for _, j := range p.lookups {
		contents, err := j.join.Load(ctx)
		if err != nil {
			return "", err
		}
		if slices.Contains(without, j) {
			contents = j.join.Rules()
		}
		lines = append(lines, strconv.Quote(contents))
	}
	sum := sha256.Sum256([]byte(strings.Join(lines, "\n") + "\n"))
	return hex.EncodeToString(sum[:16]), nil
}

// Digest stands for some steps as they are written, whatever their parameters and their lookups' rows. Without steps it is empty.
func Digest(steps []job.Step) string {
	if len(steps) == 0 {
		return ""
	}
	return digest.Of(encodeList(steps, encodeStep))
}

// encodeStep encodes the settings that decide a step's results. It leaves out where a lookup's
// rows come from, since the URL may hold a password. The digest of those rows stands for it.
func encodeStep(step job.Step) string {
	parts := []string{
		encodeList(step.Rename, encodePairing),
		encodeList(step.Select, strconv.Quote),
		encodeList(step.Drop, strconv.Quote),
		encodeList(step.Cast, encodeCast),
		encodeList(step.Derive, encodePairing),
		strconv.Quote(step.Filter),
	}
	if step.Lookup != nil {
		parts = append(parts, encodeLookup(step.Lookup))
	}
	return strings.Join(parts, " ") + "\n"
}

func encodeLookup(lookup *job.Lookup) string {
	// For a database, File fails and leaves the settings empty.
	_, file, _ := lookup.From.Connection.File()
	return strings.Join([]string{
		encodeList(lookup.Match, encodePairing),
		encodeList(lookup.Take, encodePairing),
		strconv.Quote(string(lookup.Missing)),
		encodeList(lookup.Default, encodePairing),
		strconv.FormatBool(lookup.IgnoreCase),
		strconv.FormatBool(lookup.Trim),
		strconv.Quote(file.DecimalMark),
		strconv.Quote(file.Thousands),
		strconv.Quote(file.DateFormat),
	}, " ") + encodeChoice(lookup)
}

func encodeChoice(lookup *job.Lookup) (text string) {
	if asOf := lookup.AsOf; asOf != nil {
		text = fmt.Sprintf(" as of %q %q %q %t", asOf.Column, asOf.ValidFrom, asOf.ValidTo, asOf.Inclusive)
	}
	for _, key := range lookup.PickBy {
		text += fmt.Sprintf(" order %q %t", key.Column, key.Descending)
	}
	return text
}

func encodeList[T any](items []T, encode func(T) string) string {
	return "[" + strings.Join(engine.Map(items, encode), " ") + "]"
}

func encodePairing(p job.Pairing) string { return fmt.Sprintf("{%q %q}", p.Column, p.Value) }

func encodeCast(c job.Cast) string {
	return fmt.Sprintf("{%q %q %q %q %q %q}", c.Column, c.Type, c.Format, c.Zone, c.DecimalMark, c.Thousands)
}

// encodeParam encodes a parameter that an expression uses. A secret is represented only by its digest.
func encodeParam(param engine.Param) string {
	if param.Digest != "" {
		return param.String() + "\n"
	}
	return param.String() + "\n" + param.Written + "\n"
}

func encodeRespelling(out int, target engine.Column) string {
	return fmt.Sprintf("respell %d as %q\n", out, target.Declared)
}
