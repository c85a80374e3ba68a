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
	may("version", shape{Type: []string{"integer", "string"}, Pattern: "^1$", Minimum: new(1), Maximum: new(1)}, "The version of the job file's format: 1."),
	need("connections", byName(either(aText, connectionForm.shape()), 1), "Databases and files by name: a URL, or {url, ...}. ${NAME} is an environment variable."),
	may("timezone", aText, "The IANA zone of date math, the schedule and times without an offset. Default: UTC."),
	may("schedule", aText, `When serve runs the job: a cron expression, or "@every 10m".`),
	may("params", someParams, "Values for the :names in every stream's SQL and expressions. One with ${NAME} in it is a secret from the environment."),
	need("streams", byName(streamForm.shape(), 1), "What to copy, by name."),
}

var connectionForm = slices.Concat(form{
	need("url", aText, "postgres://, mysql://, sqlserver://, oracle://, sqlite:PATH or csv:PATH."),
	may("state_schema", aText, "The schema for rowferry's own tables."),
}, limitsForm, csvForm)

var limitsForm = form{
	may("max_connections", aNumber("integer", 1, regexp.MustCompile(`^[0-9]+$`)), "The most connections to hold to this database."),
	may("max_rows_per_second", aRowCount, "The most rows that this database reads or hashes in a second."),
	may("statement_timeout", aDuration, "Fail if a statement takes longer."),
	may("stall_timeout", aDuration, "Connect again if the server is silent for this long without being at work. Default: 1m."),
}

var csvForm = form{
	may("separator", aTextOrNull, "A file's separator. Default: the comma, semicolon, tab or | that fits."),
	may("encoding", aText, "A file's encoding. Default: UTF-8, or what a byte order mark says."),
	may("header", aText, "The line of a file's column names, or none. Default: the first row that is no title."),
	may("decimal_mark", aText, "The decimal mark of a file's numbers. Default: a point."),
	may("thousands", aText, "The mark between thousands in a file's numbers."),
	may("date_format", aText, "The pattern of a file's dates, such as DD.MM.YYYY."),
	may("null", aTextOrNull, "Text that stands for NULL in a file, where it is not in quotes."),
	may("quotes", aSwitch, "With false, a double quote in a file is a character like any other."),
	may("drop_zeros", aSwitch, "Let a file's 007 be 7 where a number is wanted."),
	may("empty_rows", aChoice(emptyRowRules...), "Whether a file's row without any value is loaded, as NULLs. Default: it is skipped and counted."),
	may("final_newline", aChoice(finalNewlineRules...), "Whether a file without its last line end was cut short. Default: judged by the last run and the target."),
}

var streamForm = form{
	need("from", sourceForm.shape(), "The rows to read."),
	may("key", someNames, "The columns that identify a row. Default: the primary key, else a NOT NULL unique key."),
	may("where", aText, "Source SQL that defines the rows. One that stops matching is deleted from the targets."),
	may("window", windowForm.shape(), "Bounds on a date or time column. Rows outside them are left alone."),
	may("segment", segmentForm.shape().nonEmpty(), "How the table is cut into pieces. Default: ranges of the key."),
	may("compare", compareForm.shape(), "What diff lets pass. A sync is always exact."),
	may("detect", aChoice(Methods()...), "How changes are found. Default: auto, the cheapest method that is sound."),
	may("cdc", cdcForm.shape(), "How the change log is read, with detect: cdc."),
	may("fingerprint", aText, "Source SQL that the hash method uses in place of every column."),
	may("params", someParams, "Values for the :names in this stream's SQL and expressions, over those of the job."),
	may("steps", someSteps, "Changes to each row, in order."),
	may("rejects", rejectsForm.shape(), "Bad rows to set aside. Default: the first one fails the run."),
	may("needs", oneOrList(aText, 0), "Streams that must be published before this one is read."),
	need("to", oneOrList(defined("target"), 1), "The targets. One read feeds them all."),
}

var rowsForm = form{
	need("connection", aText, "The name of a connection."),
	may("table", aText, "A table or view: name or schema.name."),
	may("query", aText, "SQL in the connection's own dialect, in place of a table."),
}

var sourceForm = slices.Concat(rowsForm, form{
	may("tables", someNames, "Names or globs, in place of one table."),
	may("exclude", oneOrList(aText, 0), "Names or globs for tables to leave out."),
})

var windowForm = form{
	need("column", aText, "A date or time column of the source."),
	may("since", aText, "The start, included: a date, a time, or date math such as now-2y/y."),
	may("until", aText, "The end, excluded."),
}

var segmentForm = form{
	may("column", aText, "The date or number column to cut by."),
	may("every", either(aChoice(Periods()...), aNumber("number", 0, amountPattern)), "The width of a segment: a period, or a number."),
	may("ranges", either(oneOrList(defined("range"), 1), rangeQueryForm.shape()), "Ranges of your own, or a query for them."),
	may("rows", aRowCount, "About how many rows a range of the key holds. Default: 100000."),
}

