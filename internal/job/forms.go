package job

import (
	"regexp"
	"slices"
)

// This file lists every key of a job file. After a change, run scripts/generate.

// definitions are the shapes that the schema has in several places.
var definitions = map[string]shape{
	"target": targetForm.shape(),
	"step":   stepForm.exactlyOne(),
	"range":  rangeForm.shape(),
}

var (
	someSteps  = oneOrList(defined("step"), 0)
	someParams = byName(aTextOrNull, 0)
	somePairs  = either(byName(aText, 1), someNames)
	aRowCount  = aNumber("integer", 1, rowCountPattern)
)

var jobForm = form{
	optionalKey("version", shape{Type: []string{"integer", "string"}, Pattern: "^1$", Minimum: new(1), Maximum: new(1)}, "The version of the job file's format: 1."),
	requiredKey("connections", byName(either(aText, connectionForm.shape()), 1), "Databases and files by name: a URL, or {url, ...}. ${NAME} is an environment variable."),
	optionalKey("timezone", aText, "The IANA zone of date math, the schedule and times without an offset. Default: UTC."),
	optionalKey("schedule", aText, `When serve runs the job: a cron expression, or "@every 10m".`),
	optionalKey("params", someParams, "Values for the :names in every stream's SQL and expressions. One with ${NAME} in it is a secret from the environment."),
	optionalKey("keep_going", aBoolean, "If a table fails, publish the others, except those tied to it by a foreign key or by needs. Default: publish none of that database."),
	optionalKey("notify", either(aText, notifyForm.shape()), "Where to post the outcome of a run that fails, rejects rows or recovers: a URL, or {url, ...}."),
	requiredKey("streams", byName(streamForm.shape(), 1), "What to copy, by name."),
}

var notifyForm = form{
	requiredKey("url", aText, "The http or https URL to post to. It is kept secret, and takes ${NAME}."),
	optionalKey("on", oneOrList(aChoice(events...), 1), "What to post about. Default: failure, rejects and recovery."),
	optionalKey("timeout", aDuration, "How long each of the three tries may take. Default: 5s."),
}

var connectionForm = slices.Concat(form{
	requiredKey("url", aText, "postgres://, mysql://, sqlserver://, oracle://, sqlite:PATH or csv:PATH."),
	optionalKey("state_schema", aText, "The schema for rowferry's own tables."),
}, limitsForm, csvForm)

var limitsForm = form{
	optionalKey("max_connections", aNumber("integer", 1, regexp.MustCompile(`^[0-9]+$`)), "The most connections to hold to this database."),
	optionalKey("max_rows_per_second", aRowCount, "The most rows that this database reads or hashes in a second."),
	optionalKey("statement_timeout", aDuration, "Fail if a statement takes longer."),
	optionalKey("stall_timeout", aDuration, "Reconnect if the server is silent for this long and is not working on the statement. Default: 1m."),
}

var csvForm = form{
	optionalKey("separator", aTextOrNull, "A file's separator. Default: the comma, semicolon, tab or | that fits."),
	optionalKey("encoding", aText, "A file's encoding. Default: UTF-8, or what a byte order mark says."),
	optionalKey("header", aText, "The line of a file's column names, or none. Default: the first row that is no title."),
	optionalKey("decimal_mark", aText, "The decimal mark of a file's numbers. Default: a point."),
	optionalKey("thousands", aText, "The mark between thousands in a file's numbers."),
	optionalKey("date_format", aText, "The pattern of a file's dates, such as DD.MM.YYYY."),
	optionalKey("null", aTextOrNull, "Text that stands for NULL in a file, where it is not in quotes."),
	optionalKey("quotes", aBoolean, "With false, a double quote in a file is a character like any other."),
	optionalKey("escape", aChoice(escapeRules...), "How a file's value holds a quote: doubled, which is the default, or after a backslash."),
	optionalKey("comment", aText, "The mark, such as #, that starts a line of a file which is no row."),
	optionalKey("drop_zeros", aBoolean, "Let a file's 007 be 7 where a number is wanted."),
	optionalKey("empty_rows", aChoice(emptyRowRules...), "Whether a file's row without any value is loaded, as NULLs. Default: it is skipped and counted."),
	optionalKey("final_newline", aChoice(finalNewlineRules...), "Whether a file without its last line end was cut short. Default: judged by the last run and the target."),
	optionalKey("formulas", aChoice(formulaRules...), "How a file that is a target holds text that a spreadsheet would run. Default: the run stops."),
	optionalKey("line_end", aChoice(lineEnds...), "How a file that is a target ends its rows. Default: lf."),
	optionalKey("bom", aBoolean, "Start a UTF-8 file that is a target with a byte order mark, by which Excel knows its encoding."),
}

