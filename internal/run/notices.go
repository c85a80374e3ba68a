package run

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// notices passes each message to the observer once, however often a run retries.
type notices struct {
	observer Observer
	said     sync.Map
}

func (n *notices) say(message string) {
	if _, repeated := n.said.LoadOrStore(message, true); !repeated {
		n.tell(message)
	}
}

// tell is for an event that is news each time.
func (n *notices) tell(message string) {
	if n.observer != nil {
		n.observer.Notice(message)
	}
}

// sayOfTables gives one notice for all the streams that have the same remark.
func (n *notices) sayOfTables(streams []*stream, remark func(*stream) string) {
	const mostNamed = 5
	var remarks []string
	tables := map[string][]string{}
	for _, s := range streams {
		if text := remark(s); text != "" {
			if tables[text] == nil {
				remarks = append(remarks, text)
			}
			tables[text] = append(tables[text], s.sourceName.String())
		}
	}
	for _, text := range remarks {
		n.say(listSome(tables[text], mostNamed) + ": " + text)
	}
}

// listSome spells the first few of some names, in order and each once.
func listSome(names []string, most int) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(names, ", ")
}

func (n *notices) start(label string, total int64) Progress {
	if n.observer == nil {
		return unwatched{}
	}
	return n.observer.Start(label, total)
}

type unwatched struct{}

func (unwatched) Add(int64) {}
func (unwatched) Done()     {}

// all gives what has been said so far.
func (n *notices) all() (messages []string) {
	for said := range n.said.Range {
		message, _ := said.(string)
		messages = append(messages, message)
	}
	slices.Sort(messages)
	return messages
}
