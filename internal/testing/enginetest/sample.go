package enginetest

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/zeebo/xxh3"
)

// Exhaustive runs every scenario with every method between every two engines, which takes several times as long. By
// default each scenario runs from an engine to itself: on SQLite, and on one of the two servers that take turns. It
// also runs between a sample of the pairs. Those about values run on every engine, and between more of the pairs.
var Exhaustive bool

var leftOut atomic.Int64

// LeftOut counts the cases that were not in the sample.
func LeftOut() int64 { return leftOut.Load() }

// inSample picks one case in oneIn, and the same ones in every run. If oneIn is zero it picks none.
func inSample(oneIn uint64, names ...string) bool {
	if Exhaustive || (oneIn > 0 && xxh3.HashString(strings.Join(names, " "))%oneIn == 0) {
		return true
	}
	leftOut.Add(1)
	return false
}

// TakesPart decides whether a test that is meant for every engine runs on one. An engine that shares its code with another takes part in a sample.
func (e *Engine) TakesPart(test string) bool { return !e.Sibling || inSample(4, test, e.Name) }

// Turn divides the tests of code that all engines share between two servers, since a server costs many times what SQLite does.
type Turn uint64

// The turns. The first has a third of those tests, and is for the server that costs more. An engine without a turn takes them all.
const (
	FirstTurn Turn = iota + 1
	SecondTurn
)

// HasTurn decides whether a test of such code runs on an engine.
func (e *Engine) HasTurn(test string) bool {
	turn := SecondTurn
	if xxh3.HashString(test)%3 == 0 {
		turn = FirstTurn
	}
	return e.Turn == 0 || e.Turn == turn || inSample(0)
}

// oneIn says how thinly the cases between two engines are sampled.
func oneIn(source, target *Engine) uint64 {
	switch {
	case source.Name != target.Name:
		return 32
	case source.Sibling:
		return 12
	default:
		return 1
	}
}

func (s scenario) isPlayed(source, target *Engine) bool {
	share := oneIn(source, target)
	if s.isAboutValues() {
		switch {
		case source.Name == target.Name:
			share = 1
		case source.Sibling || target.Sibling:
			share = 8
		default:
			share = 2
		}
	}
	return inSample(share, s.name, source.Name, target.Name)
}

func (s scenario) isAboutValues() bool {
	return slices.ContainsFunc(valueScenarios(), func(other scenario) bool { return other.name == s.name })
}

// waitsItsTurn is false for a scenario that needs something of an engine, which the other server may lack, and
// for one about methods of detection, since each engine has its own.
func (s scenario) waitsItsTurn(source, target *Engine) bool {
	shared := !s.isAboutValues() && s.sourceNeeds == "" && s.targetNeeds == "" && len(s.methods) == 0
	return shared && source == target && !source.HasTurn(s.name)
}

// isPlayedBy decides whether to run a scenario with one of a source's other methods. A method concerns only the source,
// so one target is enough to test it.
func isPlayedBy(method Method, methods int, scenario string, withinEngine bool) bool {
	if !withinEngine {
		return inSample(0)
	}
	return inSample(uint64(4*methods-4), scenario, string(method))
}

// isPlayedSwept decides whether to run a scenario again with its tables read from end to end, as
// those of a few rows otherwise never are. That concerns only the source too.
func (s scenario) isPlayedSwept(source, target *Engine) bool {
	return source == target && inSample(16*oneIn(source, target), s.name, source.Name, "swept")
}
