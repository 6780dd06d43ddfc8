-- Format 1's `replay results` heeds no stop. It first reads published_seq, and prints a value that is not a number.
ALTER TABLE stockd_progress
  RENAME COLUMN published_seq TO sent_seq,
  ADD COLUMN published_seq VARCHAR(100)
    AS ('the database has format 2, and this stockd knows only format 1; upgrade stockd');
