package run

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rowferry/rowferry/internal/engine"
)

// params gives the values of the stream's parameters for this run.
func (s *stream) params() (params []engine.Param) {
	for _, name := range slices.Sorted(maps.Keys(s.Params)) {
		given := s.Params[name]
		param := engine.Param{Name: name, Value: given.Resolve(s.attempt.Now, s.attempt.zone()), Digest: given.Digest}
		if !given.IsDateMath() {
			param.Written = given.Spelled()
		} else if given.IsSecret() {
			// The same text gives another value as time passes.
			param.Digest = digest(given.Digest + param.Value.String())
		}
		params = append(params, param)
		if param.Value.Kind.HasDate() && !given.IsSecret() {
			s.attempt.sayOfTime(fmt.Sprintf("parameter %s is %s", name, &param.Value))
		}
	}
	return params
}
