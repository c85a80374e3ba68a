package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rowferry/rowferry/internal/base/secret"
	"github.com/rowferry/rowferry/internal/job"
	"github.com/rowferry/rowferry/internal/run"
)

const (
	// maxListedTables keeps the file of a huge schema readable and loadable.
	maxListedTables = 200
	commentColumn   = 36
)

const preamble = `# yaml-language-server: $schema=job.schema.json
# The line above gives an editor completion and checks, after "rowferry job-schema > job.schema.json" in this folder.
# Try this job with "rowferry check FILE" and "rowferry sync FILE --dry-run".
version: 1

connections:
`

// jobFile builds the text that init prints.
type jobFile struct {
	strings.Builder
	// terse leaves out comments and unused settings, once they have been shown.
	terse bool
}

// renderJobFile writes out a job that was built from flags. All the streams of such a job share their connections.
func renderJobFile(described *job.Job, survey string) string {
	var file jobFile
	file.WriteString(preamble)
	file.connection(described.Streams[0].From.Connection, readCSVExamples)
	for _, target := range described.Streams[0].To {
		file.connection(target.Connection, writtenCSVExamples)
	}
	file.WriteString("\n")
	file.setting(0, "timezone", yamlText(described.Timezone.String()), "", "for date math and times without an offset")
	if described.KeepGoing {
		file.settingIfSet(0, "keep_going", "true")
	}
	file.WriteString("\n")
	file.WriteString(survey)
	file.WriteString("streams:\n")
	taken := map[string]bool{}
	for _, stream := range described.Streams {
		wanted := cmp.Or(stream.Name, stream.From.Table, "tables")
		stream.Name = wanted
		for n := 2; taken[stream.Name]; n++ {
			stream.Name = wanted + "_" + strconv.Itoa(n)
		}
		taken[stream.Name] = true
		file.stream(stream)
		file.terse = true
	}
	return file.String()
}

// example is a setting that is shown as a comment.
type example struct{ key, value, comment string }

var (
	readCSVExamples = []example{
		{"separator", `";"`, "default: the comma, semicolon, tab or | that fits"},
		{"encoding", "windows-1252", "default: UTF-8, or what a byte order mark says"},
		{"header", "3", "the line of the column names, or none"},
		{"decimal_mark", `","`, ""},
		{"date_format", "DD.MM.YYYY", ""},
	}
	writtenCSVExamples = []example{
		{"separator", `";"`, "default: a comma, or a tab for .tsv"},
		{"encoding", "windows-1252", "default: UTF-8"},
		{"line_end", "crlf", "default: lf"},
		{"header", "none", "leaves out the line of names"},
		{"decimal_mark", `","`, ""},
		{"date_format", "DD.MM.YYYY", ""},
		{"formulas", "escape", "or keep; default: text such as =1+1 fails the run"},
	}
)

func (f *jobFile) connection(connection job.Connection, csvExamples []example) {
	url := yamlText(connection.URL)
	// A literal "${" would be read back as a variable.
	if secret.HasPassword(connection.URL) || strings.Contains(connection.URL, "${") {
		variable := strings.ToUpper(connection.Name) + "_URL"
		fmt.Fprintf(f, "  # Passwords stay out of this file: set %s to %s\n", variable, escapeControls(secret.Redact(connection.URL)))
		url = "${" + variable + "}"
	}
	if connection.StateSchema == "" && connection.Limits == (job.Limits{}) && !connection.IsCSV() {
		f.setting(2, connection.Name, url, "", "")
		return
	}
	fmt.Fprintf(f, "  %s:\n", connection.Name)
	f.setting(4, "url", url, "", "")
	if connection.IsCSV() {
		for _, shown := range csvExamples {
			f.setting(4, shown.key, "", shown.value, shown.comment)
		}
		return
	}
	f.setting(4, "state_schema", yamlText(connection.StateSchema), "", "holds rowferry's own tables")
	limits := connection.Limits
	f.setting(4, "max_connections", unlessZero(limits.MaxConnections), "4", "")
	f.setting(4, "max_rows_per_second", unlessZero(limits.MaxRowsPerSecond), "50000", "")
	f.setting(4, "statement_timeout", unlessZero(limits.StatementTimeout), "10m", "")
	f.setting(4, "stall_timeout", unlessZero(limits.StallTimeout), "1m", "")
}

func unlessZero[T int | time.Duration](limit T) string {
	if limit == 0 {
		return ""
	}
	return fmt.Sprint(limit)
}

func listTables(tables []run.SourceTable) string {
	var list strings.Builder
	fmt.Fprintf(&list, "# At present the streams match %s.\n", counted(int64(len(tables)), "table"))
	var rows [][]string
	for _, table := range tables[:min(len(tables), maxListedTables)] {
		key, size := "no key: read in full if it changes", ""
		if len(table.Key) > 0 {
			key = "key " + strings.Join(table.Key, ", ")
		}
		if table.Rows > 0 {
			size = "about " + counted(table.Rows, "row")
		}
		rows = append(rows, []string{"#", escapeControls(table.Name), escapeControls(key), size})
	}
	const allText = 4
	list.WriteString(alignColumns(rows, allText))
	if len(tables) > maxListedTables {
		fmt.Fprintf(&list, "#  and %d more\n", len(tables)-maxListedTables)
	}
	return list.String()
}