var rangeForm = form{
	need("name", aText, "The segment's name in reports."),
	may("since", aText, "The start, included."),
	may("until", aText, "The end, excluded."),
	may("through", aText, "The end, with all of that day or that whole number."),
}

var rangeQueryForm = form{
	need("query", aText, "SQL whose rows are a name, a start and an end."),
	may("connection", aText, "Where the query runs. Default: the source."),
	may("inclusive", aSwitch, "Each end is part of its range."),
}

var compareForm = form{
	may("ignore", oneOrList(aText, 0), "Columns to leave out."),
	may("tolerance", aNumber("number", 0, amountPattern), "Numbers at most this far apart are the same."),
	may("time_tolerance", aDuration, "Times at most this far apart are the same."),
}

var cdcForm = form{
	may("until", aText, "Where the window of changes ends, such as now-2h/h. Default: now."),
	may("wait", aDuration, "How long the log may take to reach that time. Default: 10m."),
	may("poll", aDuration, "How often the log is asked meanwhile. Default: 1s."),
	may("trust_where", aSwitch, "Take the stream's where to depend on nothing but the row, whatever it seems to read."),
	may("missing_values", aChoice(MissingValueRules()...), "What a history or a changelog does about a value that the log lacks. Default: refuse."),
}

var rejectsForm = form{
	need("max", aNumber("integer", 0, rowCountPattern), "The most rows to set aside for each target."),
	may("keep_values", aSwitch, "Store a rejected row as the source has it, with the values that steps mask or drop."),
}

var stepForm = form{
	may("rename", byName(aText, 1), "Renames columns: {old: new}."),
	may("select", someNames, "Keeps these columns, in this order."),
	may("drop", someNames, "Keeps the other columns."),
	may("cast", byName(either(aText, castForm.shape()), 1), "Gives columns another type: {column: type}."),
	may("derive", byName(aTextOrNull, 1), "Computes columns: {column: expression}."),
	may("filter", aTextOrNull, "Keeps the rows for which this expression is true."),
	may("lookup", lookupForm.shape(), "Adds columns from the matching row of a table, query or file."),
}

var castForm = form{
	need("type", aText, "A type such as int, date or decimal(9,2)."),
	may("format", aText, "The pattern of a date or time in text, such as DD.MM.YYYY."),
	may("zone", aText, "Where a time without an offset is. Default: the job's timezone."),
	may("decimal_mark", aText, "The decimal mark of a number in text."),
	may("thousands", aText, "The mark between thousands of a number in text."),
}

var lookupForm = slices.Concat(rowsForm, form{
	need("match", somePairs, "The columns that must be equal: {ours: theirs}."),
	need("take", somePairs, "The columns to add: {new_column: theirs}."),
	may("missing", aChoice(missingRules...), "What becomes of a row without a match. Default: keep if there is a default, else fail."),
	may("default", byName(aTextOrNull, 1), "Values of the added columns for a row that is kept without a match."),
	may("ignore_case", aSwitch, "Match text in any letter case."),
	may("trim", aSwitch, "Match text without its outer spaces."),
})

var targetForm = form{
	need("connection", aText, "The name of a database's connection."),
	may("table", aText, "The table's name, in which {table} and {schema} stand for the source's. Default: the source's name."),
	may("mode", aChoice(Modes()...), "How changes are published. Default: merge."),
	may("deletes", aChoice(DeleteRules()...), "What becomes of a row that left the source. Default: hard."),
	may("max_delete", aNumber("integer", 0, deleteLimitPattern), "Refuse a run that would delete more than N rows, or N% of them."),
	may("scope", aText, "Target SQL for the rows that this stream owns."),
	may("types", byName(aText, 1), "The target's own type for some columns of a table that is created."),
	may("steps", someSteps, "Steps for this target alone, after the stream's."),
	may("key", someNames, "The columns that identify a row, named as they are after all steps."),
	may("before", oneOrList(aText, 0), "Target SQL to run ahead of the changes, in their transaction."),
	may("after", oneOrList(aText, 0), "Target SQL to run once changes are committed."),
	may("track", someNames, "In a history, the columns whose change opens a version. Default: all."),
	may("fallback", aChoice(fallbacks...), "The mode for a table that cannot be swapped. Default: refuse it."),
	may("swap", swapForm.shape(), "How a swap waits for its lock."),
	may("schema", aChoice(Schemas()...), "What a change of the source's columns does. Default: evolve if rowferry created the table, else fail."),
	may("verify", aChoice(VerifyRules()...), "How a run learns that the table is as it was left. Default: rows."),
	may("triggers", aChoice(TriggerRules()...), "Whether the table's triggers and rules run while rows are published. Default: fire."),
	may("hidden_rows", aChoice(HiddenRowRules()...), "What a delete does if the source's row security may only be hiding the row. Default: refuse."),
}

var swapForm = form{
	may("lock_wait", aDuration, "The longest that one try for the lock keeps others waiting. Default: 500ms."),
	may("deadline", aDuration, "When to give up on the lock. Default: 1m."),
	may("end_blockers", aSwitch, "At the deadline, end the sessions that are in the way."),
	may("licensed", aSwitch, "Oracle's Partitioning option may be used."),
}