var streamForm = form{
	requiredKey("from", sourceForm.shape(), "The rows to read."),
	optionalKey("key", someNames, "The columns that identify a row. Default: the primary key, else a NOT NULL unique key."),
	optionalKey("where", aText, "Source SQL that defines the rows. One that stops matching is deleted from the targets."),
	optionalKey("window", windowForm.shape(), "Bounds on a date or time column. Rows outside them are left alone."),
	optionalKey("segment", segmentForm.shape().nonEmpty(), "How the table is cut into segments. Default: ranges of the key."),
	optionalKey("compare", compareForm.shape(), "Differences that diff ignores. A sync is always exact."),
	optionalKey("detect", aChoice(Methods()...), "How changes are found. Default: auto, the cheapest method that is safe."),
	optionalKey("cdc", cdcForm.shape(), "How the change log is read, with detect: cdc."),
	optionalKey("watermark", either(aText, watermarkForm.shape()), "A modified date or rising id, by which only new and changed rows are read between full comparisons."),
	optionalKey("fingerprint", aText, "Source SQL that the hash method uses in place of every column."),
	optionalKey("params", someParams, "Values for the :names in this stream's SQL and expressions. They override the job's."),
	optionalKey("steps", someSteps, "Changes to each row, in order."),
	optionalKey("rejects", rejectsForm.shape(), "Bad rows to set aside. Default: the first one fails the run."),
	optionalKey("needs", oneOrList(aText, 0), "Streams that must be published before this one is read."),
	requiredKey("to", oneOrList(defined("target"), 1), "The targets. One read feeds them all."),
}

var rowsForm = form{
	requiredKey("connection", aText, "The name of a connection."),
	optionalKey("table", aText, "A table or view: name or schema.name."),
	optionalKey("query", aText, "SQL in the connection's own dialect, in place of a table."),
}

var sourceForm = slices.Concat(rowsForm, form{
	optionalKey("tables", someNames, "Names or globs, in place of one table."),
	optionalKey("exclude", oneOrList(aText, 0), "Names or globs for tables to leave out."),
})

var windowForm = form{
	requiredKey("column", aText, "A date or time column of the source."),
	optionalKey("since", aText, "The start, included: a date, a time, date math such as now-2y/y, or a :parameter. Flags may give both bounds instead."),
	optionalKey("until", aText, "The end, excluded."),
}

var segmentForm = form{
	optionalKey("column", aText, "The date or number column to cut by."),
	optionalKey("every", either(aChoice(Periods()...), aNumber("number", 0, amountPattern)), "The width of a segment: a period, or a number."),
	optionalKey("ranges", either(oneOrList(defined("range"), 1), rangeQueryForm.shape()), "Ranges of your own, or a query for them."),
	optionalKey("rows", aRowCount, "About how many rows a range of the key holds. Default: 100000."),
	optionalKey("order", aChoice(Orders()...), "Whether rows are read by ranges of the key, or as they are stored. Default: auto, whichever takes fewer passes."),
}

var rangeForm = form{
	requiredKey("name", aText, "The segment's name in reports."),
	optionalKey("since", aText, "The start, included."),
	optionalKey("until", aText, "The end, excluded."),
	optionalKey("through", aText, "The end, including all of that day or that whole number."),
}

var rangeQueryForm = form{
	requiredKey("query", aText, "SQL whose rows are a name, a start and an end."),
	optionalKey("connection", aText, "Where the query runs. Default: the source."),
	optionalKey("inclusive", aBoolean, "Each end is part of its range."),
}

