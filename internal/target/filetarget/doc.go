// Package filetarget is the target.Target of CSV and Parquet files.
//
// Its state is an ordinary state store, in a SQLite database in the hidden folder .rowferry beside the files. No row
// passes through that. Each writer's rows go to a file of their own there, a piece, which outlasts a kill.
//
// A commit builds the next file: from the pieces of a first load, or from the old file and the pieces of its changes. One
// transaction then saves the ledger with the moves that will put such files in place. A run that finds moves left over makes them first.
//
//	Opening     target, store, format, supported
//	Preparing   design, examine
//	Staging     table, pieces, rows, index
//	Publishing  build, commit, join, merge, changes, changelog, output, owners
//	Other jobs  reset, diff
package filetarget
