# Has every key that a job file may have, and each way to write its value.
version: 1
connections:
  app: postgres://app/shop
  dw: {url: "postgres://dw/sales", state_schema: etl, max_connections: 4, max_rows_per_second: 50_000, statement_timeout: 10m, stall_timeout: 30s}
  dump: {url: "csv:a.csv", separator: ";", encoding: utf-8, header: 2, decimal_mark: ",", thousands: ".", date_format: DD.MM.YYYY,
    "null": NA, quotes: true, escape: backslash, comment: "#", drop_zeros: false, empty_rows: keep, final_newline: required, formulas: escape,
    line_end: crlf, bom: true}
timezone: Europe/Berlin
schedule: "@daily"
notify: {url: "https://hooks.example/a", "on": [failure, recovery], timeout: 2s}
keep_going: true
params: {since: now-1y}
streams:
  whole:
    from: {connection: app, table: orders}
    key: [id]
    where: total > 0
    window: {column: placed, since: now-2y/y, until: now}
    segment: {column: placed, every: month, rows: 1000, order: key}
    compare: {ignore: [note], tolerance: 0.01, time_tolerance: 4ms}
    detect: hash
    cdc: {until: now-2h/h, wait: 10m, poll: 10s, trust_where: true, publication: for_dw, missing_values: current}
    fingerprint: modified_at
    params: {region: EU}
    rejects: {max: 10, keep_values: true}
    needs: [globbed]
    steps:
      - rename: {a: b}
      - select: [a]
      - drop: [a]
      - cast: {a: int, b: {type: date, format: YYYY, zone: UTC, decimal_mark: ",", thousands: "."}}
      - derive: {a: b + 1}
      - filter: a > 0
      - lookup: {connection: dw, table: t, match: {a: b}, take: {c: d}, missing: keep, default: {c: none}, ignore_case: true, trim: true}
      - lookup: {connection: dw, query: SELECT 1, match: [a], take: c}
      - lookup: {connection: dw, table: t, match: [a], take: c, as_of: {column: d, valid_from: e, valid_to: f}, pick: first, order: [g desc, h]}
      - lookup: {connection: dw, table: t, match: [a], take: c, as_of: {column: d, valid_from: e, valid_through: f}}
    to:
      - {connection: dw, table: t, mode: history, track: [a], deletes: keep, max_delete: 5%, scope: a = 1, types: {a: text}, key: [a],
        steps: [{drop: a}], before: [SELECT 1], after: [SELECT 1], fallback: merge, schema: fail,
        create: full, names: snake, verify: count, triggers: skip, hidden_rows: delete,
        swap: {lock_wait: 1s, deadline: 1m, end_blockers: true, licensed: true}}
      - {connection: dw, table: u, mode: history, marks: {valid_from: a, valid_to: b, open_start: 1900-01-01, open_end: 9999-12-31,
        current: c, current_values: [Current, Expired], surrogate_key: d}}
      - {connection: dw, table: x, mode: history, marks: {valid_from: a, valid_through: b}}
      - {connection: dw, table: v, mode: changelog, marks: {op: a, changed_at: b, seq: c}}
      - {connection: dw, table: w, deletes: soft, marks: {deleted_at: a}}
  globbed:
    from: {connection: app, tables: ["*"], exclude: ["*_tmp"]}
    watermark: {column: modified_at, overlap: 10m, reconcile: 7d}
    segment: {column: a, ranges: [{name: a, since: 1, until: 2}, {name: b, through: 3}]}
    to: {connection: dw, commit_every: 1000}
  queried:
    from: {connection: app, query: SELECT 1}
    segment: {column: a, ranges: {query: SELECT 1, connection: dw, inclusive: true}}
    to: {connection: dw}
