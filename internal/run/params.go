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
		param := engine.Param{Name: name, Value: s.Params[name].Resolve(s.attempt.Now, s.attempt.zone())}
		if params = append(params, param); param.Value.Kind.HasDate() {
			s.attempt.sayOfTime(fmt.Sprintf("parameter %s is %s", name, &param.Value))
		}
	}
	return params
}