var compareForm = form{
	optionalKey("ignore", oneOrList(aText, 0), "Columns to leave out."),
	optionalKey("tolerance", aNumber("number", 0, amountPattern), "Numbers at most this far apart are the same."),
	optionalKey("time_tolerance", aDuration, "Times at most this far apart are the same."),
}

var cdcForm = form{
	optionalKey("until", aText, "Up to when the change log is read, such as now-2h/h. Default: now."),
	optionalKey("wait", aDuration, "How long the log may take to reach that time. Default: 10m."),
	optionalKey("poll", aDuration, "How often the log is asked meanwhile. Default: 1s."),
	optionalKey("publication", aText, "A PostgreSQL publication that a DBA keeps. Changes are read through it, and globs match only its tables."),
	optionalKey("trust_where", aBoolean, "Accept a where that seems to read the clock or another table, because it really depends only on the row."),
	optionalKey("missing_values", aChoice(MissingValueRules()...), "What a history or a changelog does about a value that the log lacks. Default: refuse."),
}

var watermarkForm = form{
	requiredKey("column", aText, "A date, time or number that the source raises whenever it writes a row."),
	optionalKey("overlap", aText, "How far before the saved value to start, for late commits: a duration such as 10m or 2d, or a whole number. Default: 0."),
	optionalKey("reconcile", aText, "The time between full comparisons, such as 12h or 7d, or never. Default: 24h."),
}

var rejectsForm = form{
	requiredKey("max", aNumber("integer", 0, rowCountPattern), "The most rows to set aside for each target."),
	optionalKey("keep_values", aBoolean, "Store a rejected row as the source has it, with the values that steps mask or drop."),
}

var stepForm = form{
	optionalKey("rename", byName(aText, 1), "Renames columns: {old: new}."),
	optionalKey("select", someNames, "Keeps these columns, in this order."),
	optionalKey("drop", someNames, "Keeps the other columns."),
	optionalKey("cast", byName(either(aText, castForm.shape()), 1), "Gives columns another type: {column: type}."),
	optionalKey("derive", byName(aTextOrNull, 1), "Computes columns: {column: expression}."),
	optionalKey("filter", aTextOrNull, "Keeps the rows for which this expression is true."),
	optionalKey("lookup", lookupForm.shape(), "Adds columns from the matching row of a table, query or file."),
}

var castForm = form{
	requiredKey("type", aText, "A type such as int, date or decimal(9,2)."),
	optionalKey("format", aText, "The pattern of a date or time in text, such as DD.MM.YYYY."),
	optionalKey("zone", aText, "Where a time without an offset is. Default: the job's timezone."),
	optionalKey("decimal_mark", aText, "The decimal mark of a number in text."),
	optionalKey("thousands", aText, "The mark between thousands of a number in text."),
}

var lookupForm = slices.Concat(rowsForm, form{
	requiredKey("match", somePairs, "The columns that must be equal: {ours: theirs}."),
	requiredKey("take", somePairs, "The columns to add: {new_column: theirs}."),
	optionalKey("missing", aChoice(missingRules...), "What becomes of a row without a match. Default: keep if there is a default, else fail."),
	optionalKey("default", byName(aTextOrNull, 1), "Values of the added columns for a row that is kept without a match."),
	optionalKey("ignore_case", aBoolean, "Match text in any letter case."),
	optionalKey("trim", aBoolean, "Match text without its outer spaces."),
	optionalKey("as_of", either(aText, asOfForm.shape()), "A date of ours. Only the lookup's row that held at that date matches."),
	optionalKey("pick", aChoice(pickRules...), "Which of several matching rows to take, by order. Default: several are an error."),
	optionalKey("order", someNames, "The lookup's columns that say which match is first, each with desc after it if the highest is."),
})

var asOfForm = form{
	requiredKey("column", aText, "Our column with the date or time."),
	optionalKey("valid_from", aText, "The lookup's column for the start of a row's period. Default: _valid_from, with _valid_to as the end."),
	optionalKey("valid_to", aText, "Its column for the end, which is excluded. Without an end, a row holds until the next one starts."),
	optionalKey("valid_through", aText, "Its column for an end that is included, in place of valid_to."),
}

