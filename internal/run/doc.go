// Package run carries out a job: it plans the streams, stages their changes and
// publishes them, in one transaction for each target database.
//
// Four types nest, and each can reach the one above it:
//
//	run      one command
//	round    one snapshot of the sources; needs, retries and following make more
//	attempt  all that a round writes to one database, which fails as a whole
//	stream   one source table on its way to one target table
//
// A phase is a method of an attempt or a stream. Start at sync.go, which lists
// them in order; each.go takes the attempts and streams through them. The files:
//
//	Commands       sync, follow, diff, reset, rollback, history, survey; options, result
//	Rounds         needs, route, retry, credit, abandon
//	Databases      database, limits, lender, claim, stored, companions
//	The source     plan, provenance, omissions, heirs, input, peek, file, source, key, window, segments
//	Steps          steps, params, masks, lookups, respell
//	The target     target, create, evolve, rehearse, leftovers, retain, hooks
//	Staging        trust, verify, rebuild, stage, detail
//	Publishing     guard, publish, checksum, triggers, settle, swap, rejects
//	Change logs    tap, trail, handover, unlogged, retried, gaps, readers, tails
//	Other workers  crew, hand
package run
