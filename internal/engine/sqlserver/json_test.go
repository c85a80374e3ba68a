package sqlserver

import "testing"

func TestRespellingKeepsTheMeaning(t *testing.T) {
	for _, c := range []struct {
		name, given, stored string
		want                bool
	}{
		{"json", `{"b": [1.50, "\u0041"], "a": null}`, `{"a":null,"b":[1.5000000000,"A"]}`, true},
		{"json", `{"a": 1, "a": 2}`, `{"a":1}`, false},
		{"json", `[0.12345678901234]`, `[0.1234567890]`, false},
		{"json", `[1, 2]`, `[2,1]`, false},
		{"json", `["1"]`, `[1]`, false},
		{"vector", `[0.1, 2]`, `[1.0000000e-001,2.0000000e+000]`, true},
		{"vector", `[3.0000001e-001]`, `[3.0000001e-001]`, true},
		{"vector", `[0.123456789012]`, `[1.2345679e-001]`, false},
	} {
		if got := (native{name: c.name}).keeps([]byte(c.given), []byte(c.stored)); got != c.want {
			t.Errorf("%s stored as %s: got %t", c.given, c.stored, got)
		}
	}
}
