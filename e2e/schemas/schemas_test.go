// Package schemas is a property test over schemas: whatever the types, character sets and
// collations of a table, and wherever they stand in its key, a sync leaves the target with the
// source's rows and reports what it wrote, or refuses for a reason that the test can see too.
//
//	deal        which engines, method, types and collations each schema gets
//	values      the values of a column, and which of them a server takes for one key
//	rows        a table's rows, and the changes to them
//	play        the runs of one batch of schemas, which share two databases
//	judge       reads tables with the servers' own clients, and compares them
//	meaning     when values of two types are the same
//	fit         which values a type holds, and so which refusals are justified
//	types, text what the engines' lists of types are built from
//	postgres, mysql, sqlite   each engine's SQL and types
//	tally       what a run covered
//
// Nothing but the command line comes from the product.
package schemas

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"
)

const (
	seedVariable = "ROWFERRY_TEST_SEED"
	// countVariable asks for the long form, with so many schemas.
	countVariable = "ROWFERRY_TEST_SCHEMAS"
	// onlyVariable picks one of the schemas by its number.
	onlyVariable = "ROWFERRY_TEST_SCHEMA"

	// The quick form has one batch for each ordered pair of engines.
	quickSeed, quickCount = 1, 16
	largestBatch          = 10
)

// settings decide all that a run deals.
type settings struct {
	seed        uint64
	count, only int
}

func readSettings(t *testing.T) settings {
	number := func(variable string, otherwise uint64) uint64 {
		text := os.Getenv(variable)
		if text == "" {
			return otherwise
		}
		n, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			t.Fatalf("%s: %v", variable, err)
		}
		return n
	}
	seed := uint64(quickSeed)
	if os.Getenv(countVariable) != "" {
		seed = uint64(time.Now().UnixNano())
	}
	return settings{seed: number(seedVariable, seed), count: int(number(countVariable, quickCount)), only: int(number(onlyVariable, 0))}
}

// replay is the command that plays one schema again, alone.
func (s settings) replay(number int) string {
	return fmt.Sprintf("%s=%d %s=%d scripts/schemas %d", seedVariable, s.seed, onlyVariable, number, s.count)
}

func TestSchemas(t *testing.T) {
	settings := readSettings(t)
	t.Logf("repeat with %s=%d", seedVariable, settings.seed)
	engines := startEngines(t)
	tally := newTally(engines)
	t.Cleanup(func() { t.Log(tally) })
	for _, b := range deal(engines, settings.count, rand.New(rand.NewPCG(settings.seed, 0))) {
		if settings.only != 0 {
			b.schemas = slices.DeleteFunc(b.schemas, func(s *schema) bool { return s.number != settings.only })
		}
		if len(b.schemas) == 0 {
			continue
		}
		t.Run(fmt.Sprintf("%d %s", b.schemas[0].number, b.title()), func(t *testing.T) {
			t.Parallel()
			newGame(t, b, settings, tally).play()
		})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
