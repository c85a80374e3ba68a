package sqlconn

import (
	"regexp"
	"strings"
)

// Mentions reports whether a user's SQL has a name as a whole word, in any letter case.
// Strings count too, since a batch or a block may run them.
func Mentions(sql, name string) bool {
	const edge = `[^\pL\pN_$#]`
	if !strings.Contains(strings.ToUpper(sql), strings.ToUpper(name)) {
		return false
	}
	found, _ := regexp.MatchString(`(?i)(^|`+edge+`)`+regexp.QuoteMeta(name)+`($|`+edge+`)`, sql) // A quoted name always compiles.
	return found
}

// Reachable gives some objects and all that a catalog's links lead to from them, directly or not.
func Reachable[Object comparable](objects []Object, linked func(Object) ([]Object, error)) (map[Object]bool, error) {
	all := map[Object]bool{}
	for len(objects) > 0 {
		next := objects[0]
		objects = objects[1:]
		if all[next] {
			continue
		}
		all[next] = true
		more, err := linked(next)
		if err != nil {
			return nil, err
		}
		objects = append(objects, more...)
	}
	return all, nil
}