var targetForm = form{
	requiredKey("connection", aText, "The name of a database's connection."),
	optionalKey("table", aText, "The table's name, in which {table} and {schema} stand for the source's. Default: the source's name."),
	optionalKey("names", aChoice(NameRules()...), "How the source's names of tables and columns become the target's. Default: keep."),
	optionalKey("mode", aChoice(Modes()...), "How changes are published. Default: merge."),
	optionalKey("deletes", aChoice(DeleteRules()...), "What becomes of a row that left the source. Default: hard."),
	optionalKey("max_delete", aNumber("integer", 0, deleteLimitPattern), "Refuse a run that would delete more than N rows, or N% of them."),
	optionalKey("commit_every", aRowCount, "Publish in transactions of about this many rows, so readers may see a run half done. Default: one transaction."),
	optionalKey("scope", aText, "Target SQL for the rows that this stream owns."),
	optionalKey("types", byName(aText, 1), "The target's own type for some columns of a table that is created."),
	optionalKey("steps", someSteps, "Steps for this target alone, after the stream's."),
	optionalKey("key", someNames, "The columns that identify a row, named as they are after all steps."),
	optionalKey("before", oneOrList(aText, 0), "Target SQL to run ahead of the changes, in their transaction."),
	optionalKey("after", oneOrList(aText, 0), "Target SQL to run once changes are committed. It can bind :inserted, :updated, :deleted, :unchanged and :rejected."),
	optionalKey("track", someNames, "In a history, the columns whose change opens a version. Default: all."),
	optionalKey("marks", marksForm.shape().nonEmpty(), "Your own names for the columns that a history, a changelog or soft deletes add."),
	optionalKey("fallback", aChoice(fallbacks...), "The mode for a table that cannot be swapped. Default: refuse it."),
	optionalKey("swap", swapForm.shape(), "How a swap waits for its lock."),
	optionalKey("schema", aChoice(Schemas()...), "What a change of the source's columns does. Default: evolve if rowferry created the table, else fail."),
	optionalKey("create", aChoice(CreateRules()...), "What a table that rowferry creates is given. Default: basic, which is the columns, the key and the plain indexes."),
	optionalKey("verify", aChoice(VerifyRules()...), "How closely a run checks for other programs' writes to the table. Default: rows."),
	optionalKey("triggers", aChoice(TriggerRules()...), "Whether the table's triggers and rules run while rows are published. Default: fire."),
	optionalKey("hidden_rows", aChoice(HiddenRowRules()...), "What a delete does if the source's row security may only be hiding the row. Default: refuse."),
}

var marksForm = form{
	optionalKey("valid_from", aText, "In a history, the column for the start of a version. Default: _valid_from."),
	optionalKey("valid_to", aText, "In a history, the column for the end of a version. Default: _valid_to."),
	optionalKey("valid_through", aText, "In place of valid_to, a column for an end that is included, such as the day before the next version."),
	optionalKey("open_start", aText, "The start of a key's first version, such as 1900-01-01. Default: the time of the run."),
	optionalKey("open_end", aText, "The end of a current version, such as 9999-12-31. Default: NULL."),
	optionalKey("current", aText, "In a history or with soft deletes, a column that flags the current rows. Default: none."),
	optionalKey("current_values", shape{Type: []string{"array"}, Items: &aText, MinItems: 2}, "The flag of a current row, and of any other. Default: true and false, 1 and 0, or Y and N, by the column's type."),
	optionalKey("surrogate_key", aText, "In a history or with soft deletes, a column that numbers the rows. Default: none."),
	optionalKey("deleted_at", aText, "With soft deletes, the column for the time of the delete. Default: _deleted_at."),
	optionalKey("op", aText, "In a changelog, the column for I, U or D. Default: _op."),
	optionalKey("changed_at", aText, "In a changelog, the column for the time of the change. Default: _changed_at."),
	optionalKey("seq", aText, "In a changelog, the column that numbers the changes. Default: _seq."),
}

var swapForm = form{
	optionalKey("lock_wait", aDuration, "The longest that one try for the lock keeps others waiting. Default: 500ms."),
	optionalKey("deadline", aDuration, "When to give up on the lock. Default: 1m."),
	optionalKey("end_blockers", aBoolean, "At the deadline, end the sessions that are in the way."),
	optionalKey("licensed", aBoolean, "Oracle's Partitioning option may be used."),
}
