package job

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// jobWith parses a job of one stream that has the setting on line 6.
func jobWith(setting string) (*Job, error) {
	return Parse("job.yaml", []byte(`connections: {a: "a:1", b: "b:2", calendar: "c:3"}
streams:
  s:
    from: {connection: a, table: t}
    to: {connection: b}
    `+setting), testEnv)
}

func TestSegmentSettings(t *testing.T) {
	for setting, want := range map[string]SegmentBy{
		"every: Month":  {Every: "month"},
		"every: 10_000": {Every: "10000"},
		"every: 0.50":   {Every: "0.5"},
		"every: 010":    {Every: "10"},
		"every: 1e6":    {Every: "1000000"},
		"ranges: [{name: 007, until: 5}, {name: P, since: 2024-01-01, through: 2024-01-28}, {name: P, since: -1}]": {Ranges: []NamedRange{
			{Name: "007", Until: "5"}, {Name: "P", Since: "2024-01-01", Until: "2024-01-28", Inclusive: true}, {Name: "P", Since: "-1"},
		}},
		"ranges: {query: SELECT 1}": {Query: &RangeQuery{Connection: Connection{Name: "a", URL: "a:1"}, SQL: "SELECT 1"}},
		"ranges: {query: SELECT 1, connection: calendar, inclusive: true}": {
			Query: &RangeQuery{Connection: Connection{Name: "calendar", URL: "c:3"}, SQL: "SELECT 1", Inclusive: true},
		},
	} {
		job := must(jobWith("segment: {column: c, rows: 9, " + setting + "}"))(t)
		want.Column = "c"
		if got := job.Streams[0]; got.SegmentRows != 9 || !reflect.DeepEqual(got.SegmentBy, &want) {
			t.Errorf("%s: got %+v", setting, got.SegmentBy)
		}
		if want.Query != nil && !slices.Contains(job.URLs(), want.Query.Connection.URL) {
			t.Errorf("%s: the password of the query's connection would not be masked", setting)
		}
	}
}

func TestSegmentAndCompareMistakes(t *testing.T) {
	for setting, want := range map[string]string{
		"segment: {}":                                                     "nothing is listed",
		"segment: {every: year}":                                          `"column" is missing`,
		"segment: {column: c}":                                            "where to cut",
		"segment: {column: c, every: mnth}":                               `did you mean "month"?`,
		"segment: {column: c, every: 0.0}":                                "above 0",
		"segment: {column: c, every: -5}":                                 "above 0",
		"segment: {column: c, every: day, ranges: []}":                    "not both",
		"segment: {column: c, ranges: []}":                                "nothing is listed",
		"segment: {column: c, ranges: SELECT 1}":                          "{query: SQL}",
		"segment: {column: c, ranges: [{since: 1}]}":                      `"name" is missing`,
		"segment: {column: c, ranges: [{name: a}]}":                       "no bounds",
		"segment: {column: c, ranges: [{name: a, until: 1, through: 2}]}": "either until",
		"segment: {column: c, ranges: {query: q, connection: calender}}":  `did you mean "calendar"?`,
		"segment: {column: c, ranges: {query: q, inclusive: maybe}}":      "true or false",
		"compare: {tolerance: 5%}":                                        "not a tolerance",
		"compare: {tolerance: -1}":                                        "not a tolerance",
		"compare: {time_tolerance: 5}":                                    "with its unit",
		"compare: {time_tolerance: -1s}":                                  "not a time tolerance",
		"compare: {ignored: a}":                                           `did you mean "ignore"?`,
	} {
		_, err := jobWith(setting)
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "job.yaml:6: ") || !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", setting, got, want)
		}
	}
}

func TestFlagsOverrideSegmentsAndTolerances(t *testing.T) {
	job := must(jobWith("compare: {ignore: a, tolerance: 1e-3, time_tolerance: 4ms}"))(t)
	if got, want := job.Streams[0].Compare, (Compare{[]string{"a"}, "0.001", 4 * time.Millisecond}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if err := (Flags{SegmentBy: "a:b:YEAR", Ignore: []string{" b"}, Tolerance: "0", TimeTolerance: "1s"}).override(job, testEnv); err != nil {
		t.Fatal(err)
	}
	got := job.Streams[0]
	if !reflect.DeepEqual(got.Compare, Compare{[]string{"a", "b"}, "", time.Second}) ||
		!reflect.DeepEqual(got.SegmentBy, &SegmentBy{Column: "a:b", Every: "year"}) {
		t.Errorf("got %+v and %+v", got.Compare, got.SegmentBy)
	}
	for _, text := range []string{"year", ":year", "c:", "c:decade"} {
		if err := (Flags{SegmentBy: text}).override(job, testEnv); !strings.HasPrefix(fmt.Sprint(err), "--segment-by: ") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
