package cdc

import (
	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/source/read"
	"github.com/rowferry/rowferry/internal/transform/flow"
)

// placing tests rows against the stream's window, for one goroutine.
type placing struct {
	flow *flow.Flow
	// window is over the column at this position, as it is after the steps.
	at     int
	window read.Window
	value  value.Value
}

func (p *Pipeline) placing() placing {
	made := placing{flow: &p.Flow, at: p.WindowAt()}
	if made.at >= 0 {
		made.window = read.Window{Column: p.Mapping.Source[made.at], Bounds: p.Target.Window.Bounds}
	}
	return made
}

// holds reports whether a row is within the window, as one is whose time is not known.
func (p *placing) holds(row *flow.Row) bool {
	if p.at < 0 {
		return true
	}
	field := p.flow.Output(row, p.at)
	inside, err := p.window.Holds(field, &p.value)
	return inside || err != nil || (field == nil && row.Fate == flow.Rejected && row.Bad.InStep)
}
