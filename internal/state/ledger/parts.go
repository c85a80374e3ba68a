package ledger

import "github.com/rowferry/rowferry/internal/engine"

// Built is what rowferry has given a table besides its columns and its key. Nothing else is ever dropped from it.
// It is replaced and never changed, since the stored header shares it.
type Built struct {
	// Full is set if the table follows all of its source's definition, and not only the plain indexes.
	Full  bool        `json:"full,omitempty"`
	Parts []BuiltPart `json:"parts,omitempty"`
	// Listed is the digest of what was left out, when that was last printed.
	Listed string `json:"listed,omitempty"`
}

// BuiltPart is stored before the part is built, since not every server can do both in one transaction.
type BuiltPart struct {
	engine.Ref
	// ID and Digest are those of its blueprint.Item.
	ID     string    `json:"id"`
	Digest string    `json:"digest"`
	State  PartState `json:"state,omitempty"`
	Unique bool      `json:"unique,omitempty"`
	// Columns are those that it uses of its own table, and Others those of the tables that it Reads.
	Columns []string           `json:"columns,omitempty"`
	Reads   []engine.TableName `json:"reads,omitempty"`
	Others  []string           `json:"others,omitempty"`
	// Wording is a digest of the target's own definition of a check, a foreign key or a view, from when it was built.
	Wording string `json:"wording,omitempty"`
}

// PartState says whether a part is known to be there.
type PartState string

// The states of a part.
const (
	// Standing parts have been built.
	Standing PartState = ""
	// Due parts are about to be built, or have been dropped for a while.
	Due PartState = "due"
	// Broken parts could not be built over the table's rows.
	Broken PartState = "broken"
)

// IsFull takes nil.
func (b *Built) IsFull() bool { return b != nil && b.Full }

// All takes nil.
func (b *Built) All() []BuiltPart {
	if b == nil {
		return nil
	}
	return b.Parts
}
