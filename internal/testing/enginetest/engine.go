// Package enginetest is the conformance suite: an engine is supported when it
// passes Run with every other engine, as source and as target.
//
// The suite knows only the user's contract. It drives the command line and
// judges a run by reading both databases itself, so that a fault in an engine
// cannot hide by being made twice.
package enginetest

import "github.com/rowferry/rowferry/internal/testing/testdb"

// Engine tells the suite how to speak to one kind of database.
type Engine struct {
	Name   string
	Server testdb.Server

	// Sibling is set if another engine in the suite runs nearly the same code, so that a sample of the scenarios will do.
	Sibling bool
	Turn    Turn
	// Methods are the detection methods of a base table, the one that auto
	// picks first.
	Methods      []Method
	Capabilities []Capability

	// Placeholder renders the nth parameter, counting from 1.
	Placeholder func(n int) string
	// Quote quotes a name. A plain lower-case name must mean the same object with and without quotes, since scenarios also
	// write such names bare.
	Quote func(name string) string
	// Argument, if set, replaces a value to bind, which is nil for NULL.
	Argument func(typ Type, argument any) any
	// Stored, if set, wraps a selected column so that the driver does not
	// reinterpret its value.
	Stored func(column string) string

	// Types has the column type for every Type.
	Types map[Type]string
	// KeyTypes has the column types to use in a key, where those in Types cannot be keys.
	KeyTypes map[Type]string
	// Holds, if set, rules out the samples that a column of Types is too narrow
	// for. The columns that rowferry creates must hold them all.
	Holds func(typ Type, sample string) bool
	// Literal, if set, respells canonical text that the server would not read.
	Literal func(typ Type, text string) string
	// Prerequisites has a repeatable statement for each type that needs one.
	Prerequisites map[Type]string

	// DatesHaveTime is set if a Date column also holds a time of day, and so is
	// a timestamp to every other engine.
	DatesHaveTime bool
	// NoLongIndexes is set if text without a limit cannot be indexed.
	NoLongIndexes bool
	// PadsBinary is set if trailing zero bytes do not tell two keys apart.
	PadsBinary bool
	// IntIsDigits is set if an Int column holds ten digits, and not 32 bits.
	IntIsDigits bool
	// NoQuotesInNames is set if a name cannot hold a double quote.
	NoQuotesInNames bool

	// SwapSettings are the keys of a target's swap that the engine needs.
	SwapSettings string

	// Unplayable gives, by a scenario's name, the reason why a stand-in server cannot be its target. UnplayableSource gives
	// the reason why it cannot be its source.
	Unplayable, UnplayableSource map[string]string

	follows bool

	Catalog Catalog
	// Audit returns the statements after which each row that event (INSERT,
	// UPDATE or DELETE) touches in table adds that word to audit_log.event.
	Audit func(table, event string) []string
}

// Catalog holds queries about the default schema. Each returns one text column.
type Catalog struct {
	// Tables lists the base tables.
	Tables string
	// ColumnTypes lists the types of the given table's columns, in order.
	ColumnTypes string
	// Indexes lists the given table's indexes other than its primary key, each
	// as its column names joined by commas.
	Indexes string
	// OpenTransactions lists other clients' transactions. It is empty for an
	// embedded engine, where none outlives its client.
	OpenTransactions string
}

// Method is a value of --detect.
type Method string

// The methods that need no set-up in the source.
const (
	Version Method = "version"
	Hash    Method = "hash"
	Scan    Method = "scan"
)

// CDC reads the source's change log.
const CDC Method = "cdc"

// Following gives the engine on a server that keeps a change log. Every sync from it reads that, unless a flag says otherwise.
func (e *Engine) Following(server testdb.Server) *Engine {
	logged := *e
	logged.Server, logged.follows = server, true
	return &logged
}

// Capability is a trait that some engines lack. Lacking one is the only reason
// for which a scenario is skipped.
type Capability string

// The capabilities.
const (
	// StrictTypes means that declared types, lengths and scales are enforced.
	StrictTypes Capability = "strict types"
	// EmptyText means that '' and NULL are different values.
	EmptyText Capability = "empty text"
	// Snapshots means that all reads of a run see the database as of one point in time.
	Snapshots Capability = "snapshots"
)
