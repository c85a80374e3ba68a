package enginetest

import (
	"cmp"
	"slices"
	"testing"
)

// suiteFlags make even a hundred rows span several segments. Two workers are
// enough to race, and connecting more is most of the cost of a small run.
var suiteFlags = []string{"--segment-rows", "25", "--workers", "2"}

type scenario struct {
	name string
	run  func(p *Pair)
	// methods are the detection methods to run the scenario with. If there are none, it runs once, with the default.
	methods                  []Method
	sourceNeeds, targetNeeds Capability
	// needsAsMuchAs names another scenario. A target that cannot run that one skips this one too.
	needsAsMuchAs string
	// overlaps is set if commands run side by side.
	overlaps bool
	// flags are added to the suite's.
	flags []string
}

var (
	everyMethod = []Method{Version, Hash, Scan}
	viewMethods = []Method{Hash, Scan}
)

func scenarios() []scenario {
	return slices.Concat(
		editScenarios(),
		keyScenarios(),
		valueScenarios(),
		createScenarios(),
		nameScenarios(),
		adoptScenarios(),
		foreignKeyScenarios(),
		uniqueScenarios(),
		subsetScenarios(),
		windowScenarios(),
		watermarkScenarios(),
		deleteScenarios(),
		repairScenarios(),
		verifyScenarios(),
		ownershipScenarios(),
		readOnlyScenarios(),
		refusalScenarios(),
		concurrentScenarios(),
		historyScenarios(),
		settingScenarios(),
		diffScenarios(),
		segmentScenarios(),
		stepScenarios(),
		modeScenarios(),
		markScenarios(),
		queryScenarios(),
		batchScenarios(),
	)
}

// Run runs the scenarios on every ordered pair of engines, in parallel.
func Run(t *testing.T, engines ...*Engine) {
	t.Helper()
	EachPair(t, engines, RunPair)
}

// RunPair runs the scenarios from one engine to another, in parallel.
func RunPair(t *testing.T, source, target *Engine) {
	t.Helper()
	for _, s := range scenarios() {
		if !s.isPlayed(source, target) || s.waitsItsTurn(source, target) {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			s.play(t, source, target)
		})
		if s.isPlayedSwept(source, target) {
			t.Run(s.name+", swept", func(t *testing.T) {
				t.Parallel()
				swept := s
				swept.flags = []string{"--segment-order", "storage"}
				swept.play(t, source, target)
			})
		}
	}
}

// EachPair runs a parallel subtest for every ordered pair of engines.
func EachPair(t *testing.T, engines []*Engine, test func(t *testing.T, source, target *Engine)) {
	t.Helper()
	eachPairThat(t, engines, func(_, _ *Engine) bool { return true }, test)
}

// SomePairs is EachPair for a sample of the pairs.
func SomePairs(t *testing.T, engines []*Engine, test func(t *testing.T, source, target *Engine)) {
	t.Helper()
	eachPairThat(t, engines, func(source, target *Engine) bool {
		return inSample(oneIn(source, target), t.Name(), source.Name, target.Name)
	}, test)
}

func eachPairThat(t *testing.T, engines []*Engine, passes func(source, target *Engine) bool, test func(t *testing.T, source, target *Engine)) {
	t.Helper()
	for _, source := range engines {
		for _, target := range engines {
			if passes(source, target) {
				t.Run(source.Name+"_to_"+target.Name, func(t *testing.T) {
					t.Parallel()
					test(t, source, target)
				})
			}
		}
	}
}

func (s scenario) play(t *testing.T, source, target *Engine) {
	t.Helper()
	source.require(t, s.sourceNeeds)
	target.require(t, s.targetNeeds)
	if reason := target.Unplayable[cmp.Or(s.needsAsMuchAs, s.name)] + source.UnplayableSource[s.name]; reason != "" {
		t.Skip(reason)
	}
	if len(s.methods) == 0 {
		s.run(s.pair(t, source, target))
	}
	methods := slices.DeleteFunc(slices.Clone(s.methods), func(method Method) bool { return !slices.Contains(source.Methods, method) })
	for i, method := range methods {
		if i == 0 || isPlayedBy(method, len(methods), s.name, source == target) {
			t.Run(string(method), func(t *testing.T) {
				t.Parallel()
				s.run(s.pair(t, source, target).Detecting(method))
			})
		}
	}
}

func (s scenario) pair(t *testing.T, source, target *Engine) *Pair {
	t.Helper()
	p := NewPair(t, source, target).With(suiteFlags...).With(s.flags...)
	p.Target.watched = !s.overlaps
	return p
}

func (e *Engine) require(t *testing.T, capability Capability) {
	t.Helper()
	if capability != "" && !slices.Contains(e.Capabilities, capability) {
		t.Skipf("%s does not have %s", e.Name, capability)
	}
}

// RunFollowing runs, from a source that is Following, the scenarios that are about logs and some of the others.
func RunFollowing(t *testing.T, source, target *Engine, names ...string) {
	t.Helper()
	others := slices.DeleteFunc(scenarios(), func(s scenario) bool { return !slices.Contains(names, s.name) })
	if len(others) != len(names) {
		t.Fatalf("only %d of the scenarios %q exist", len(others), names)
	}
	for _, s := range slices.Concat(logScenarios(), others) {
		if !s.isPlayed(source, target) {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			s.methods = nil
			s.play(t, source, target)
		})
	}
}
