package rejects

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/transform/reject"
)

// Row is a rejected row as it is stored.
type Row struct {
	Key        string    `json:"key"`
	Column     string    `json:"column"`
	Reason     string    `json:"reason"`
	RejectedAt time.Time `json:"rejected_at"`
	Values     Values    `json:"row"`
}

// Values are a row's, in the order of its columns.
type Values []Value

// Value is the text of one column, or nil for NULL.
type Value struct {
	Column string
	Text   *string
}

// MarshalJSON gives an object that keeps the order of the columns.
func (values Values) MarshalJSON() ([]byte, error) {
	members := engine.Map(values, func(v Value) string {
		// Text always marshals.
		name, _ := json.Marshal(v.Column)
		text, _ := json.Marshal(v.Text)
		return string(name) + ":" + string(text)
	})
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}

// parseValues reads what reject.Spell wrote. Anyone may edit the table, so what is no such object is kept as one value.
func parseValues(stored string) (values Values) {
	decoder := json.NewDecoder(strings.NewReader(stored))
	opener, err := decoder.Token()
	for opener == json.Delim('{') && err == nil && decoder.More() {
		var name json.Token
		var v Value
		if name, err = decoder.Token(); err == nil {
			v.Column, _ = name.(string)
			err = decoder.Decode(&v.Text)
		}
		values = append(values, v)
	}
	if stored != "" && (err != nil || opener != json.Delim('{')) {
		return Values{{Column: "text", Text: &stored}}
	}
	return values
}

// Read visits a ledger's rejects.
func (t *Table) Read(ctx context.Context, conn engine.Conn, ledger int64, visit func(Row) error) error {
	return t.each(ctx, conn, ledger, func(texts value.Row, rejectedAt time.Time) error {
		values := slices.DeleteFunc(parseValues(string(texts[3])), func(v Value) bool { return v.Column == reject.TimeMember })
		return visit(Row{Key: string(texts[0]), Column: string(texts[1]), Reason: string(texts[2]), RejectedAt: rejectedAt, Values: values})
	})
}

// Standing reads the rejects that earlier runs stored for a ledger, on behalf of this run's list.
func (t *Table) Standing(ctx context.Context, conn engine.Conn, ledger int64, list *reject.List) (*reject.Standing, error) {
	standing := reject.NewStanding(list)
	return standing, t.each(ctx, conn, ledger, func(texts value.Row, rejectedAt time.Time) error {
		return standing.Add(engine.Map(texts, func(text []byte) []byte { return unescapeLacking(conn, text) }), rejectedAt)
	})
}

// each visits the reject.Fields of a ledger's rejects, as they are stored.
func (t *Table) each(ctx context.Context, conn engine.Conn, ledger int64, visit func(texts value.Row, rejectedAt time.Time) error) error {
	if exists, err := t.exists(ctx, conn); !exists {
		return err
	}
	const keyAt = 2
	columns := t.Columns[keyAt:][:reject.Fields+1]
	var v value.Value
	return conn.Query(ctx, engine.Plain("SELECT "+engine.SelectList(t.dialect, "", columns)+t.from(ledger)), columns, func(fields value.Row) error {
		var rejectedAt time.Time
		texts := slices.Repeat(value.Row{{}}, reject.Fields)
		for i, field := range fields {
			if field == nil {
				continue
			}
			if err := columns[i].Codec.Decode(field, &v); err != nil {
				return err
			}
			if i < len(texts) {
				texts[i] = v.AppendText(texts[i])
			} else if _, err := (value.Type{Kind: value.Instant}).Fit(&v); err == nil {
				rejectedAt = v.Time()
			}
		}
		return visit(texts, rejectedAt)
	})
}
