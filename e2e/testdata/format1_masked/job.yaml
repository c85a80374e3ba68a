# The release ran this job on the table that createPatients makes: once as it is, and once with
# "{cast: {ssn: int}}" as its first step and no rejects, which failed. That left target.db.
connections: {src: "${SOURCE_URL}", dst: "${TARGET_URL}"}
streams:
  patients:
    from: {connection: src, table: patients}
    steps: [{derive: {ssn: "hmac(ssn, 'k')"}}, {drop: [email]}, {cast: {visits: int}}]
    rejects: {max: 5}
    to: {connection: dst}