func (f *jobFile) stream(stream job.Stream) {
	fmt.Fprintf(f, "  %s:\n    from:\n      connection: %s\n", yamlText(stream.Name), stream.From.Connection.Name)
	key := "default: the primary key, else a NOT NULL unique key"
	const keyless = "without one, any change has both tables read in full"
	switch from := stream.From; {
	case from.Connection.IsFile() && !from.Connection.IsFolder():
		key = keyless
	case from.Query != "":
		key = keyless
		f.setting(6, "query", yamlQuery(from.Query), "", "")
	case from.Table != "":
		f.setting(6, "table", yamlText(from.Table), "", "")
	default:
		f.setting(6, "tables", yamlList(stream.From.Tables), "", "names or globs; new tables that match are picked up")
		f.setting(6, "exclude", yamlList(stream.From.Exclude), `["*_tmp"]`, "")
	}
	f.setting(4, "key", yamlList(stream.Key), "[id]", key)
	if stream.From.Query != "" || len(stream.Params) > 0 {
		f.setting(4, "params", yamlParams(stream.Params), "{since: now-7d/d}", "bound to the query's :names")
	}
	if !stream.From.Connection.IsFile() {
		f.setting(4, "where", yamlText(stream.Where), `"status <> 'X'"`, "source SQL; a row that stops matching is deleted")
	}
	f.setting(4, "window", yamlWindow(stream.Window), "{column: created_at, since: now-2y/y}", "rows outside it are left alone")
	f.setting(4, "segment", yamlSegment(stream), "{column: created_at, every: month}", "default: ranges of the key")
	f.setting(4, "detect", string(stream.Detect), "", choices(job.Methods()))
	f.settingIfSet(4, "cdc", yamlCDC(stream.CDC))
	f.settingIfSet(4, "watermark", yamlWatermark(stream.Watermark))
	if !f.terse {
		f.WriteString(stepExamples)
	}
	rejects := ""
	if stream.MaxRejects > 0 {
		rejects = fmt.Sprintf("{max: %d}", stream.MaxRejects)
	}
	f.setting(4, "rejects", rejects, "{max: 100}", "bad rows to set aside; default: the first one fails the run")
	f.WriteString("    to:\n")
	for _, target := range stream.To {
		f.target(target)
	}
}

const stepExamples = `    # steps:                          # applied in order to each row
    #   - rename: {c02: station}
    #   - cast: {sold: int, day: {type: date, format: DD.MM.YYYY}}
    #   - lookup: {connection: target, table: branches, match: {branch_id: id}, take: {branch_name: name}}
    #   - derive: {margin: sales - cost}
    #   - filter: sold > 0
    #   - drop: [note]
`

func (f *jobFile) target(target job.Target) {
	limit := ""
	if target.MaxDelete != nil {
		limit = target.MaxDelete.String()
	}
	fmt.Fprintf(f, "      - connection: %s\n", target.Connection.Name)
	modes, deleteRules, isFile := job.Modes(), job.DeleteRules(), target.Connection.IsFile()
	if isFile {
		modes, deleteRules = []job.Mode{job.ModeMerge, job.ModeChangelog}, []job.Deletes{job.DeletesHard, job.DeletesKeep}
	}
	if !isFile || target.Connection.IsFolder() || target.Table != "" {
		f.setting(8, "table", yamlText(target.Table), `"copy_of_{table}"`, "default: the source's name")
	}
	f.settingIfSet(8, "names", string(target.Names))
	f.setting(8, "mode", string(target.Mode), "", choices(modes))
	f.settingIfSet(8, "track", yamlList(target.Track))
	f.settingIfSet(8, "swap", yamlSwap(target.Swap))
	f.settingIfSet(8, "fallback", string(target.Fallback))
	f.settingIfSet(8, "schema", string(target.Schema))
	f.settingIfSet(8, "verify", string(target.Verify))
	f.settingIfSet(8, "create", string(target.Create))
	f.settingIfSet(8, "triggers", string(target.Triggers))
	f.settingIfSet(8, "hidden_rows", string(target.HiddenRows))
	if target.CommitEvery > 0 {
		f.settingIfSet(8, "commit_every", strconv.Itoa(target.CommitEvery))
	}
	f.setting(8, "deletes", string(target.Deletes), "", choices(deleteRules))
	f.setting(8, "max_delete", limit, "5%", "refuse a run that would delete more rows")
	if isFile && target.Scope == "" {
		return
	}
	f.setting(8, "scope", yamlText(target.Scope), `"region = 'EU'"`, "target SQL for the rows that this stream owns")
	f.setting(8, "after", "", `["ANALYZE orders"]`, "target SQL for a run that changed rows")
}

// setting writes a key and its value or, if it has none, a commented example.
func (f *jobFile) setting(indent int, key, value, example, comment string) {
	if value == "" && f.terse {
		return
	}
	line := key + ": " + value
	if value == "" {
		line = "# " + line + example
	}
	line = strings.Repeat(" ", indent) + line
	if comment != "" && !f.terse {
		line = fmt.Sprintf("%-*s  # %s", commentColumn, line, comment)
	}
	f.WriteString(line + "\n")
}

// settingIfSet writes a key only if it has a value. It is for the keys that are too rare to need an example.
func (f *jobFile) settingIfSet(indent int, key, value string) {
	if value != "" {
		f.setting(indent, key, value, "", "")
	}
}
